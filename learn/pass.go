package learn

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/solver"
)

// LayerOf returns the differentiable form of some settings, or an error if they
// have none. If mix is unset and the solver projects, it is ½.
func LayerOf(p crfine.Params) (solver.Layer, error) {
	options, err := p.SolverOptions()
	if err != nil {
		return solver.Layer{}, err
	}
	layer := solver.Layer{Options: options}
	switch {
	case p.Mix != nil:
		layer.Mix = *p.Mix
	case p.Decide != "argmax", options.Method != solver.MeanField && options.Method != solver.EntropicFW:
		layer.Mix = 0.5
	}
	return layer, layer.Validate()
}

// tapeBytes bounds what a forward and a backward pass keep, beyond the problem itself.
func tapeBytes(p crfine.Params, pixels, labels int) crfine.Bytes {
	return crfine.Bytes(4*(3*p.Fixed().Iterations+8)*labels) * crfine.Bytes(pixels)
}

// Pass is a problem that has been run forward, and can be run backward.
type Pass struct {
	// FixedSteps leaves the gradient by "steps" at 0, which saves time.
	FixedSteps bool

	problem *crfine.Problem
	tape    *solver.Tape
}

// Forward fills out with a problem's log-probabilities. The pass no longer
// reads the problem's scores, but the problem must stay open until Release.
func Forward(ctx context.Context, problem *crfine.Problem, out *field.Field) (*Pass, error) {
	layer, err := LayerOf(problem.Params)
	if err != nil {
		return nil, err
	}
	tape, err := layer.Record(ctx, problem.Model, problem.Unary, out)
	if err != nil {
		return nil, err
	}
	return &Pass{problem: problem, tape: tape}, nil
}

// Release recycles the memory of the pass.
func (p *Pass) Release() { p.tape.Release() }

// Gradient holds the derivatives of a loss by settings, under their names. A
// matrix is given row by row.
type Gradient map[string][]float64

// Add adds another image's gradient.
func (g Gradient) Add(other Gradient) {
	for name, values := range other {
		if g[name] == nil {
			g[name] = make([]float64, len(values))
		}
		floats.Add(g[name], values)
	}
}

// Backward takes the gradient by the log-probabilities to those by "lambda",
// "steps" and "mix". With kernels, it adds each one's weight, and its
// compatibility if that is set. It fills logits, unless that is nil, with the
// gradient by the logits on the image's grid. What is measured from the
// scores counts as constant: the label weights, and all that weighs the scores.
func (p *Pass) Backward(ctx context.Context, upstream field.Source, logits *field.Field, kernels bool) (Gradient, error) {
	params, pairwise := p.problem.Params, p.problem.Model.NewGradient()
	to := solver.Targets{Logits: logits, FixedSteps: p.FixedSteps}
	if kernels {
		to.Pairwise = pairwise
	}
	numbers, err := p.tape.Backward(ctx, upstream, to)
	if err != nil {
		return nil, err
	}
	if slope := p.problem.Gain / params.Temperature; logits != nil && slope != 1 {
		vec.Scale(logits.Data, float32(slope), logits.Data)
	}
	g := Gradient{"lambda": {numbers.Lambda}, "steps": numbers.Steps, "mix": {numbers.Mix}}
	for term, k := range params.Kernels() {
		if kernels {
			g.addKernel(k, pairwise.Of(term), p.problem.LabelWeights)
		}
	}
	return g, nil
}

// addKernel goes from the derivatives by a term's costs to those by their
// factors: the weight, the compatibility and the label weights, if any.
func (g Gradient) addKernel(k crfine.Kernel, byCosts, labelWeights []float64) {
	if labels := len(labelWeights); labels > 0 {
		for i := range byCosts {
			row, column := i/labels, i%labels
			if len(byCosts) == labels {
				row = column
			}
			byCosts[i] *= math.Sqrt(labelWeights[row] * labelWeights[column])
		}
	}
	switch {
	case *k.Compatibility != nil:
		g[k.Name+"_weight"] = []float64{floats.Dot(byCosts, slices.Concat(*k.Compatibility...))}
		floats.Scale(*k.Weight, byCosts)
		g[k.Name+"_compatibility"] = byCosts
	case labelWeights != nil:
		g[k.Name+"_weight"] = []float64{-floats.Sum(byCosts)}
	default:
		g[k.Name+"_weight"] = byCosts
	}
}
