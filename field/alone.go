package field

import (
	"cmp"
	"context"
	"slices"
)

// ReadScores reads scores that come without an image, on their own grid. Their
// axes are found by [LabelsFirst]. A kind that is stated is taken at its word.
func ReadScores(ctx context.Context, scores Array, o Options) (*Scores, error) {
	scores, err := LabelsFirst(ctx, scores, o, false)
	if err != nil {
		return nil, err
	}
	o.Trusted = o.Kind != Labels && cmp.Or(o.Kind, Auto) != Auto
	m, err := interpret(ctx, scores, nil, o)
	if err != nil {
		return nil, err
	}
	return newScores(ctx, alone(scores, nil), m, o)
}

// MeaningOf says how scores that come without an image would be understood, without holding them.
func MeaningOf(ctx context.Context, scores Array, o Options) (Meaning, error) {
	scores, err := LabelsFirst(ctx, scores, o, false)
	if err != nil {
		return Meaning{}, err
	}
	return interpret(ctx, scores, nil, o)
}

// LabelsFirst returns a view of scores with the axes (channels, grid…). With no
// image to compare shapes with, the labels are taken to come first, unless
// o.LabelAxis says otherwise, the scores are one (H, W) map, or they sum to 1
// along the last axis alone. Independent channels have no such sum.
func LabelsFirst(ctx context.Context, scores Array, o Options, independent bool) (Array, error) {
	if err := cmp.Or(o.Validate(), scores.Check()); err != nil {
		return scores, err
	}
	given := Shape(scores.Shape)
	if len(given) == 0 {
		return scores, badInput("the scores are a single number; expected an array such as (K, H, W)")
	}
	axes, end := make([]int, len(given)), len(given)-1
	for axis := range axes {
		axes[axis] = axis
	}
	first, last := scores.view(axes), scores.view(slices.Concat(axes[end:], axes[:end]))
	none, batch := scores.view(slices.Concat([]int{newAxis}, axes)), scores.view(axes[1:])
	sumsToOne := func(view Array) bool {
		if independent || len(view.Shape) > 4 || view.Shape[0] < 2 || view.Shape[0] > MaxLabels {
			return false
		}
		sample, err := view.sample(ctx, max(2*tinyPixels, kindElements/view.Shape[0]), 1)
		s := sumsOf(sample, view.DType, o.missingScore(view))
		return err == nil && o.Kind != Logits && o.Kind != Energies && s.pixels > 0 && s.probs[0] == s.pixels
	}
	switch scores = first; {
	case o.LabelAxis == axisNone, o.Kind == Labels, len(given) == 1:
		scores = none
	case o.LabelAxis == axisLast:
		scores = last
	case o.LabelAxis == axisFirst, sumsToOne(first):
	case given[0] == 1 && (len(given) == 5 || len(given) == 4 && (independent || o.Kind != Probs || sumsToOne(batch))):
		scores = batch
	case len(given) > 2 && given[0] > 1 && (given[end] == 1 || sumsToOne(last)):
		scores = last
	case len(given) == 2 && given[0] > 1 && !independent:
		scores = none
	case len(given) == 4 && given[0] > 1 && sumsToOne(scores.view([]int{1, 0, 2, 3})):
		return scores, badInput("probabilities of shape %v sum to 1 along their second axis, as a batch does; give each of its maps in turn", given)
	}
	if len(scores.Shape) > 4 || scores.Shape[0] > MaxLabels {
		return scores, badInput("scores of shape %v cannot be read; expected one map, (K, H, W) or (K, D, H, W), of at most %d labels", given, MaxLabels)
	}
	return scores, nil
}
