package adapt

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine/field"
)

// hardValues is the most scores that reading one hard label counts as.
const hardValues = 16

// countHard is [Stats.count] for hard labels. Their probabilities follow from their
// areas, so the sample need not shrink as ids grow in number, and lose the small ones.
func (s *Stats) countHard(scores *field.Scores, valid []bool) {
	labels, lead := scores.HardLabels()
	area, unknown, count := make([]float64, scores.Labels), 0.0, float64(scores.Labels)
	for i, label := range labels {
		switch {
		case valid != nil && !valid[i]:
		case label < 0:
			unknown++
		default:
			area[int(label)]++
		}
	}
	known, odds := floats.Sum(area), math.Exp(-s.Gain*lead)
	if known+unknown == 0 {
		return
	}
	own := 1 / (1 + (count-1)*odds)
	for k, pixels := range area {
		peak := max(min(pixels, 1)*own, min(known, 1)*own*odds, min(unknown, 1)/count)
		s.add(k, own*(pixels+(known-pixels)*odds)+unknown/count, peak, pixels, own*pixels)
	}
	s.Area[0] += unknown // which wins a tie
}

// Even returns the statistics of so many labels that are each large and sure, such as the channels that hard labels share.
func (s Stats) Even(channels int) Stats {
	if s.Mass == nil {
		return s
	}
	return s.even(channels)
}

func (s Stats) even(labels int) Stats {
	ones := slices.Repeat([]float64{1}, labels)
	s.Mass, s.Peak, s.Area, s.Right, s.Thickness = ones, ones, ones, ones, nil
	return s
}
