package field

import (
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/internal/engine/vec"
)

// This file has the rules for channels that do not compete: one sigmoid,
// activation map or mask for each object, and none for the background.

// minDoubt is the least that one minus an independent probability counts as.
const minDoubt = 1e-6

func (o Options) validateChannels() error {
	if t := o.Background; t != nil && !(*t >= 0 && *t <= Impossible) {
		return fmt.Errorf("background is %g; expected the probability or activation that a channel has to pass, such as 0.5", *t)
	}
	if i := slices.IndexFunc(o.IDs, func(id int) bool { return id < 0 || id >= math.MaxUint16 }); i >= 0 {
		return fmt.Errorf("ids holds %d; expected labels from 0 to %d", o.IDs[i], math.MaxUint16-1)
	}
	return nil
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

func (m *Meaning) checkIndependent() error {
	switch {
	case m.Labels >= MaxLabels:
		return badInput("the scores have %d channels; the limit is %d", m.Labels-1, MaxLabels-2)
	case m.Background == nil || m.Kind == Probs:
	case *m.Background >= 1:
		return badInput("background is %g, and the scores are %s; expected a probability below 1, such as 0.5 for a logit of 0", *m.Background, m.Kind)
	case *m.Background == 0 && m.Kind != Labels: // no sigmoid gives it, so it is the logit
		m.Background = new(0.5)
	}
	return nil
}

// independent reports whether the channels do not compete.
func (o Options) independent() bool { return o.Multilabel || o.Background != nil }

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
	vec.ClearPadding(block, end-start)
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

// channel returns the meaning of one channel of multilabel scores: an object,
// label 1, against its background.
func (m Meaning) channel() Meaning {
	m.Labels, m.IDs, m.Multilabel, m.OneChannel = 2, nil, false, m.Kind != Labels
	if m.Kind == Labels && m.Background == nil {
		m.Background = new(0.5)
	}
	return m
}

// Channel narrows the part to one channel of multilabel scores.
func (v Part) Channel(k int) Part {
	v.Meaning, v.Arrays.Scores = v.Meaning.channel(), v.Arrays.Scores.channel(k)
	return v
}
