package crfine

import (
	"context"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/adapt"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/iou"
	"github.com/crfine/crfine/internal/tiling"
	"github.com/crfine/crfine/solver"
)

// Plan is everything that is decided once for a whole image, so that its parts
// can be refined apart and still agree. It survives encoding as JSON.
type Plan struct {
	field.Reading
	// Params are the settings in force, with the default preset's adapted to the input.
	Params Params `json:"params"`
	// Stats is what those settings need measured.
	Stats adapt.Stats `json:"stats"`
	// Rule makes the iou or dice decision in tiles. See [Plan.Settle].
	Rule *iou.Rule `json:"rule,omitempty"`
	// Channels has the Stats and the Rule of each channel of multilabel scores.
	Channels []channelPlan `json:"channels,omitempty"`
	exact    bool          // whether each label must have a channel of its own
}

// Inspect makes out an input, at a small part of the cost of refining it.
func Inspect(ctx context.Context, in Input, p Params) (*Plan, error) {
	o, err := p.matching(in.Image.Shape, in.Scores.Shape, in.Spacing)
	if err != nil {
		return nil, err
	}
	layout, err := field.Fit(ctx, in.Image.Shape, in.Scores, o)
	if err != nil {
		return nil, err
	}
	return NewPlan(ctx, layout, in, p)
}

// Settle finds how all of a dataset is to be read, from a few of its inputs, and returns
// the value for Params.Dataset. It calls open for each input that it wants, which is to show
// that one to look, with its settings. Inputs that fail are passed over.
func Settle(ctx context.Context, inputs int, open func(i int, look func(Input, Params) error) error) (*field.Dataset, error) {
	return field.Settle(ctx, inputs, func(i int, look func(field.Arrays, field.Options) error) error {
		return open(i, func(in Input, p Params) (err error) {
			defer fault.Recover(&err)
			o, err := p.matching(in.Image.Shape, in.Scores.Shape, in.Spacing)
			if err != nil {
				return err
			}
			return look(in.arrays(), o)
		})
	})
}

// Match finds how scores of a shape fit an image of a shape. The spacing is
// that of [Input], and may be nil.
func (p Params) Match(image, scores []int, spacing []float64) (field.Layout, error) {
	o, err := p.matching(image, scores, spacing)
	if err != nil {
		return field.Layout{}, err
	}
	return field.Match(image, scores, o)
}

func (p Params) matching(image, scores []int, spacing []float64) (field.Options, error) {
	if p.Spacing != nil {
		spacing = p.Spacing
	}
	o := input.WithSpacing(p.reading(), spacing)
	if image == nil || scores == nil {
		return o, badInput("the image or the scores are missing; expected arrays of two or more axes")
	}
	return o, p.Validate()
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
	whole, err := field.Read(ctx, in.arrays(), layout, p.reading())
	if err != nil {
		return nil, err
	}
	v := input.View{Part: whole}
	if p.Spacing == nil {
		if p.Spacing = in.Spacing; checkSpacing(in.Spacing) != nil {
			return nil, badInput("the image's %w; set spacing to override it", checkSpacing(in.Spacing))
		}
	}
	axes, bands := len(layout.Grid), len(v.Scaling.Low)
	labels := v.Meaning.Labels
	if v.Meaning.Multilabel {
		labels = 2 // in each channel's CRF
	}
	p = p.suited(adapt.Traits{Kind: v.Meaning.Kind, Labels: labels, Axes: axes, Bands: bands, Spacing: p.Spacing})
	if err := p.suit(axes, bands, labels); err != nil {
		return nil, err
	}
	plan = &Plan{Reading: v.Reading, Params: p}
	if !v.Meaning.Multilabel {
		plan.Stats, err = p.measure(ctx, v)
		return plan, err
	}
	plan.Channels = make([]channelPlan, v.Meaning.Labels)
	for k := 0; k < len(plan.Channels) && err == nil; k++ {
		plan.Channels[k].Stats, err = p.measure(ctx, v.Channel(k))
	}
	return plan, err
}

// measures reports whether [Inspect] goes over the scores, for settings that follow them.
func (p Params) measures() bool {
	p = p.Fixed()
	return p.weighs() || p.weighsVotes()
}

func (p Params) weighsVotes() bool { return p.Balance > 0 || p.MinPeak > 0 || p.ThinWidth > 0 }

func (p Params) measure(ctx context.Context, v input.View) (adapt.Stats, error) {
	if p.measures() {
		return adapt.Measure(ctx, v, p.reading(), adapt.Needs{Sharpness: p.Sharpness, ThinWidth: p.ThinWidth, Weights: p.weighsVotes()})
	}
	return adapt.Stats{}, nil
}

// view returns an input that covers a window of the plan's grid.
func (plan *Plan) view(in Input, w field.Window) (input.View, error) {
	v, err := input.Whole(plan.Reading, in.arrays(), plan.Params.reading())
	if err != nil {
		return v, err
	}
	return v.At(w)
}

// Memory bounds what refining the whole image at once takes, beyond the input.
// Photos take about a third of it, and noise all.
func (plan *Plan) Memory(want Outputs) Bytes { return Bytes(plan.job(0, want).Most()) }

// job describes the refinement to package tiling.
func (plan *Plan) job(held Bytes, want Outputs) tiling.Job {
	p, labels := plan.Params, plan.Meaning.Labels
	j := tiling.Job{Layout: plan.Layout, Labels: labels, Vectors: p.vectors(want), Extra: p.searchBytes(labels), Budget: int64(p.Budget()), Held: int64(held)}
	if j.Shared = plan.SharesChannels(want); j.Shared {
		j.Labels, j.Vectors = sharedChannels+1, j.Vectors+2 // with the marginals, and each cell's nearest ids
	}
	for _, k := range p.Kernels() {
		kernel := tiling.Kernel{Sigma: p.inPixels(*k.Sigma, len(j.Grid))}
		if k.ColorSigma != nil {
			kernel.Bands = len(plan.Scaling.Low)
		}
		j.Kernels = append(j.Kernels, kernel)
	}
	if p.weighs() {
		o := p.weighing(len(j.Grid))
		j.Reach = o.Reach(len(j.Grid))
		j.Extra += o.Footprint(j.Labels, len(j.Grid))
	}
	if !p.byArgmax() {
		j.Extra += 32 + 6*min(labels, 16) // the undecided pixels and their options
	}
	if plan.Meaning.Multilabel { // some problems of two labels at a time, and the results of all
		j.Labels = 2 * min(labels, mostInLockstep)
		j.Extra += 8*j.Labels + 6*labels
	}
	if want.Sink == nil && want.LabelBuffer == nil {
		j.Gathered += 2 * int64(input.Masks(plan.Meaning)) * int64(j.Grid.Pixels())
	}
	if want.Sink == nil && want.ProbBuffer == nil && want.Probs {
		j.Gathered += 4 * int64(labels) * int64(j.Grid.Pixels())
	}
	return j
}

// weighing returns the settings as package adapt takes them, for a grid of so many axes.
func (p Params) weighing(axes int) adapt.Options {
	o := adapt.Options{Strength: p.Strength, Prune: p.Prune, DetailWidth: p.DetailWidth}
	if p.EvidenceWeight != 0 {
		o.Evidence = adapt.Evidence{Weight: p.EvidenceWeight, Sigma: p.inPixels(p.EvidenceSigma, axes), ColorSigma: p.EvidenceColorSigma, Step: p.EvidenceStep, Rounds: p.EvidenceRounds}
		if p.BilateralWeight != 0 {
			o.Evidence.Vote, o.Evidence.VoteSigma = p.BilateralWeight*p.BilateralCompatibility.attraction(), p.inPixels(p.BilateralSigma, axes)
		}
	}
	return o
}

// Hard labels with more than mostApart ids share sharedChannels, or more where they crowd.
const mostApart, sharedChannels = 256, 31

// SharesChannels reports whether hard labels that lie far apart are refined in one channel. They are
// if there are many, the CRF treats them alike, and nothing is wanted that needs a value for each.
func (plan *Plan) SharesChannels(want Outputs) bool {
	p, m := plan.Params, plan.Meaning
	return m.Hard() && !m.Multilabel && m.Labels > mostApart && !plan.exact &&
		!want.wantsProbs() && !want.needsWhole(p) && !p.decision(false).NeedsMarginals() &&
		solver.Method(p.Solver) == solver.MeanField && p.Rounding == string(solver.Nearest) &&
		!slices.ContainsFunc(p.Kernels(), func(k Kernel) bool { return len(*k.Compatibility) > 0 || *k.Weight < 0 })
}

// vectors returns how many arrays with a value for each pixel and label are held at once.
func (p Params) vectors(want Outputs) int {
	count := 5
	switch solver.Method(p.Solver) {
	case solver.MeanField, solver.FrankWolfe, solver.EuclideanFW, solver.EntropicFW:
		if p.StepRule == autoStepRule && p.Step == 0 && p.Steps == nil {
			count = 1
		}
	default:
	}
	if want.Trace || want.Bounds || p.Tolerance > 0 || p.Rounding != string(solver.Nearest) {
		count += 4
	}
	if want.wantsProbs() {
		count++
	}
	if p.decision(false).NeedsMarginals() {
		count++
	}
	return count
}
