package adapt

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/input"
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

const (
	// prunePenalty is in logits, and beats the lead of a label that is nowhere sure. One that was
	// not seen to win gets half, as it may be a small object which a sample of the scores has missed.
	prunePenalty float32 = 6
	// pruneRamp is the range of expected IoU, centred on prune, over which the penalty falls to 0.
	pruneRamp float32 = 0.1
	// surePeak is the peak, against the surest label's, from which a label is not pruned. A
	// small one's expected IoU is low if the scores give every label a little everywhere.
	surePeak float32 = 0.97
	// mostGain bounds sharpening, as scores that are unsure everywhere may be right to be.
	mostGain float32 = 2
	// hardLabelLead is what a hard label's lead is raised to: odds of 20 to 1.
	hardLabelLead float32 = 3
	// Scores are faint if their sure pixels lead by faintLead, and not at all from firmLead on.
	faintLead, firmLead float32 = 6, 9
)

const (
	// A sure pixel is one whose lead passes that of sureShare of leadPixels.
	sureShare, leadPixels = 0.9, 1 << 10
	// Only a rival of probability 0 trails by roundedLead. In 8 bits, one does from byteLead on.
	roundedLead, byteLead = 21, 6.2
	// A lead that rounding hides is guessed low, so it is sharpened to no more than mostGuessedLead.
	mostGuessedLead = 10
)

// Stats holds, for each label, the sum and the peak of its probability
// over a whole image. The zero value has seen no pixel.
type Stats struct {
	Mass, Peak []float64
	// Area is the number of pixels that each label wins, and Right the sum of its probability there.
	Area, Right []float64
	// Noise goes from 0 for scores that are smooth to 1 for those whose labels are speckled.
	Noise float64
	// Faintness goes from 0 to 1 as the sure pixels lead by less, even after sharpening.
	Faintness float64
	// Gain is the factor on the logits under which the rest was measured.
	Gain float64
	// Thickness, if measured, goes from 0 for a label drawn in thin lines to 1.
	Thickness []float64
}

// Needs says what is to be measured.
type Needs struct {
	// Sharpness is the lead that logits are sharpened towards, as they are before the temperature.
	Sharpness float64
	// ThinWidth is the pixels under which a line counts as thin.
	ThinWidth float64
	// Weights says that [Stats.LabelWeights] will be asked for.
	Weights bool
}

// Measure looks at the scores on their own grid, or at a regular sample of a large one.
func Measure(ctx context.Context, v input.View, o field.Options, n Needs) (s Stats, err error) {
	_, coarse := v.Extents()
	threads := o.Cores
	values := v.Meaning.Labels // for each pixel
	if v.Meaning.Hard() {
		values = min(values, hardValues)
	}
	scores, err := v.Coarse(ctx, coarse.All(), field.SampleStep(coarse, statsValues/max(values, v.Layout.Bands)))
	if err != nil {
		return s, err
	}
	defer scores.Release()
	energies := field.Source(scores)
	valid, err := v.Valid(ctx, scores.Shape)
	if err != nil {
		return s, err
	}
	if valid != nil {
		energies = blockwise.Select(energies, valid)
	}
	if s.Gain = 1; v.Meaning.Labels > 1 {
		s.sharpen(energies, v.Reading, n.Sharpness, o.Temperature)
	}
	switch pixels, _ := energies.Size(); {
	case v.Meaning.Labels == 2 && !n.Weights && pixels > 0: // neither is ever pruned
		return s.even(2), nil
	case v.Meaning.Hard():
		s.countHard(scores, valid)
	default:
		err = s.count(ctx, energies, threads)
	}
	// In a sample of the input, pixels have lost their neighbours.
	if err != nil || s.Mass == nil || !coarse.Equal(v.Layout.Under(v.Window).Shape) {
		return s, err
	}
	err = s.measureThickness(ctx, v, n.ThinWidth, threads)
	return s, err
}

// sharpen sets the noise, the gain and the faintness.
func (s *Stats) sharpen(energies field.Source, r field.Reading, sharpness, temperature float64) {
	leads, lone := survey(energies)
	if 4*r.Layout.Coarse.Pixels() > r.Layout.Grid.Pixels() { // coarser scores are smooth once they are enlarged
		s.Noise = ramp(lone, float64(noisyShare)/2, float64(noisyShare))
	}
	lead, guessed := sureLead(leads, r.Meaning.Kind, temperature)
	if guessed {
		sharpness = min(sharpness, mostGuessedLead)
	}
	switch {
	case sharpness == 0:
	case r.Meaning.Kind == field.Labels:
		s.Gain = min(sharpness, float64(hardLabelLead)) / hardLead(r.Meaning.Labels)
	default:
		s.Gain = min(max(sharpness/(temperature*lead), 1), float64(mostGain))
	}
	s.Gain -= max(s.Gain-1, 0) * s.Noise // sharper noise would only be harder to remove
	s.Faintness = 1 - ramp(s.Gain*lead, float64(faintLead), float64(firmLead))
}

// sureLead returns the lead of the surer pixels, given the sorted leads of some.
func sureLead(leads []float32, kind field.Kind, temperature float64) (lead float64, guessed bool) {
	rank := int(sureShare * float64(len(leads)))
	// Probabilities of 8 bits round a weak rival to 0, which hides the lead. It is
	// then taken to go on rising with the rank, as it has until there.
	known, _ := slices.BinarySearch(leads, float32(roundedLead/temperature))
	if kind == field.Probs && known <= rank {
		return max(float64(leads[known-1]), byteLead/temperature) * float64(rank) / float64(known), true
	}
	return float64(leads[rank]), false
}

// survey returns by how much the likeliest label leads at some pixels, sorted and from 0, and the
// share of pixels whose label is neither that of the one before nor that of the next.
func survey(energies field.Source) (leads []float32, lone float64) {
	pixels, labels := energies.Size()
	blocks, leads := vec.Blocks(pixels), []float32{0}
	scratch, count := make([]float32, labels*field.BlockSize), min(blocks, 64)
	for i := range count {
		var likeliest [field.BlockSize]field.Label
		var lead [field.BlockSize]float32
		block := (2*i + 1) * blocks / (2 * count)
		start, end := vec.BlockRange(block, pixels)
		energies.ReadBlock(scratch, block)
		findLeads(likeliest[:end-start], lead[:end-start], scratch)
		for j := 1; j+1 < end-start; j++ {
			if likeliest[j] != likeliest[j-1] && likeliest[j] != likeliest[j+1] {
				lone++
			}
		}
		for j := 0; j < end-start; j += 1 + count*field.BlockSize/leadPixels {
			leads = append(leads, lead[j])
		}
	}
	slices.Sort(leads)
	return leads, lone / float64(max(1, min(pixels, count*field.BlockSize)))
}

func (s *Stats) count(ctx context.Context, energies field.Source, threads int) error {
	pixels, labels := energies.Size()
	parts := make([]Stats, blockwise.Spans(pixels))
	err := blockwise.Read(ctx, threads, energies, func(_, block int, p []float32) {
		start, end := vec.BlockRange(block, pixels)
		part, buffer := &parts[block/blockwise.Span], [field.BlockSize]field.Label{}
		vec.ArgMin(buffer[:], p)
		vec.Softmax(p, p, -float32(s.Gain))
		vec.ClearPadding(p, end-start)
		for k := range labels {
			part.add(k, float64(vec.Sum(vec.Row(p, k))), float64(vec.Max(vec.Row(p, k))), 0, 0)
		}
		for j := 0; j < end-start; {
			k, run := int(buffer[j]), vec.RunLength(buffer[j:end-start])
			part.add(k, 0, 0, float64(run), float64(vec.Sum(vec.Row(p, k)[j:j+run])))
			j += run
		}
	})
	for _, part := range parts {
		for k := range part.Mass {
			s.add(k, part.Mass[k], part.Peak[k], part.Area[k], part.Right[k])
		}
	}
	return err
}

func (s *Stats) add(label int, mass, peak, area, right float64) {
	if label == len(s.Mass) {
		s.Mass, s.Peak, s.Area, s.Right = append(s.Mass, 0), append(s.Peak, 0), append(s.Area, 0), append(s.Right, 0)
	}
	s.Mass[label] += mass
	s.Area[label] += area
	s.Right[label] += right
	s.Peak[label] = max(s.Peak[label], peak)
}

// penalties returns the energy that is added to each label that is probably not there: the
// scores themselves expect its pixels to have a low IoU. The two largest labels are spared,
// so that an image keeps its only object.
func (s Stats) penalties(prune, strength float64) []float32 {
	penalties, ious := make([]float32, len(s.Area)), make([]float64, len(s.Area))
	for k, right := range s.Right {
		ious[k] = right / (s.Area[k] + s.Mass[k] - right + 1e-9)
	}
	best, surest, spared := slices.Max(ious)+1e-9, slices.Max(s.Peak), slices.Sorted(slices.Values(s.Area))[len(s.Area)-2]
	for k, area := range s.Area {
		if prune == 0 || area >= spared && area > 0 {
			continue
		}
		half := float64(pruneRamp) / 2
		kept := max(ramp(ious[k]/best, prune-half, prune+half), ramp(s.Peak[k]/surest, float64(surePeak)-half, float64(surePeak)))
		if penalties[k] = prunePenalty * float32(strength*(1-kept)); area == 0 {
			penalties[k] /= 2
		}
	}
	return penalties
}

// contenders lists the labels that win somewhere.
func (s Stats) contenders() (labels []int) {
	for k, area := range s.Area {
		if area > 0 {
			labels = append(labels, k)
		}
	}
	return labels
}

// LabelWeights returns how strongly each label's pixels support one another, or
// nil if there are no statistics.
//
// A Potts kernel is a vote, which small and thin objects lose. Balance gives
// rare labels stronger votes. That would also keep alive every label that the
// network merely hesitated over, so those that are nowhere likely get no vote.
// The thinnest label weakens all votes.
func (s Stats) LabelWeights(balance, minPeak float64) []float64 {
	if len(s.Mass) == 0 || balance == 0 && minPeak == 0 && s.Thickness == nil || slices.Max(s.Mass) == 0 {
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
