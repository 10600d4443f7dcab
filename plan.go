package crfine

import (
	"context"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
)

// Plan is everything that is decided once for a whole image, so that its parts
// can be refined apart and still agree. It survives encoding as JSON.
type Plan struct {
	Layout  field.Layout  `json:"layout"`
	Meaning field.Meaning `json:"meaning"`
	Scaling field.Scaling `json:"scaling"`
	// Params are the settings in force, with the default preset's adapted to the input.
	Params Params `json:"params"`
	// Stats is empty unless Params.Balance, MinPeak or ThinWidth needs it.
	Stats LabelStats `json:"stats"`
	// Rule makes the iou or dice decision in tiles. See [Plan.Settle].
	Rule *decide.Rule `json:"rule,omitempty"`
}

// Inspect makes out an input, at a small part of the cost of refining it.
func Inspect(ctx context.Context, in Input, p Params) (*Plan, error) {
	layout, err := p.Match(in.Image.Shape, in.Scores.Shape, in.Spacing)
	if err != nil {
		return nil, err
	}
	return NewPlan(ctx, layout, in, p)
}

// Match finds how scores of a shape fit an image of a shape. The spacing is
// that of [Input], and may be nil.
func (p Params) Match(image, scores []int, spacing []float64) (field.Layout, error) {
	if err := p.Validate(); err != nil {
		return field.Layout{}, err
	}
	if image == nil || scores == nil {
		return field.Layout{}, badInput("the image or the scores are missing; expected arrays of two or more axes")
	}
	if p.Spacing != nil {
		spacing = p.Spacing
	}
	o := p.Options
	o.Volume, o.Flat = o.Volume || len(spacing) == 3, o.Flat || len(spacing) == 2
	return field.Match(image, scores, o)
}

// NewPlan is [Inspect] for an image that is not at hand. The input may be a
// sample of the whole, with the same axes: the image and its mask at the step
// that [field.SampleStep] gives for [field.SamplePixels], and any of the scores,
// so long as every id of hard labels is among them.
func NewPlan(ctx context.Context, layout field.Layout, in Input, p Params) (plan *Plan, err error) {
	defer fault.Recover(&err)
	if err := p.Validate(); err != nil {
		return nil, err
	}
	v, err := newViews(layout, in)
	if err != nil {
		return nil, err
	}
	plan = &Plan{Layout: layout}
	if plan.Meaning, err = field.Interpret(ctx, v.scores, v.pins, p.reading()); err != nil {
		return nil, err
	}
	if plan.Scaling, err = field.FindScaling(ctx, v.image, v.valid, p.reading()); err != nil {
		return nil, err
	}
	spacing := p.Spacing
	if spacing == nil {
		if spacing = in.Spacing; checkSpacing(spacing) != nil {
			return nil, badInput("the image's %w; set spacing to override it", checkSpacing(spacing))
		}
	}
	plan.Params = p.For(Traits{plan.Meaning.Kind, plan.Meaning.Labels, layout.Grid, layout.Coarse, len(plan.Scaling.Low), spacing})
	plan.Params.Spacing = spacing
	if err := plan.Params.suit(len(layout.Grid), len(plan.Scaling.Low), plan.Meaning.Labels); err != nil {
		return nil, err
	}
	if plan.StatsStep() != nil {
		err = plan.takeStats(ctx, v)
	}
	return plan, err
}
