package adapt

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/vec"
)

const (
	// leastShare bounds the help that balance gives: labels that are rarer than
	// this, against the commonest, all get the same.
	leastShare = 0.02
	// peakRamp is the range of peaks, centred on min_peak, over which a label's
	// support grows from none to all. Results thus change smoothly with the scores.
	peakRamp = 0.2
	// statsValues bounds the scores that are read to measure the labels.
	statsValues = 6 << 20
)

// Stats holds, for each label, the sum and the peak of its probability
// over a whole image. The zero value has seen no pixel.
type Stats struct {
	Mass, Peak []float64
	// Thickness, if measured, goes from 0 for a label drawn in thin lines to 1.
	Thickness []float64
}

// Measure looks at the scores on their own grid, or at a regular sample of a
// large one. Lines thinner than thinWidth pixels count as thin.
func Measure(ctx context.Context, v field.View, thinWidth float64, threads int) (s Stats, err error) {
	_, coarse := v.Extents()
	scores, err := v.Coarse(ctx, coarse.All(), field.SampleStep(coarse, statsValues/max(v.Meaning.Labels, v.Layout.Bands)))
	if err != nil {
		return s, err
	}
	defer scores.Release()
	probs := scores.Probabilities()
	valid, err := v.Valid(ctx, scores.Shape)
	if err != nil {
		return s, err
	}
	if valid != nil {
		probs = blockwise.Select(probs, valid)
	}
	// In a sample of the input, pixels have lost their neighbours.
	if err := s.count(ctx, probs, threads); err != nil || s.Mass == nil || !coarse.Equal(v.Layout.Under(v.Window).Shape) {
		return s, err
	}
	err = s.measureThickness(ctx, v, thinWidth, threads)
	return s, err
}

func (s *Stats) count(ctx context.Context, probs field.Source, threads int) error {
	pixels, labels := probs.Size()
	parts := make([]Stats, blockwise.Spans(pixels))
	err := blockwise.Read(ctx, threads, probs, func(_, block int, p []float32) {
		for k := range labels {
			parts[block/blockwise.Span].add(k, float64(vec.Sum(vec.Row(p, k))), float64(vec.Max(vec.Row(p, k))))
		}
	})
	for _, part := range parts {
		for k := range part.Mass {
			s.add(k, part.Mass[k], part.Peak[k])
		}
	}
	return err
}

func (s *Stats) add(label int, mass, peak float64) {
	if label == len(s.Mass) {
		s.Mass, s.Peak = append(s.Mass, 0), append(s.Peak, 0)
	}
	s.Mass[label] += mass
	s.Peak[label] = max(s.Peak[label], peak)
}

// LabelWeights returns how strongly each label's pixels support one another, or
// nil if there are no statistics.
//
// A Potts kernel is a vote, which small and thin objects lose. Balance gives
// rare labels stronger votes. That would also keep alive every label that the
// network merely hesitated over, so those that are nowhere likely get no vote.
// The thinnest label weakens all votes.
func (s Stats) LabelWeights(balance, minPeak float64) []float64 {
	if len(s.Mass) == 0 || slices.Max(s.Mass) == 0 {
		return nil
	}
	commonest, surest := slices.Max(s.Mass), slices.Max(s.Peak)
	weights, strength := make([]float64, len(s.Mass)), 1.0
	for k := range weights {
		present := 1.0
		if minPeak > 0 {
			present = ramp(s.Peak[k]/surest, minPeak-peakRamp/2, minPeak+peakRamp/2)
		}
		weights[k] = present * math.Pow(max(s.Mass[k]/commonest, leastShare), -balance)
		if s.Thickness != nil {
			strength = min(strength, 1-present*(1-s.Thickness[k])*(1-leastStrength))
		}
	}
	floats.Scale(strength, weights)
	return weights
}

// ramp rises from 0 at low to 1 at high.
func ramp(x, low, high float64) float64 { return min(1, max(0, (x-low)/(high-low))) }
