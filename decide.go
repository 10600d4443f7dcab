package crfine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
)

// DecideOptions configures [Decide]. The zero value of every field asks for the default.
type DecideOptions struct {
	Metric decide.Metric
	// MultiLabel takes each channel as an object of its own, so masks may overlap.
	MultiLabel bool
	// Presence is the probability that a label must exceed somewhere to be
	// kept. By default it is ½, and where some labels are absent, those that are
	// both doubtful and diffuse are dropped too: see [decide.Objective.Prudent].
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
	params := defaultDecisionParams()
	params.Decide, params.Presence = o.Metric.String(), *cmp.Or(o.Presence, &params.Presence)
	reading := field.Options{Kind: field.Probs, LabelAxis: o.LabelAxis, Cores: o.Threads}
	if err := cmp.Or(params.validate(), reading.Validate(), ResourceParams{Threads: o.Threads}.validate()); err != nil {
		return nil, fault.Tag(ErrSetting, err)
	}
	probs, err := labelsFirst(ctx, probs, reading, o.MultiLabel)
	if err != nil {
		return nil, err
	}
	d := &Decision{Shape: probs.Shape[1:], Classes: max(2, probs.Shape[0])}
	maps := []field.Array{probs}
	if o.MultiLabel {
		d.Shape, d.Classes, maps = probs.Shape, 2, nil
		one := append(field.Shape{1}, probs.Shape[1:]...)
		for k := range probs.Shape[0] {
			origin := make([]int, len(one))
			origin[0] = k
			maps = append(maps, probs.Crop(origin, one))
		}
	}
	d.Labels = make([]field.Label, d.Shape.Pixels())
	pixels, objective := len(d.Labels)/len(maps), params.objective(false)
	objective.Prudent = o.Presence == nil
	for k, each := range maps {
		if err := decideArray(ctx, d.Labels[k*pixels:][:pixels], each, objective, reading); err != nil {
			if o.MultiLabel {
				err = fmt.Errorf("channel %d: %w", k, err)
			}
			return nil, err
		}
	}
	return d, nil
}

// decideArray decides on an array with the axes (channels, grid…).
func decideArray(ctx context.Context, labels []field.Label, probs field.Array, objective decide.Objective, o field.Options) error {
	meaning, err := field.Interpret(ctx, probs, nil, o)
	if err != nil {
		return err
	}
	grid := field.Shape(probs.Shape[1:])
	scores, err := field.NewScores(ctx, field.Part{Grid: grid, Coarse: grid, Window: grid.All(), Scores: probs}, meaning, o)
	if err != nil {
		return err
	}
	defer scores.Release()
	objective.ObjectOnly = meaning.OneChannel
	return objective.Greedy(ctx, scores.Probabilities(), labels, o.Cores)
}

// labelsFirst returns a view with the axes (channels, grid…). With no image to
// compare shapes with, only the sums tell where the labels are.
func labelsFirst(ctx context.Context, probs field.Array, o field.Options, multiLabel bool) (field.Array, error) {
	if err := probs.Check(); err != nil {
		return probs, err
	}
	given := field.Shape(probs.Shape)
	if len(given) == 0 {
		return probs, badInput("the probabilities are a single number; expected an array such as (K, H, W)")
	}
	probs = probs.Crop(nil, nil) // which spells out the strides
	first, last, none, batch := probs, probs, probs, probs
	end := len(given) - 1
	last.Shape, last.Strides = slices.Concat(given[end:], given[:end]), slices.Concat(probs.Strides[end:], probs.Strides[:end])
	none.Shape, none.Strides = slices.Concat([]int{1}, given), slices.Concat([]int{0}, probs.Strides)
	batch.Shape, batch.Strides = given[1:], probs.Strides[1:]
	sumsToOne := func(view field.Array) bool {
		if multiLabel || len(view.Shape) > 4 || view.Shape[0] > field.MaxLabels {
			return false
		}
		meaning, err := field.Interpret(ctx, view, nil, o)
		return err == nil && meaning.Normalized
	}
	switch {
	case o.LabelAxis == "none", len(given) == 1:
		probs = none
	case o.LabelAxis == "last":
		probs = last
	case o.LabelAxis == "first", given[0] > 1 && sumsToOne(first):
	case given[0] == 1 && (len(given) == 5 || len(given) == 4 && (multiLabel || given[1] > 1 && sumsToOne(batch))):
		probs = batch
	case len(given) > 2 && given[0] > 1 && (given[end] == 1 || sumsToOne(last)):
		probs = last
	case len(given) == 2 && given[0] > 1 && !multiLabel:
		probs = none
	}
	if len(probs.Shape) > 4 || probs.Shape[0] > field.MaxLabels {
		return probs, badInput("probabilities of shape %v cannot be read; expected one map, (K, H, W) or (K, D, H, W), of at most %d labels", given, field.MaxLabels)
	}
	if len(probs.Shape) == 4 && probs.Shape[0] > 1 && !multiLabel && o.LabelAxis != "first" && !sumsToOne(probs) {
		second := probs
		second.Shape, second.Strides = slices.Clone(probs.Shape), slices.Clone(probs.Strides)
		slices.Reverse(second.Shape[:2])
		slices.Reverse(second.Strides[:2])
		if second.Shape[0] > 1 && sumsToOne(second) {
			return probs, badInput("probabilities of shape %v sum to 1 along their second axis, as a batch does; decide each of its maps in turn", given)
		}
	}
	return probs, nil
}
