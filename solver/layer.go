package solver

import (
	"context"
	"fmt"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/fault"
)

// leastOutput is the least probability that a layer gives, so that its
// logarithm is finite and its reciprocal can still be multiplied.
const leastOutput = 1e-30

// Layer is a solver seen as a differentiable function. It maps unary energies
// to log((1 − Mix)·x + Mix·x⁰), where x is the last iterate and x⁰ the first.
type Layer struct {
	// Options must name mf, efw, l2fw, pgd, pgm or admm, with a step rule that
	// is fixed in advance and no tolerance. Those about outputs are ignored.
	Options Options
	// Mix should be above 0 for solvers that project: their exact zeros pass no gradient.
	Mix float64
}

// differentiable lists the methods that a [Layer] can run.
func differentiable() []Method {
	return []Method{MeanField, EntropicFW, EuclideanFW, projectedGradient, proximalGradient, alternating}
}

// Validate reports why the layer cannot be differentiated, if it cannot.
func (l Layer) Validate() error {
	if err := l.Options.Validate(); err != nil {
		return err
	}
	o := l.Options.withDefaults()
	switch {
	case o.Method == FrankWolfe || o.Method == convexFW:
		return fmt.Errorf("%s cannot be trained: it jumps between vertices, so its gradient is 0 almost everywhere; use one of %v", o.Method, differentiable())
	case o.Regularizer != nil:
		return fmt.Errorf("a custom regularizer has no backward pass; use one of %v", differentiable())
	case !slices.Contains(differentiable(), o.Method):
		return fmt.Errorf("%s has no backward pass, so it cannot be trained; use one of %v", o.Method, differentiable())
	case !o.StepRule.scheduled():
		return fmt.Errorf("the step rule %s cannot be trained, as its steps depend on the input; use %s, %s or %s", o.StepRule, constantRule, harmonicRule, inverseSqrtRule)
	case o.Tolerance > 0 || o.Start != nil || o.Iterations < 1:
		return fmt.Errorf("a layer takes a fixed number of steps from softmax(−u); expected 1 or more iterations, no tolerance and no start")
	case o.Method == proximalGradient && slices.Contains(o.Steps, 0):
		return fmt.Errorf("steps is %v; pgm cannot be trained through a step of 0", o.Steps)
	case !(l.Mix >= 0 && l.Mix <= 1):
		return fmt.Errorf("mix is %g; expected a share from 0 to 1", l.Mix)
	}
	return nil
}

// Numbers returns the λ and the step of each iteration that the layer uses,
// whether they were given or follow from defaults and the step rule.
func (l Layer) Numbers() (lambda float64, steps []float64) {
	o := l.Options.withDefaults()
	for k := range o.Iterations {
		steps = append(steps, o.stepAt(k))
	}
	return o.Lambda, steps
}

// Forward fills out with the layer's log-probabilities.
func (l Layer) Forward(ctx context.Context, model Model, unary field.Source, out *field.Field) (err error) {
	defer fault.Recover(&err)
	o, err := l.prepare(model, unary, out)
	if err != nil {
		return err
	}
	return solve(ctx, model, unary, o, &Result{}, l.emitter(unary, out))
}

// Record is Forward, and keeps what [Tape.Backward] needs: one field per product
// with P, or two where the vector multiplied is not the last subproblem's answer.
func (l Layer) Record(ctx context.Context, model Model, unary field.Source, out *field.Field) (tape *Tape, err error) {
	defer fault.Recover(&err)
	o, err := l.prepare(model, unary, out)
	if err != nil {
		return nil, err
	}
	t := newTape(model, o, l.Mix)
	o.record = func(product, block int, p []float32) { copy(t.answers[product].at(block), p) }
	write := l.emitter(unary, out)
	err = solve(ctx, recorder{model, t}, unary, o, &Result{}, func(block int, x []float32, _ []field.Label) {
		t.keepIterate(len(t.answers), block, x)
		write(block, x, nil)
	})
	if err != nil {
		t.Release()
		return nil, err
	}
	return t, nil
}

func (l Layer) prepare(model Model, unary field.Source, out *field.Field) (Options, error) {
	if err := checkProblem(model, unary); err != nil {
		return Options{}, err
	}
	pixels, labels := model.Size()
	if err := check.Source("the output", out, pixels, labels); err != nil {
		return Options{}, err
	}
	o := l.Options.withDefaults()
	o.Trace, o.Bounds, o.Rounding = false, false, Nearest
	return o, l.Validate()
}

func (l Layer) emitter(unary field.Source, out *field.Field) emitter {
	_, labels := unary.Size()
	return func(block int, x []float32, _ []field.Label) {
		scratch := newBlocks(field.BlockSize, labels)
		defer scratch.release()
		y := scratch.data
		if l.Mix > 0 {
			unary.ReadBlock(y, block)
			vec.Softmax(y, y, -1)
			vec.Axpby(y, float32(1-l.Mix), x, float32(l.Mix), y)
			x = y
		}
		vec.Clamp(y, x, leastOutput, 1/leastOutput)
		vec.Log(y, y)
		out.WriteBlock(y, block)
	}
}
