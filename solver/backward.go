package solver

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/fault"
)

// PairwiseGradient gathers the gradient of a model's own parameters. A
// *dense.Gradient is one.
type PairwiseGradient interface {
	// Transposed returns an operator for Pᵀ. As it works out a block of Pᵀg, it
	// adds that block's share of scale·∂⟨g, Px⟩, with the x that it is then given.
	Transposed(threads int, scale float64, x func(block int) []float32) field.Operator
}

// Targets says where [Tape.Backward] puts the large gradients. Either may be
// nil, which saves its cost.
type Targets struct {
	// Logits is overwritten with the gradient by −u.
	Logits *field.Field
	// Pairwise, which must come from the recorded model, is added to.
	Pairwise PairwiseGradient
	// FixedSteps leaves Gradient.Steps at 0, which saves reading half of the tape.
	FixedSteps bool
}

// Gradient holds the derivatives of a loss by a [Layer]'s numbers.
type Gradient struct {
	// Lambda is 0 but for efw and l2fw.
	Lambda float64
	// Steps has one entry for each iteration.
	Steps []float64
	Mix   float64
}

// Backward takes the gradient of a loss by the layer's output back through the
// solver, at one product with Pᵀ for each one with P. It may be called again.
// If upstream is not finite, neither are the gradients.
func (t *Tape) Backward(ctx context.Context, upstream field.Source, to Targets) (gradient *Gradient, err error) {
	defer fault.Recover(&err)
	if t.answers == nil {
		return nil, errors.New("the tape has been released; record the forward pass again")
	}
	if err := check.Source("the upstream gradient", upstream, t.pixels, t.labels); err != nil {
		return nil, err
	}
	if to.Logits != nil {
		if err := check.Source("the logits' gradient", to.Logits, t.pixels, t.labels); err != nil {
			return nil, err
		}
	}
	peak, err := greatestMagnitude(ctx, upstream, t.options.Threads)
	if err != nil {
		return nil, err
	}
	b := newBackward(t, to, max(peak, leastOutput))
	defer b.close()
	return b.run(ctx, upstream)
}

// backward is the state of one call to Backward. Adjoints, the gradients by
// intermediate values, are held divided by scale: the size of the upstream
// gradient then cannot make them overflow, nor leave them denormal and slow.
type backward struct {
	*Tape
	to       Targets
	scale    float32
	operator field.Operator
	// product is the one whose subproblem is being undone.
	product int
	// unary sums the adjoints of every Px + u. It is nil if it is not wanted.
	unary   *blocks
	scratch *blocks
	storage []*blocks

	lambdaSum, mixSum total
	stepSums          []total
}

// place is one block's share of a backward sweep.
type place struct {
	block int
	// answer and iterate are the tape's, for the present product.
	answer, iterate []float32
	a, b            []float32 // scratch
}

// reversal is a solver run backwards, written as what it does to one block.
type reversal interface {
	// undo is given the adjoint that the next iterate has from outside the
	// solver's own state: from its product with P, or from the loss. It
	// overwrites it with the adjoint of Px + u.
	undo(at place, adjoint []float32)
	// finish adds what the solver's state holds of the first iterate's adjoint.
	finish(block int, adjoint []float32)
}

func newBackward(t *Tape, to Targets, scale float32) *backward {
	count := vec.Blocks(t.pixels)
	b := &backward{Tape: t, to: to, scale: scale, lambdaSum: make(total, count), mixSum: make(total, count)}
	for range t.options.Iterations {
		b.stepSums = append(b.stepSums, make(total, count))
	}
	if to.Pairwise == nil {
		b.operator = t.model.Operator(field.OperatorOptions{Threads: t.options.Threads, Transpose: true})
	} else {
		multiplied := func(block int) []float32 { return t.iterates[b.product+1].at(block) }
		b.operator = to.Pairwise.Transposed(t.options.Threads, float64(scale), multiplied)
	}
	b.scratch = newBlocks(3*b.operator.Workers()*field.BlockSize, t.labels)
	if to.Logits != nil {
		b.unary = b.newBlocks()
	}
	return b
}

func (b *backward) newBlocks() *blocks {
	b.storage = append(b.storage, newBlocks(b.pixels, b.labels))
	return b.storage[len(b.storage)-1]
}

func (b *backward) close() {
	b.operator.Close()
	b.scratch.release()
	for _, stored := range b.storage {
		stored.release()
	}
}

// last reports whether the present product is the forward pass's last, when a
// reversal's state is still unwritten.
func (b *backward) last() bool { return b.product == len(b.answers)-1 }

func (b *backward) run(ctx context.Context, upstream field.Source) (*Gradient, error) {
	solver := b.newReversal()
	for b.product = len(b.answers) - 1; b.product >= -1; b.product-- {
		err := b.operator.Sweep(ctx, func(worker, block int, adjoint []float32) []float32 {
			at := place{block: block, a: b.scratch.at(3 * worker), b: b.scratch.at(3*worker + 1)}
			if b.product < 0 {
				b.undoStart(solver, at, adjoint)
				return nil
			}
			if b.last() {
				adjoint = b.scratch.at(3*worker + 2)
				upstream.ReadBlock(adjoint, block)
				b.undoOutput(at, adjoint)
			}
			at.answer, at.iterate = b.answers[b.product].at(block), b.iterates[b.product].at(block)
			solver.undo(at, adjoint)
			if b.unary != nil {
				vec.Add(b.unary.at(block), b.unary.at(block), adjoint)
			}
			return adjoint
		})
		if err != nil {
			return nil, err
		}
	}
	scale := float64(b.scale)
	g := &Gradient{Lambda: scale * b.lambdaSum.sum(), Mix: scale * b.mixSum.sum()}
	for _, step := range b.stepSums {
		g.Steps = append(g.Steps, scale*step.sum())
	}
	return g, nil
}

// undoOutput turns the gradient by log((1 − mix)·x + mix·x⁰) into x's adjoint.
func (b *backward) undoOutput(at place, adjoint []float32) {
	first, last, mix := b.iterates[0].at(at.block), b.iterates[len(b.answers)].at(at.block), float32(b.mix)
	y, unclamped := at.a, at.b
	vec.Axpby(y, 1-mix, last, mix, first)
	vec.Affine(unclamped, 1, y, -leastOutput)
	indicatePositive(unclamped, unclamped)
	vec.Scale(adjoint, 1/b.scale, adjoint)
	vec.Mul(adjoint, adjoint, unclamped)
	vec.Clamp(y, y, leastOutput, 1/leastOutput)
	vec.Div(adjoint, adjoint, y)

	vec.Sub(y, first, last)
	b.mixSum[at.block] = float64(vec.Dot(adjoint, y))
	if b.unary != nil {
		undoNormalizing(b.unary.at(at.block), -mix, adjoint, first, at.a)
	}
	vec.Scale(adjoint, 1-mix, adjoint)
}

// undoStart goes back through x⁰ = softmax(−u).
func (b *backward) undoStart(solver reversal, at place, adjoint []float32) {
	if b.unary == nil {
		return
	}
	solver.finish(at.block, adjoint)
	undoNormalizing(adjoint, -1, adjoint, b.iterates[0].at(at.block), at.a)
	vec.Axpby(adjoint, -b.scale, adjoint, -b.scale, b.unary.at(at.block))
	b.to.Logits.WriteBlock(adjoint, at.block)
}

// undoProjection sets dst to scale times the adjoint of the point that was projected.
func undoProjection(dst []float32, scale float32, adjoint []float32, at place) {
	indicatePositive(at.b, at.answer)
	undoNormalizing(dst, scale, adjoint, at.b, at.a)
}

func indicatePositive(dst, x []float32) {
	vec.Scale(dst, math.MaxFloat32, x)
	vec.Clamp(dst, dst, 0, 1)
}

// undoNormalizing sets dst to scale·weights·(x − the weighted mean of x over the labels).
// That is the Jacobian of a softmax if the weights are its result, and of a
// projection on the simplex if they indicate its support.
func undoNormalizing(dst []float32, scale float32, x, weights, scratch []float32) {
	var mean, mass [field.BlockSize]float32
	vec.Mul(scratch, x, weights)
	vec.SumRows(mean[:], scratch)
	vec.SumRows(mass[:], weights)
	vec.Clamp(mass[:], mass[:], 0.5, math.MaxFloat32) // padding has none
	vec.Div(mean[:], mean[:], mass[:])
	for k := range len(dst) / field.BlockSize {
		vec.Sub(vec.Row(dst, k), vec.Row(x, k), mean[:])
	}
	vec.Mul(dst, dst, weights)
	// Rounding away what is below 2⁻⁵³ keeps denormals out of the lattice.
	const coarse = 0x1p-30
	vec.Affine(dst, scale, dst, coarse)
	vec.Affine(dst, 1, dst, -coarse)
}

// greatestMagnitude is NaN or infinite if any value is.
func greatestMagnitude(ctx context.Context, source field.Source, threads int) (float32, error) {
	pixels, _ := source.Size()
	peaks := make([]float32, vec.Blocks(pixels))
	err := blockwise.Read(ctx, threads, source, func(_, block int, x []float32) {
		peaks[block] = max(vec.Max(x), -vec.Min(x))
		vec.Scale(x, 0, x)
		peaks[block] += vec.Sum(x)
	})
	return slices.Max(peaks), err
}
