package field

import (
	"context"
	"math"
	"slices"
)

// Meaning says how to understand a score array. One Meaning serves all parts of
// it, so that they agree.
type Meaning struct {
	// Kind is never Auto.
	Kind Kind `json:"kind"`
	// Labels counts the labels.
	Labels int `json:"labels"`
	// OneChannel says that the scores are those of label 1, of two.
	OneChannel bool `json:"one_channel"`
	// IDs holds, for hard labels, each label's id in the input, in rising order.
	// For channels it holds those of the ids setting, in any order.
	IDs []Label `json:"ids"`
	// Unknown is the id that means no label, as negative ids do.
	Unknown int `json:"unknown"`
	// Certain is the value of a probability of 1 in one channel: 1, 255 or 65535.
	Certain float32 `json:"certain"`
	// Normalized says that probabilities sum to 1 as they are.
	Normalized bool `json:"normalized"`
	// Background, if set, says that the channels are independent, and that label 0
	// has no channel: it is where none passes this value.
	Background *float64 `json:"background,omitempty"`
	// Multilabel says that each channel is an object with a mask of its own.
	Multilabel bool `json:"multilabel,omitempty"`
}

// ID returns the id that label k has in the input and in results.
func (m Meaning) ID(k int) Label {
	if m.IDs != nil {
		return m.IDs[k]
	}
	return Label(k)
}

// HighestID returns the highest value that a mask can hold.
func (m Meaning) HighestID() int {
	switch {
	case m.Multilabel:
		return 1
	case m.IDs != nil:
		return int(slices.Max(m.IDs))
	}
	return m.Labels - 1
}

// Number is the inverse of ID. It reports whether any label has the id.
func (m Meaning) Number(id Label) (k int, known bool) {
	if m.IDs != nil {
		if k, known = slices.BinarySearch(m.IDs, id); !known { // the ids of channels need not rise
			k = slices.Index(m.IDs, id)
		}
		return k, k >= 0
	}
	return int(id), int(id) < m.Labels
}

const (
	// kindElements bounds the sample in which sums over labels are checked.
	kindElements = 1 << 14
	// sumTolerance allows for probabilities that were stored in 8 or 16 bits.
	sumTolerance = 0.03
	// ringing is how far bicubic resizing takes probabilities beyond 0–1.
	ringing = 0.25
	// fewLevels is the most grey levels that a picture may have and surely be labels.
	fewLevels = 32
	// voidID is the usual mark of an unknown pixel.
	voidID = 255
)

// interpret finds the meaning of scores with the axes (channels, grid…). Pins,
// from onGrid, may be nil; they can bring ids that hard labels lack.
func interpret(ctx context.Context, scores Array, pins *Array, o Options) (Meaning, error) {
	o = o.filled()
	m := Meaning{Kind: o.Kind, Labels: scores.Shape[0], Unknown: -1, Certain: 1}
	var err error
	if m.Labels > 1 {
		err = m.ofChannels(ctx, scores, o)
	} else {
		err = m.ofMap(ctx, scores, pins, o)
	}
	switch {
	case m.Kind == Labels:
	case o.Ignore != nil:
		m.Unknown = *o.Ignore
	case m.Labels <= voidID:
		m.Unknown = voidID
	}
	return m, err
}

func (m *Meaning) ofChannels(ctx context.Context, scores Array, o Options) error {
	if m.Kind == Logits || m.Kind == Energies {
		return nil
	}
	sample, err := scores.sample(ctx, max(64, kindElements/m.Labels), 1)
	if err != nil {
		return err
	}
	b := boundsOf(sample.Data)
	same := func(v float64) float64 { return v }
	m.Normalized = b.within(-ringing, 1+ringing) && sumsTo(1, sample, same)
	quantised := !scores.DType.IsFloat() && b.low >= 0 && slices.ContainsFunc([]float64{100, 255, 65535}, func(total float64) bool { return sumsTo(total, sample, same) })
	switch {
	case !m.Normalized && 0 <= b.low && b.low < b.high && isGreyAsRGB(sample):
		return badInput("the scores' 3 channels are equal, as when a grey picture is read as RGB; give one of them")
	case m.Kind == Probs:
	case m.Normalized, quantised:
		m.Kind = Probs
	case b.low >= -sumTolerance && sumsTo(1, sample, func(u float64) float64 { return math.Exp(-u) }):
		m.Kind = Energies
	case scores.DType == Uint8 && !scores.scaled():
		return badInput("the scores are %d channels of uint8 that do not sum to 255, so they could be activation maps or quantised logits; set kind (--kind) to probs or logits", m.Labels)
	default:
		m.Kind = Logits
		if b.within(0, 1) {
			return m.ofUnitChannels(ctx, scores, o)
		}
	}
	return nil
}

func isGreyAsRGB(f *Field) bool {
	return f.Channels == 3 && slices.Equal(f.Plane(0), f.Plane(1)) && slices.Equal(f.Plane(0), f.Plane(2))
}

// ofUnitChannels settles scores whose sample lies in 0–1 and tells nothing more, by looking at all of them.
func (m *Meaning) ofUnitChannels(ctx context.Context, scores Array, o Options) error {
	all, err := takeCensus(ctx, scores, o.Cores)
	if err != nil || !all.within(0, 1) || all.high <= 0 {
		return err // zeros everywhere, as in a blank window, are uniform logits
	}
	return badInput("the scores are %d channels within 0–1 that do not sum to 1; if they are sigmoids, activation maps or masks, set background (--background 0.5) for one mask with 0 where no channel passes it, or multilabel (--multilabel) for a mask of each; if one channel is the background, set kind (--kind) to probs or logits", m.Labels)
}

// sumsTo reports whether f of a pixel's channels sums to total. Pixels that are
// NaN or all zeros, as padding is, do not count.
func sumsTo(total float64, sample *Field, f func(float64) float64) bool {
	n, seen := sample.Shape.Pixels(), false
	for i := range n {
		sum, blank := 0.0, true
		for k := range sample.Channels {
			v := sample.Data[k*n+i]
			sum, blank = sum+f(float64(v)), blank && v == 0
		}
		if blank || math.IsNaN(sum) || sum == 0 {
			continue
		}
		if seen = true; math.Abs(sum-total) > sumTolerance*total {
			return false
		}
	}
	return seen
}

// ofMap settles scores of one channel.
func (m *Meaning) ofMap(ctx context.Context, scores Array, pins *Array, o Options) error {
	if m.Kind == Logits || m.Kind == Energies {
		m.Labels, m.OneChannel = 2, true
		return nil
	}
	c, err := takeCensus(ctx, scores, o.Cores)
	if err != nil {
		return err
	}
	integers := !scores.DType.IsFloat() && !scores.scaled()
	if m.Kind == Auto {
		switch levels := len(c.ids()); {
		case !integers && c.within(-1e-3, 1+1e-3):
			m.Kind = Probs
		case !integers && (c.fractions || c.low < -1 || levels > fewLevels):
			m.Kind = Logits
		case scores.Grey && levels > fewLevels && (scores.DType == Uint8 || c.high >= 4096), scores.DType == Uint8 && levels > 200:
			return badInput("the scores are a grey picture of %d levels, which could be probabilities or labels; set kind (--kind) to probs or labels", levels)
		default:
			m.Kind = Labels
		}
	}
	if m.Kind == Labels {
		return m.findIDs(ctx, c, pins, o)
	}
	m.Labels, m.OneChannel = 2, true
	if m.Kind == Probs && !c.fractions && c.high > 1 {
		if m.Certain = 255; c.high > 255 || (scores.DType == Uint16 && scores.Grey) {
			m.Certain = 65535
		}
	}
	return nil
}

func (m *Meaning) findIDs(ctx context.Context, c *census, pins *Array, o Options) error {
	m.IDs = c.ids()
	switch {
	case c.fractions:
		return badInput("the labels are not all whole numbers; if they are probabilities or logits, set kind (--kind) to say so")
	case o.Ignore != nil:
		m.Unknown = *o.Ignore
	case c.high <= voidID && o.Classes <= voidID && (o.Classes > 0 || slices.ContainsFunc(m.IDs, func(id Label) bool { return id != 0 && id != voidID })):
		m.Unknown = voidID
	}
	if c.high >= MaxLabels && c.high != float32(m.Unknown) {
		return badInput("the labels reach id %.0f; the limit is %d, so renumber them", c.high, MaxLabels-1)
	}
	if pins != nil {
		pinned, err := takeCensus(ctx, *pins, o.Cores)
		if err != nil {
			return err
		}
		if o.Ignore == nil && !c.seen[voidID] && c.high < voidID && o.Classes <= voidID {
			m.Unknown = voidID
		}
		m.IDs = c.join(pinned).ids()
	}
	if len(m.IDs) > 1 { // a map that is all unknown stays so
		m.IDs = slices.DeleteFunc(m.IDs, func(id Label) bool { return int(id) == m.Unknown })
	}
	if len(m.IDs) == 0 {
		return badInput("every label is unknown; expected at least one id of 0 or more")
	}
	if top := int(slices.Max(m.IDs)); o.Classes > 0 {
		if top >= o.Classes && top != m.Unknown {
			return badInput("the labels reach id %d, but classes is %d; raise it, or set ignore to %d", top, o.Classes, top)
		}
		m.IDs = make([]Label, o.Classes)
		for k := range m.IDs {
			m.IDs[k] = Label(k)
		}
	}
	m.Labels = len(m.IDs)
	return nil
}
