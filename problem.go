package crfine

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/adapt"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/iou"
	"github.com/crfine/crfine/internal/pipeline"
	"github.com/crfine/crfine/internal/tiling"
)

// Problem is an input turned into a CRF, ready for any solver.
type Problem struct {
	// Params are the settings in force. Those of the solver and of the decision
	// may be changed between calls to Solve.
	Params Params
	Image  *field.Image
	// Scores yields the energies of the scores, and Unary those of the CRF: the
	// same, weighed as [WeighingParams] says. Their slope by the former is Gain.
	Scores *field.Scores
	Unary  field.Source
	Gain   float64
	// Model has a term for each of Params.Kernels.
	Model *dense.Model
	// LabelWeights is what strength, balance and min_peak multiply each label's compatibility by, or nil.
	LabelWeights []float64

	crf      pipeline.CRF
	weighing *adapt.Weighing
	plan     Plan
	held     Bytes
}

// NewProblem builds the CRF for a whole input, or refuses if that does not fit
// the memory budget. The scores must stay as they are until Close.
func NewProblem(ctx context.Context, in Input, p Params) (problem *Problem, err error) {
	defer fault.Recover(&err)
	plan, err := Inspect(ctx, in, p)
	if err != nil {
		return nil, err
	}
	if plan.Meaning.Multilabel {
		return nil, badSetting("multilabel has a CRF for each channel, and this needs a single one; give one channel, or set background instead")
	}
	v, err := plan.view(in, plan.Layout.Grid.All())
	if err != nil {
		return nil, err
	}
	plan.exact = true
	job := plan.job(in.Held, Outputs{})
	if job.MayFitWhole() {
		if problem, err = plan.problem(ctx, v, job, in.owner); !errors.Is(err, dense.ErrTooManyVertices) {
			return problem, err
		}
	}
	return nil, job.RefuseWhole("the model")
}

// problem builds the CRF for a window, with lattices that fit the job's budget.
func (plan *Plan) problem(ctx context.Context, v input.View, job tiling.Job, owner *pipeline.Owner) (*Problem, error) {
	image, err := v.Image(ctx)
	if err != nil {
		return nil, err
	}
	pr, err := plan.problemOn(ctx, image, v, job, owner)
	if err != nil {
		image.Release()
	}
	return pr, err
}

// problemOn is [Plan.problem] for a window whose image has been read.
func (plan *Plan) problemOn(ctx context.Context, image *field.Image, v input.View, job tiling.Job, owner *pipeline.Owner) (pr *Problem, err error) {
	p := plan.Params
	pr = &Problem{Params: p, Image: image, LabelWeights: plan.Stats.LabelWeights(p.Balance, p.MinPeak), plan: *plan, held: Bytes(job.Held)}
	var sharing *input.Sharing
	if pr.Scores, sharing, err = plan.scores(ctx, v, pr.Image.Valid, job); err != nil {
		return nil, err
	}
	stats := plan.Stats
	if job.Shared {
		job.Labels, pr.LabelWeights, stats = pr.Scores.Labels, sharing.Pooled(pr.LabelWeights), stats.Even(pr.Scores.Labels)
	}
	var lacking uint32 // kept kernels leave out the pixels that other scores lacked
	if plan.Meaning.Missing != nil {
		lacking = crc32.ChecksumIEEE(field.FromSlice(image.Valid).Data)
	}
	if p.Strength != 1 {
		if pr.LabelWeights == nil {
			pr.LabelWeights = slices.Repeat([]float64{1}, pr.Scores.Labels)
		}
		floats.Scale(p.Strength, pr.LabelWeights)
	}
	variant := fmt.Sprint(table.Get(&p, "nodata"), plan.Scaling, plan.Layout.ImageAxes, lacking)
	var terms []pipeline.Term
	for _, k := range p.Kernels() {
		f := dense.Features{Shape: v.Window.Shape, AxisSigma: p.inPixels(*k.Sigma, len(job.Grid)), Origin: v.Window.Origin, Valid: pr.Image.Valid}
		if k.ColorSigma != nil {
			f.Values, f.ValueSigma = &pr.Image.Field, *k.ColorSigma
		}
		terms = append(terms, pipeline.Term{
			Name: k.Name + " kernel", Features: f, Compatibility: k.weighted(pr.LabelWeights),
			Normalization: dense.Normalization(slices.Index(normalizations, p.Normalization)),
			Owner:         owner, Variant: variant,
		})
	}
	pr.crf = pipeline.CRF{Unary: pr.Scores, Scores: pr.Scores, Sharing: sharing, Valid: pr.Image.Valid}
	o := p.weighing(len(job.Grid))
	o.Evidence.Owner, o.Evidence.Variant = owner, variant
	o.Limits = pipeline.Limits{Threads: p.Threads, Vertices: job.Room(v.Window.Shape.Pixels()), Keep: job.Budget / 4}
	if pr.weighing, err = adapt.Weigh(ctx, pr.Scores, image, v.Window.Origin, stats, o); err == nil {
		err = pr.crf.Build(ctx, o.Limits, terms...)
	}
	if err != nil {
		pr.release()
		return nil, err
	}
	if pr.Gain = 1; pr.weighing != nil {
		pr.crf.Weigh(pr.weighing.Adjust)
		pr.Gain = float64(pr.weighing.Gain())
	}
	pr.Model, pr.Unary = pr.crf.Model, pr.crf.Unary
	return pr, nil
}

// release recycles all but the image.
func (pr *Problem) release() {
	if pr.crf.Close(); pr.weighing != nil {
		pr.weighing.Release()
	}
}

// scores reads a window's unary energies, in shared channels if the job is for those.
func (plan *Plan) scores(ctx context.Context, v input.View, valid []bool, job tiling.Job) (*field.Scores, *input.Sharing, error) {
	if !job.Shared {
		scores, err := v.Scores(ctx, valid)
		return scores, nil, err
	}
	// Ids of one channel are some cells apart, and must be out of the spatial kernel's reach.
	cell := slices.Repeat([]float64{4}, len(job.Grid))
	if p := plan.Params; p.SpatialWeight != 0 {
		for axis, sigma := range p.inPixels(p.SpatialSigma, len(cell)) {
			cell[axis] = min(max(cell[axis], 1.4*sigma), float64(job.Grid[axis]))
		}
	}
	return v.SharedScores(ctx, valid, input.ShareOptions{Channels: sharedChannels, Cell: cell, Allow: func(channels int) error {
		return job.Widen(channels, v.Window.Shape.Pixels())
	}})
}

// Close recycles the problem's memory. It must not be used again.
func (pr *Problem) Close() {
	pr.Image.Release()
	pr.release()
}

// Solve runs the solver and the decision. It ignores want.Sink and want.Progress.
func (pr *Problem) Solve(ctx context.Context, want Outputs) (result *Result, err error) {
	defer fault.Recover(&err)
	if err := pr.Params.Validate(); err != nil {
		return nil, err
	}
	plan := pr.plan
	plan.Params, want.Sink = pr.Params, nil
	plan.Params.WeighingParams, plan.Params.KernelParams = pr.plan.Params.WeighingParams, pr.plan.Params.KernelParams
	if job := plan.job(pr.held, want); job.Needs(pr.crf.Vertices()) > job.Budget {
		return nil, tiling.Refusal("the solver "+pr.Params.Solver, job.Needs(pr.crf.Vertices()), job.Budget, "use a smaller image")
	}
	return pr.solve(ctx, want, nil, pr.Scores.Shape.All())
}

// solve decides by the rule, if there is one, and counts the pixels in core.
func (pr *Problem) solve(ctx context.Context, want Outputs, rule *iou.Rule, core field.Window) (*Result, error) {
	p, r := pr.Params, &Result{Shape: pr.Scores.Shape, Reading: pr.plan.Reading, Meaning: pr.plan.Meaning, Tiles: 1}
	if err := r.allocate(want); err != nil {
		return nil, err
	}
	options, _ := p.SolverOptions() // they have been validated
	request := pipeline.Request{
		Decision: p.decision(r.Meaning.OneChannel), Search: p.search(options, r.Meaning.OneChannel, r.Shape.Pixels()),
		Energy: want.Energy, Core: core,
	}
	options.Trace, options.Bounds, options.Progress, options.Labels, options.Probs = want.Trace, want.Bounds, want.Iterated, r.Labels, r.Probs
	request.Solver, request.Decision.Rule = options, rule
	out, err := pr.crf.Solve(ctx, request)
	if err != nil {
		return nil, err
	}
	r.Trace, r.Bounds, r.Iterations, r.Reason, r.Energy = out.Trace, out.Bounds, out.Iterations, out.Reason, out.Energy
	r.Candidates, r.Before, r.After, r.Changed = out.Candidates, out.Before, out.After, out.Changed
	r.findVanished()
	return r, nil
}
