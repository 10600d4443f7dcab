// Package solver minimises the energy E(x) = ½xᵀPx + uᵀx of a conditional
// random field, where x holds one probability vector per pixel.
//
// Most methods are instances of regularized Frank-Wolfe (Lê-Huu and Alahari,
// NeurIPS 2021), mean field among them. [Solve] runs any of them on any
// [Model], and a new [Regularizer] makes a new method.
package solver

import (
	"context"
	"errors"
	"fmt"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/fault"
)

// Reason says why a solver stopped: "converged" or "iteration-limit".
type Reason string

// The reasons for stopping.
const (
	iterationLimit Reason = "iteration-limit" // it did Options.Iterations
	Converged      Reason = "converged"       // the gap fell to Options.Tolerance
)

// Result is what [Solve] found.
type Result struct {
	// Labels is the rounded solution, if it was wanted.
	Labels []field.Label
	// Probs is the last iterate, before rounding, if it was wanted.
	Probs *field.Field
	// Compact is the same over fewer labels, if it was wanted.
	Compact *Compact
	// Iterations is the number of steps that led to it.
	Iterations int
	Reason     Reason
	// Trace describes iterates 0 to Iterations, if Options.Trace is set.
	Trace []Iterate
	// Bounds holds the theory's guarantees, if Options.Bounds is set.
	Bounds *Bounds
}

// Solve minimises ½xᵀPx + uᵀx, where model gives P and unary gives u. A unary
// energy of +Inf forbids a label. The result does not depend on the number of
// threads, and a model may serve several calls at once.
func Solve(ctx context.Context, model Model, unary field.Source, options Options) (_ *Result, err error) {
	defer fault.Recover(&err)
	if err := checkProblem(model, unary); err != nil {
		return nil, err
	}
	if err := options.Validate(); err != nil {
		return nil, err
	}
	result, err := newResult(unary, options)
	if err != nil {
		return nil, err
	}
	if err := solvePruned(ctx, model, unary, options, result); err != nil {
		return nil, err
	}
	return result, nil
}

// solve runs the method, and hands each block of the solution to emit.
func solve(ctx context.Context, model Model, unary field.Source, options Options, result *Result, emit emitter) error {
	r, err := newRun(ctx, model, unary, options, emit)
	if err != nil {
		return err
	}
	defer r.close()
	return r.minimize(result)
}

func checkProblem(model Model, unary field.Source) error {
	if model == nil || unary == nil {
		return errors.New("a solver needs both a model and unary energies")
	}
	pixels, labels := model.Size()
	if pixels < 1 || labels < 1 || labels > field.MaxLabels {
		return fmt.Errorf("the model has %d pixels and %d labels; expected at least one pixel and 1 to 65536 labels", pixels, labels)
	}
	return check.Source("unary", unary, pixels, labels)
}
