package solver

import (
	"cmp"
	"fmt"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
)

// maxIterations is the most iterations that a solver accepts.
const maxIterations = 1_000_000

const (
	minLambda, maxLambda = 1e-6, 1e6
	minStep, maxStep     = 1e-9, 1e6
)

// Options configures [Solve]. A method ignores the numbers it has no use for.
type Options struct {
	// Method defaults to MeanField.
	Method Method
	// Iterations is the most steps to take. With 0, the start is the result.
	Iterations int
	// Lambda weighs the regularizer. The default is 0.7 for efw and 1 for l2fw,
	// lpfw and befw. In mf and cccp the weight is always 1.
	Lambda float64
	// Exponent is lpfw's q, from 1.01 to 4. The default is 1.5.
	Exponent float64
	// Regularizer, if set, selects Frank-Wolfe with it. Leave Method empty.
	Regularizer Regularizer

	// StepRule defaults to "constant", or to "line-search" for convex-fw.
	StepRule StepRule
	// Step is the α of the step rule; for admm it is 1/ρ. The default is 1.
	Step float64
	// Steps gives each iteration its own α, in place of StepRule and Step. The
	// last one is repeated if there are more iterations.
	Steps []float64
	// Curvature is an upper bound on the eigenvalues of P, for cccp, adaptive steps
	// and Bounds. By default it is 0 for a concave model, and is otherwise
	// estimated with up to 30 products.
	Curvature float64
	// Tolerance, if positive, stops the solver at the first iterate whose gap
	// per pixel is no greater.
	Tolerance float64

	// Start is the first iterate, whose pixels need not sum to 1. The default
	// is softmax(−u). It may be the same field as Probs.
	Start field.Source
	// Rounding defaults to Nearest.
	Rounding Rounding

	// Labels and Probs are buffers for the outputs, and Compact asks for Result.Compact.
	// With none of them, both labels and probabilities are allocated. Labels alone cost least.
	Labels  []field.Label
	Probs   *field.Field
	Compact bool
	// Trace asks for Result.Trace, at one more product per iteration.
	Trace bool
	// Bounds asks for Result.Bounds, at up to 60 more products.
	Bounds bool
	// Progress, if set, is called as each iteration ends, from 1 up, and with 0
	// once the first iterate is ready.
	Progress func(iteration int)

	// KeepLabels turns off the dropping of labels that cannot matter, and the
	// passing over of pixels that have settled.
	KeepLabels bool
	// Threads limits the cores used. The default, 0, is all of them.
	Threads int

	// record is shown the answer to each subproblem, before the step is taken.
	// product counts the products with P from 0.
	record func(product, block int, p []float32)
	// lumped says that the last label stands for all the faint ones.
	lumped bool
}

// Validate reports the first option that is out of range. Solve calls it.
func (o Options) Validate() error {
	if o.Regularizer != nil && o.Method != "" {
		return fmt.Errorf("both the solver %q and a regularizer are given; a regularizer defines the solver, so give one only", o.Method)
	}
	filled := o.withDefaults()
	if err := cmp.Or(
		check.Name("solver", filled.Method, Methods()),
		check.Name("step rule", cmp.Or(o.StepRule, constantRule), stepRules),
		check.Name("rounding", filled.Rounding, []Rounding{Nearest, descent}),
	); err != nil {
		return err
	}
	if o.Iterations < 0 || o.Iterations > maxIterations {
		return fmt.Errorf("iterations is %d; expected 0 to %d", o.Iterations, maxIterations)
	}
	for _, n := range []struct {
		name             string
		value, low, high float64
	}{
		{"lambda", o.Lambda, minLambda, maxLambda},
		{"exponent", o.Exponent, minExponent, maxExponent},
		{"step", o.Step, minStep, maxStep},
		{"curvature", o.Curvature, 0, 1e12},
		{"tolerance", o.Tolerance, 0, 1e12},
	} {
		if err := checkRange(n.name, n.value, n.low, n.high); n.value != 0 && err != nil {
			return fmt.Errorf("%w, or 0 for the default", err)
		}
	}
	if entropy, ok := o.Regularizer.(Entropy); ok {
		if err := checkRange("the regularizer's lambda", entropy.Lambda, minLambda, maxLambda); err != nil {
			return err
		}
	}
	return filled.checkSteps()
}

func checkRange(name string, value, low, high float64) error {
	if value >= low && value <= high {
		return nil
	}
	return fmt.Errorf("%s is %g; expected %g to %g", name, value, low, high)
}

func (o Options) checkSteps() error {
	frankWolfe, least, most := methods[o.Method].split != nil, 0.0, maxStep
	if frankWolfe {
		most = 1.01 // a little room, so that a step of 1 can be differentiated numerically
	} else if o.Method == alternating {
		least = minStep
	}
	for i, step := range o.Steps {
		if err := checkRange(fmt.Sprintf("steps[%d]", i), step, least, most); err != nil {
			return fmt.Errorf("%w for %s", err, o.Method)
		}
	}
	if !frankWolfe && !o.StepRule.scheduled() {
		return fmt.Errorf("%s has no step rule %q; use %s, %s or %s", o.Method, o.StepRule, constantRule, harmonicRule, inverseSqrtRule)
	}
	if frankWolfe && o.StepRule.scheduled() && o.Step > 1 {
		return fmt.Errorf("step is %g, which would take %s outside the probabilities; expected at most 1", o.Step, o.Method)
	}
	return nil
}

func (o Options) withDefaults() Options {
	o.Method = cmp.Or(o.Method, MeanField)
	o.Lambda = cmp.Or(o.Lambda, methods[o.Method].lambda, 1)
	o.Exponent = cmp.Or(o.Exponent, 1.5)
	o.StepRule = cmp.Or(o.StepRule, methods[o.Method].stepRule, constantRule)
	o.Step = cmp.Or(o.Step, 1)
	o.Rounding = cmp.Or(o.Rounding, Nearest)
	if len(o.Steps) > 0 {
		o.StepRule, o.Step = constantRule, 1
	}
	return o
}
