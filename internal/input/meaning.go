package input

import (
	"slices"

	"github.com/crfine/crfine/field"
)

// Masks returns how many masks a result has: one for each channel of multilabel scores, and else one.
func Masks(m field.Meaning) int {
	if m.Multilabel {
		return m.Labels
	}
	return 1
}

// HighestID returns the highest value that a mask can hold.
func HighestID(m field.Meaning) int {
	switch {
	case m.Multilabel:
		return 1
	case m.IDs != nil:
		return int(slices.Max(m.IDs))
	}
	return m.Labels - 1
}

// WithSpacing returns o with the number of axes that a pixel's sizes imply, if any.
func WithSpacing(o field.Options, spacing []float64) field.Options {
	o.Volume, o.Flat = o.Volume || len(spacing) == 3, o.Flat || len(spacing) == 2
	return o
}

// SetAxes names in an account the axes of arrays that were rearranged before they were read.
func SetAxes(a *field.Account, stored field.Layout) {
	own := field.Reading{Layout: stored}.Account()
	a.LabelAxis, a.BandAxis = own.LabelAxis, own.BandAxis
}
