package field

import (
	"cmp"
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
	// Unknown is the id that means no label, as negative ids do. UnknownShare
	// is the share of hard labels that have it, to the nearest percent.
	Unknown      int     `json:"unknown"`
	UnknownShare float64 `json:"unknown_share,omitempty"`
	// Certain is the value of a probability of 1.
	Certain float32 `json:"certain"`
	// Normalized says that probabilities sum to Certain as they are.
	Normalized bool `json:"normalized"`
	// OneHot says that hard labels come as a mask for each, or as one of label 1.
	OneHot bool `json:"one_hot,omitempty"`
	// Cutout says that the scores are the last of their channels, a picture's alpha.
	Cutout bool `json:"cutout,omitempty"`
	// Missing, if set, is the score of pixels without data.
	Missing *float32 `json:"missing,omitempty"`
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

// Hard reports whether each pixel comes with one label, or none.
func (m Meaning) Hard() bool { return m.Kind == Labels && m.Background == nil }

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

// interpret finds the meaning of scores with the axes (channels, grid…). Pins,
// from onGrid, may be nil; they can bring ids that hard labels lack.
func interpret(ctx context.Context, scores Array, pins *Array, o Options) (m Meaning, err error) {
	if o = o.filled(); o.Multilabel && pins != nil {
		return m, badInput("pins give a pixel one label, and multilabel gives it one for each channel; refine the channel that has pins alone")
	}
	c, err := gather(ctx, scores, o)
	if err != nil {
		return m, err
	}
	v, err := o.Dataset.judge(c, o)
	if err != nil {
		return m, err
	}
	m = v.meaning(c, o)
	if missing := o.missingScore(scores); !isNaN(missing) && (m.Kind == Probs || m.Kind != Labels && max(missing, -missing) >= 100) {
		m.Missing = &missing
	}
	switch {
	case o.independent():
		err = m.checkIndependent()
	case m.Kind == Labels && c.Several:
		err = m.findHot(ctx, scores, o)
	case m.Kind == Labels && v.Masks:
		o.Classes = cmp.Or(o.Classes, 2)
		err = m.findIDs(ctx, &census{levels: [256]int{1, 1}}, nil, o)
	case m.Kind == Labels:
		err = m.findIDs(ctx, c.census, pins, o)
	}
	if err != nil || len(o.IDs) == 0 {
		return m, err
	}
	return m, m.name(m.scores(scores).Shape[0], o)
}

// meaning is complete but for the ids.
func (v verdict) meaning(c *clues, o Options) Meaning {
	m := Meaning{Kind: v.Kind, Labels: c.channels, Unknown: -1, Certain: v.Certain, Cutout: v.Cutout, Background: o.Background, Multilabel: o.Multilabel}
	m.OneHot = v.Masks && !o.independent()
	m.OneChannel = (c.channels == 1 || v.Cutout) && m.Kind != Labels && !m.Multilabel
	m.Normalized = m.Kind == Probs && c.pixels > 0 && 100*c.probs[max(0, slices.Index(usualScales[:], v.Certain))] >= 99*c.pixels && slices.Contains(usualScales[:], v.Certain)
	if m.OneChannel {
		m.Labels = 2
	} else if m.Background != nil && !m.Multilabel {
		m.Labels++
	}
	isMap := m.Kind == Labels && !v.Masks
	if o.Ignore != nil {
		m.Unknown = *o.Ignore
	} else if v.Void || !isMap && m.Labels <= voidID {
		m.Unknown = voidID
	}
	if isMap && m.Unknown >= 0 && m.Unknown <= voidID {
		m.UnknownShare = math.Round(100*float64(c.levels[m.Unknown])/float64(max(c.values, 1))) / 100
	}
	return m
}

// scores returns the channels that hold scores, of an array with the axes (channels, grid…).
func (m Meaning) scores(a Array) Array {
	if m.Cutout {
		return a.channel(a.Shape[0] - 1)
	}
	return a
}
