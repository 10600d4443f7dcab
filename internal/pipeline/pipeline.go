// Package pipeline takes unary energies to labels, for every part of crfine that
// has a dense CRF: model, solve, decide, restore.
package pipeline

import (
	"context"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
)

// Request says how to solve a CRF.
type Request struct {
	// Solver also has the buffers for the labels and the probabilities. Either may be nil.
	Solver solver.Options
	// The rest applies if the CRF has Scores and labels are wanted.
	Decision Decision
	Search   *Search
	Energy   bool
	// Core is the part whose pixels are counted.
	Core field.Window
}

// Outcome is what a Request gives besides its buffers.
type Outcome struct {
	*solver.Result
	Candidates []decide.Candidate
	Energy     float64
	// Before and After count each label's pixels in the scores and in the mask.
	Before, After []int
	Changed       int
}

// Solve minimises the energy, chooses the labels, and gives them their ids.
func (c *CRF) Solve(ctx context.Context, r Request) (out Outcome, err error) {
	if c.adjust != nil && r.Solver.Iterations == 0 { // which asks for the scores as they are
		plain := *c
		plain.Unary, plain.adjust, c = c.Scores, nil, &plain
	}
	bare := c.adjust != nil && len(c.kernels) == 0 && r.Solver.Method == solver.MeanField && !r.Solver.Trace && !r.Solver.Bounds
	if bare {
		r.Solver.Iterations = 0 // without kernels, mean field starts where it ends
	}
	labels, probs, threads := r.Solver.Labels, r.Solver.Probs, r.Solver.Threads
	if c.Scores == nil || labels == nil {
		out.Result, err = solver.Solve(ctx, c.Model, c.Unary, r.Solver)
		return out, err
	}
	if c.Sharing != nil {
		return c.solveShared(ctx, r)
	}
	if r.Decision.NeedsMarginals() {
		r.Solver.Labels, r.Solver.Compact = nil, true
	}
	input := watchLikeliest(c.Scores)
	defer input.release()
	model := solver.Model(c.Model)
	if c.Join != nil {
		model = c.Join(c.Model)
	}
	if bare && probs == nil && r.Solver.Labels != nil {
		out.Result, err = chooseLeast(ctx, c.weighed(input), r.Solver)
	} else {
		out.Result, err = solver.Solve(ctx, model, c.weighed(input), r.Solver)
	}
	if err != nil {
		return out, err
	}
	if r.Decision.NeedsMarginals() {
		if err := c.decide(ctx, r.Decision, out.Compact, labels, probs, threads); err != nil {
			return out, err
		}
	}
	if err := c.keepFixed(ctx, input, labels, probs, threads); err != nil {
		return out, err
	}
	if r.Search != nil {
		if out.Candidates, err = c.search(ctx, *r.Search, labels); err != nil {
			return out, err
		}
	}
	if r.Energy {
		if out.Energy, err = solver.Energy(ctx, c.Model, c.Unary, labels, threads); err != nil {
			return out, err
		}
	}
	out.count(input, input.Labels, labels, r.Core)
	c.restoreIDs(c.Scores.Meaning, labels)
	return out, nil
}
