package field

import (
	"fmt"
	"slices"
	"strings"
)

// Account is a [Reading] in the terms of the settings, to be shown to a user.
type Account struct {
	Kind Kind `json:"kind"`
	// Channels counts those of the scores. It is 0 for a dataset in which they vary.
	Channels int `json:"channels"`
	// Scale is the value of a probability of 1. It is 0 for other kinds.
	Scale float32 `json:"score_scale,omitempty"`
	// Form is "cut-out", "one-hot", "background", "multilabel" or "".
	Form      string `json:"form,omitempty"`
	LabelAxis string `json:"label_axis"`
	BandAxis  string `json:"band_axis"`
	Placement string `json:"placement"`
	// IntensityRange has one pair, or one for each band. It is nil for a dataset
	// whose images are each stretched between their own percentiles.
	IntensityRange []float64 `json:"intensity_range"`
	Alpha          bool      `json:"alpha"`
	// Void is the id that means unknown in hard labels, or nil, and VoidShare the share of them that have it.
	Void      *int    `json:"void"`
	VoidShare float64 `json:"void_share,omitempty"`
}

// Account describes the reading.
func (r Reading) Account() Account {
	m, l, s := r.Meaning, r.Layout, r.Scaling
	a := Account{Kind: m.Kind, Channels: l.Channels, Placement: l.Placement.describe(), Alpha: len(s.Low) > 0 && len(s.Low) < l.Bands}
	a.LabelAxis, a.BandAxis = placeOf(l.ScoreAxes), placeOf(l.ImageAxes)
	if m.Kind == Probs {
		a.Scale = m.Certain
	}
	switch {
	case m.Multilabel:
		a.Form = "multilabel"
	case m.Background != nil:
		a.Form = "background"
	case m.Cutout:
		a.Form = "cut-out"
	case m.OneHot && m.Labels > 0 && l.Channels != 1:
		a.Form = "one-hot"
	case m.Kind == Labels && !m.OneHot && m.Unknown >= 0:
		a.Void, a.VoidShare = &m.Unknown, m.UnknownShare
	}
	for band := range s.Low {
		a.IntensityRange = append(a.IntensityRange, s.Low[band], s.High[band])
	}
	if len(s.Low) > 0 && slices.Equal(a.IntensityRange, slices.Repeat(a.IntensityRange[:2], len(s.Low))) {
		a.IntensityRange = a.IntensityRange[:2]
	}
	return a
}

// placeOf says where the channels are, for the axes of a [Layout].
func placeOf(axes []int) string {
	switch {
	case len(axes) < 2 || axes[0] == newAxis:
		return axisNone
	case axes[0] < axes[1]:
		return axisFirst
	}
	return axisLast
}

// String returns the reading in one line.
func (r Reading) String() string { return r.Account().String() }

func (a Account) String() string {
	scores := []string{verdict{Kind: a.Kind, Certain: a.Scale}.String()}
	if a.Channels > 1 && a.Form != "cut-out" {
		scores[0] += fmt.Sprintf(" in %d channels (%s axis)", a.Channels, a.LabelAxis)
	}
	switch {
	case a.Form != "":
		scores = append(scores, a.Form)
	case a.Kind != Labels:
	case a.Void == nil:
		scores = append(scores, "no void id")
	case a.VoidShare == 0:
		scores = append(scores, fmt.Sprintf("%d is void (under 1%% of pixels)", *a.Void))
	default:
		scores = append(scores, fmt.Sprintf("%d is void (%.0f%% of pixels)", *a.Void, 100*a.VoidShare))
	}
	image := "by its own percentiles"
	if r := a.IntensityRange; len(r) == 2 {
		image = fmt.Sprintf("from %.5g to %.5g", r[0], r[1])
	} else if r != nil {
		image = fmt.Sprintf("from %.5g to %.5g in its first band", r[0], r[1])
	}
	if a.Alpha {
		image += ", without alpha"
	}
	return fmt.Sprintf("%s; placement %s; image %s", strings.Join(scores, ", "), a.Placement, image)
}

func (v verdict) String() string {
	switch v.Kind {
	case Probs:
		return fmt.Sprintf("probabilities from 0 to %g", v.Certain)
	case Labels:
		return "hard labels"
	}
	return string(v.Kind)
}
