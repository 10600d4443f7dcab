package crfine

import (
	"context"
	"math"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/solver"
)

// Problem is an input turned into a CRF, ready for any solver.
type Problem struct {
	// Params are the settings in force. Those of the solver and of the decision
	// may be changed between calls to Solve.
	Params Params
	Image  *field.Image
	// Scores yields the unary energies.
	Scores *field.Scores
	// Model has the active terms, in the order spatial, bilateral, local.
	Model *dense.Model
	// LabelWeights is what balance and min_peak multiply each label's compatibility by, or nil.
	LabelWeights []float64

	// densities holds each term's lattice vertices per pixel.
	densities []float64
	// kernels is nil if they belong to a Prepared.
	kernels *kernelCache
}

// NewProblem builds the CRF for a whole input, whatever memory that takes. The
// scores must stay as they are until Close.
func NewProblem(ctx context.Context, in Input, p Params) (problem *Problem, err error) {
	defer fault.Recover(&err)
	plan, err := Inspect(ctx, in, p)
	if err != nil {
		return nil, err
	}
	v, err := plan.viewsOf(in, plan.whole())
	if err != nil {
		return nil, err
	}
	return plan.problem(ctx, v, plan.whole(), in.kernels)
}

// load reads the image and scores of a tile.
func (plan *Plan) load(ctx context.Context, v views, t Tile) (pr *Problem, err error) {
	pr = &Problem{Params: plan.Params}
	o := plan.Params.reading()
	if pr.Image, err = field.NewImage(ctx, v.image, v.valid, t.Padded.Origin, plan.Scaling, o); err != nil {
		return nil, err
	}
	part := field.Part{Grid: plan.Layout.Grid, Coarse: plan.Layout.Coarse, Window: t.Padded, Scores: v.scores, Pins: v.pins, Valid: pr.Image.Valid}
	if pr.Scores, err = field.NewScores(ctx, part, plan.Meaning, o); err != nil {
		return nil, err
	}
	return pr, nil
}

// problem builds a tile's CRF, with kernels from the cache if there is one.
func (plan *Plan) problem(ctx context.Context, v views, t Tile, cache *kernelCache) (*Problem, error) {
	pr, err := plan.load(ctx, v, t)
	if err != nil {
		return nil, err
	}
	if cache == nil {
		pr.kernels = new(kernelCache)
		cache = pr.kernels
	}
	if err := pr.buildModel(ctx, plan, cache, t.Padded.Origin); err != nil {
		pr.Close()
		return nil, err
	}
	return pr, nil
}

// Close recycles the problem's memory. It must not be used again.
func (pr *Problem) Close() {
	pr.Image.Release()
	pr.Scores.Release()
	if pr.kernels != nil {
		pr.kernels.release()
	}
}

// Solve runs the solver and the decision. It ignores want.Sink and want.Progress.
func (pr *Problem) Solve(ctx context.Context, want Outputs) (result *Result, err error) {
	defer fault.Recover(&err)
	if err := pr.Params.Validate(); err != nil {
		return nil, err
	}
	want.Sink = nil
	return pr.solve(ctx, want, nil, pr.Scores.Shape.All())
}

// solve decides by the rule, if there is one, and counts the pixels in core.
func (pr *Problem) solve(ctx context.Context, want Outputs, rule *decide.Rule, core field.Window) (*Result, error) {
	p := pr.Params
	r := &Result{Shape: pr.Scores.Shape, Meaning: pr.Scores.Meaning, Tiles: 1}
	if err := r.allocate(want); err != nil {
		return nil, err
	}
	options, err := p.SolverOptions()
	if err != nil {
		return nil, fault.Tag(ErrSetting, err)
	}
	options.Threads, options.Trace, options.Bounds, options.Probs = p.Threads, want.Trace, want.Bounds, r.Probs
	if !p.needsMarginals() {
		options.Labels = r.Labels
	} else {
		options.Want = solver.WantCompact
	}
	input := watchLikeliest(pr.Scores)
	defer input.release()
	solved, err := solver.Solve(ctx, pr.Model, input, options)
	if err != nil {
		return nil, err
	}
	r.Trace, r.Bounds, r.Iterations, r.Reason = solved.Trace, solved.Bounds, solved.Iterations, solved.Reason
	if p.needsMarginals() {
		if err := pr.decide(ctx, r, solved.Compact, rule); err != nil {
			return nil, err
		}
	}
	if err := pr.keepFixed(ctx, r, input); err != nil {
		return nil, err
	}
	if p.searches() {
		if err := pr.search(ctx, r); err != nil {
			return nil, err
		}
	}
	if want.Energy {
		if r.Energy, err = solver.Energy(ctx, pr.Model, pr.Scores, r.Labels, p.Threads); err != nil {
			return nil, err
		}
	}
	r.count(input.likeliest, core)
	pr.restoreIDs(r.Labels)
	return r, nil
}

// keepFixed gives pinned pixels, and those without data, what they came with,
// whatever the solver and the decision made of them.
func (pr *Problem) keepFixed(ctx context.Context, r *Result, input *watchedScores) error {
	n, valid, network := r.Shape.Pixels(), pr.Image.Valid, pr.Scores.Probabilities()
	return blockwise.Each(ctx, pr.Params.Threads, n, r.Meaning.Labels, func(_, block int, scratch []float32) {
		if !input.seen[block].Load() {
			input.ReadBlock(scratch, block)
		}
		start, end := field.BlockRange(block, n)
		for i, read := start, false; i < end && (valid != nil || pr.Scores.HasPins()); i++ {
			if !pr.Scores.Pinned(i) && (valid == nil || valid[i]) {
				continue
			}
			r.Labels[i] = field.Label(max(input.likeliest[i], 0))
			if r.Probs == nil {
				continue
			}
			if !read {
				network.ReadBlock(scratch, block)
				read = true
			}
			for k := range r.Probs.Channels {
				r.Probs.Data[k*n+i] = scratch[k*field.BlockSize+i-start]
			}
		}
	})
}

// restoreIDs turns label numbers back into the ids of hard labels.
func (pr *Problem) restoreIDs(labels []field.Label) {
	m, valid := pr.Scores.Meaning, pr.Image.Valid
	if m.IDs == nil {
		return
	}
	keepUnknown := valid != nil && m.Unknown >= 0 && m.Unknown <= math.MaxUint16
	for i, label := range labels {
		if labels[i] = m.IDs[label]; keepUnknown && !valid[i] && pr.Scores.Unlabelled(i) && !pr.Scores.Pinned(i) {
			labels[i] = field.Label(m.Unknown)
		}
	}
}
