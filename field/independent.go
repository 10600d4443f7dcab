package field

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/vec"
)

// This file has the rules for channels that do not compete: one sigmoid,
// activation map or mask for each object, and none for the background.

const (
	// strayShare is how many of the values that are not 0 may disagree with a reading.
	strayShare = 0.01
	// enoughValues is how many values that are not 0 a sample needs to be trusted.
	enoughValues = 1000
	// minDoubt is the least that one minus an independent probability counts as.
	minDoubt = 1e-6
)

func (o Options) validateChannels() error {
	if t := o.Background; t != nil && !(*t >= 0 && *t <= Impossible) {
		return fmt.Errorf("background is %g; expected the probability or activation that a channel has to pass, such as 0.5", *t)
	}
	if i := slices.IndexFunc(o.IDs, func(id int) bool { return id < 0 || id >= math.MaxUint16 }); i >= 0 {
		return fmt.Errorf("ids holds %d; expected labels from 0 to %d", o.IDs[i], math.MaxUint16-1)
	}
	return nil
}

// interpretChannels is interpret, with what the options say about the channels.
func interpretChannels(ctx context.Context, scores Array, pins *Array, o Options) (m Meaning, err error) {
	switch {
	case o.Multilabel && pins != nil:
		return m, badInput("pins give a pixel one label, and multilabel gives it one for each channel; refine the channel that has pins alone")
	case o.independent():
		m, err = interpretIndependent(ctx, scores, o.filled())
	default:
		m, err = interpret(ctx, scores, pins, o)
	}
	if err != nil || len(o.IDs) == 0 {
		return m, err
	}
	return m, m.name(scores.Shape[0], o)
}

// name gives each channel the label that the options list for it.
func (m *Meaning) name(channels int, o Options) error {
	switch {
	case m.Kind == Labels && channels == 1 && m.Background == nil && !m.Multilabel:
		return badInput("ids gives the label of each channel, and the scores are one mask that has its own ids; leave ids out, or for a mask of one object set background to 0.5")
	case len(o.IDs) != channels:
		return badInput("ids lists %d labels, and the scores have %d channels; expected one label for each channel", len(o.IDs), channels)
	}
	m.IDs = make([]Label, m.Labels-channels, m.Labels) // a background that has no channel is 0
	for _, id := range o.IDs {
		m.IDs = append(m.IDs, Label(id))
	}
	if o.Ignore == nil && slices.Contains(m.IDs, voidID) {
		m.Unknown = -1
	}
	return nil
}

func interpretIndependent(ctx context.Context, scores Array, o Options) (Meaning, error) {
	channels := scores.Shape[0]
	m := Meaning{Kind: o.Kind, Labels: channels, Unknown: -1, Certain: 1, Background: o.Background, Multilabel: o.Multilabel}
	if !m.Multilabel {
		m.Labels++
	}
	if o.Ignore != nil {
		m.Unknown = *o.Ignore
	} else if m.Labels <= voidID {
		m.Unknown = voidID
	}
	if m.Kind != Logits && m.Kind != Energies {
		if err := m.judgeIndependent(ctx, scores, o); err != nil {
			return m, err
		}
	}
	m.OneChannel = channels == 1 && !m.Multilabel && m.Kind != Labels
	switch {
	case m.Labels >= MaxLabels:
		return m, badInput("the scores have %d channels; the limit is %d", channels, MaxLabels-2)
	case m.Background == nil || m.Kind == Probs:
	case *m.Background >= 1:
		return m, badInput("background is %g, and the scores are %s; expected a probability below 1, such as 0.5 for a logit of 0", *m.Background, m.Kind)
	case *m.Background == 0 && m.Kind != Labels: // no sigmoid gives it, so it is the logit
		m.Background = new(0.5)
	}
	return m, nil
}

// judgeIndependent tells masks, probabilities or activation maps, and logits apart.
func (m *Meaning) judgeIndependent(ctx context.Context, scores Array, o Options) error {
	s, err := takeShares(ctx, scores, o.Cores)
	if err != nil {
		return err
	}
	most := func(count int) bool { return float64(count) >= (1-strayShare)*float64(s.set) }
	few := func(count int) bool { return most(s.set - count) }
	integers := !scores.DType.IsFloat() && !scores.scaled()
	switch {
	case most(s.ones):
		m.Kind = Labels
	case most(s.whites):
		m.Kind, m.Certain = Labels, 255
	case m.Kind == Labels:
		return badInput("the channels are to be masks, but hold other values than 0 and 1, or 0 and 255; give them as probabilities or logits, or leave out background and multilabel for a map of ids")
	case !few(s.negative) && m.Kind == Probs:
		return badInput("%.0f%% of the probabilities are negative; expected values of 0 or more (are they logits?)", 100*float64(s.negative)/float64(s.set))
	case !few(s.negative):
		m.Kind = Logits
	case m.Background != nil && *m.Background >= 1: // activations, in their own units
		m.Kind = Probs
	case integers && scores.DType == Uint8:
		m.Kind, m.Certain = Probs, 255
	case !few(s.high) && (m.Background == nil || integers):
		return badInput("the channels are never negative and pass 1, so they could be activation maps, scaled probabilities or logits; set background to the activation that an object has to pass, score_scale to the value of a probability of 1, or kind (--kind) to logits")
	default:
		m.Kind = Probs
	}
	return nil
}

// shares counts the values that are not 0, and those of them that tell the kind.
type shares struct{ set, ones, whites, negative, high int }

func (s *shares) count(values []float32) {
	for _, v := range values {
		switch {
		case v == 0 || isNaN(v):
			continue
		case v == 1:
			s.ones++
		case v < -ringing:
			s.negative++
		case v > 1+ringing:
			if s.high++; v == 255 {
				s.whites++
			}
		}
		s.set++
	}
}

// takeShares looks at a sample, or at everything if the objects are too small for one.
func takeShares(ctx context.Context, scores Array, threads int) (s shares, err error) {
	sample, err := scores.sample(ctx, max(64, kindElements/scores.Shape[0]), 1)
	if err != nil {
		return s, err
	}
	if s.count(sample.Data); s.set >= enoughValues {
		return s, nil
	}
	parts := make([]shares, parallel.Workers(threads, 1+Shape(scores.Shape).Pixels()/taskElements))
	err = scores.scan(ctx, len(parts), func(worker int, values []float32) { parts[worker].count(values) })
	s = shares{}
	for _, p := range parts {
		s = shares{s.set + p.set, s.ones + p.ones, s.whites + p.whites, s.negative + p.negative, s.high + p.high}
	}
	return s, err
}

// independent reports whether the channels do not compete.
func (o Options) independent() bool { return o.Multilabel || o.Background != nil }

// Masks returns how many masks a result has: one for each channel with Multilabel, and else one.
func (m Meaning) Masks() int {
	if m.Multilabel {
		return m.Labels
	}
	return 1
}

// Channel returns the meaning of one channel of multilabel scores: an object,
// label 1, against its background.
func (m Meaning) Channel() Meaning {
	m.Labels, m.IDs, m.Multilabel, m.OneChannel = 2, nil, false, m.Kind != Labels
	if m.Kind == Labels && m.Background == nil {
		m.Background = new(0.5)
	}
	return m
}

// Channel narrows the view to one channel of multilabel scores.
func (v View) Channel(k int) View {
	scores := v.arrays.Scores
	origin := make([]int, len(scores.Shape))
	origin[0] = k
	v.Meaning, v.arrays.Scores = v.Meaning.Channel(), scores.Crop(origin, append(Shape{1}, scores.Shape[1:]...))
	return v
}

// readIndependent fills a block with the energies of a background, in its first
// row, and of channels that each vie with it.
func (s *Scores) readIndependent(block []float32, start, end int) {
	background, channels, threshold := block[:BlockSize], block[BlockSize:], *s.Background
	level := math.Log(threshold / (1 - threshold))
	switch s.Kind {
	case Labels: // as sure as in a map of ids
		s.read(channels, start, end, 1/s.Certain)
		vec.Clamp(channels, channels, 0, 1)
		vec.MaxRows(background, channels)
		vec.Affine(background, -1, background, 1)
		vec.Affine(block, s.coldness*(s.chosen-s.unchosen), block, s.coldness*s.unchosen)
	case Probs:
		s.read(channels, start, end, 1/s.Certain)
		vec.Affine(background, 0, zeroRow[:], float32(threshold))
		toLogOdds(block, threshold < 1)
		vec.Scale(block, -s.coldness, block)
	case Logits:
		s.read(channels, start, end, -s.coldness)
		vec.Affine(background, 0, zeroRow[:], -s.coldness*float32(level))
	default:
		s.read(channels, start, end, s.coldness)
		vec.Affine(background, 0, zeroRow[:], -s.coldness*float32(level))
	}
	ClearPadding(block, end-start)
}

var zeroRow [BlockSize]float32

// toLogOdds gives sigmoids their logits back. Activations that are not bounded
// by 1 have no odds, and keep their ratios.
func toLogOdds(block []float32, bounded bool) {
	vec.Clamp(block, block, minProb, Impossible)
	var doubt [BlockSize]float32
	for k := 0; bounded && k < len(block)/BlockSize; k++ {
		vec.Affine(doubt[:], -1, vec.Row(block, k), 1)
		vec.Clamp(doubt[:], doubt[:], minDoubt, 1)
		vec.Div(vec.Row(block, k), vec.Row(block, k), doubt[:])
	}
	vec.Log(block, block)
}
