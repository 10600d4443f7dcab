package crfine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/pipeline"
)

// DecideOptions configures [Decide]. The zero value of every field asks for the default.
type DecideOptions struct {
	Metric decide.Metric
	// MultiLabel takes each channel as an object of its own, so masks may overlap.
	MultiLabel bool
	// Presence is the probability that a label must exceed somewhere to be
	// kept. By default it is ½, and where some labels are absent, those that are
	// both doubtful and diffuse are dropped too.
	Presence *float64
	// LabelAxis is "first", "last" or "none". By default it is the first axis,
	// unless the values sum to 1 along the last alone, or are one (H, W) map.
	LabelAxis string
	// Threads limits the cores used. The default is all of them.
	Threads int
}

// Decision is a labelling, or with MultiLabel a mask of 0 and 1 for each channel.
type Decision struct {
	// Shape is that of the probabilities, without the label axis; with
	// MultiLabel, it has that axis first.
	Shape  field.Shape
	Labels []field.Label
	// Classes is one more than the highest label that could occur.
	Classes int
}

// Decide returns the labels with the best expected IoU or Dice under a map of
// probabilities, of one to three axes besides the labels. No CRF is involved.
//
// Several channels are scored by their mean. One channel is an object, whose
// mask is the exact optimum, or empty if no pixel exceeds Presence.
func Decide(ctx context.Context, probs field.Array, o DecideOptions) (*Decision, error) {
	params := Default().DecisionParams
	params.Decide, params.Presence = o.Metric.String(), *cmp.Or(o.Presence, &params.Presence)
	reading := field.Options{Kind: field.Probs, LabelAxis: o.LabelAxis, Cores: o.Threads}
	if err := cmp.Or(params.validate(), reading.Validate(), ResourceParams{Threads: o.Threads}.validate()); err != nil {
		return nil, fault.Tag(ErrSetting, err)
	}
	probs, err := field.LabelsFirst(ctx, probs, reading, o.MultiLabel)
	if err != nil {
		return nil, err
	}
	d := &Decision{Shape: probs.Shape[1:], Classes: max(2, probs.Shape[0])}
	maps := []field.Array{probs}
	if o.MultiLabel {
		d.Shape, d.Classes, maps = probs.Shape, 2, nil
		for k := range probs.Shape[0] {
			maps = append(maps, input.Channel(probs, k))
		}
	}
	d.Labels = make([]field.Label, d.Shape.Pixels())
	pixels, decision := len(d.Labels)/len(maps), params.decision(false)
	decision.Objective.Prudent = o.Presence == nil
	for k, each := range maps {
		if err := decideArray(ctx, d.Labels[k*pixels:][:pixels], each, decision, o.Threads); err != nil {
			if o.MultiLabel {
				err = fmt.Errorf("channel %d: %w", k, err)
			}
			return nil, err
		}
	}
	return d, nil
}

// decideArray decides on an array with the axes (channels, grid…).
func decideArray(ctx context.Context, labels []field.Label, probs field.Array, d pipeline.Decision, threads int) error {
	scores, err := field.ReadScores(ctx, probs, field.Options{Kind: field.Probs, LabelAxis: "first", Cores: threads})
	if err != nil {
		return err
	}
	defer scores.Release()
	d.Objective.ObjectOnly = scores.OneChannel
	return d.Choose(ctx, labels, scores.Probabilities(), nil, nil, threads)
}
