package solver

import "github.com/crfine/crfine/internal/engine/vec"

// The derivatives by λ and by step sizes need the argument z of a softmax or a
// projection, which the tape does not hold. But z's adjoint sums to 0 over a
// pixel's labels, and is 0 off the support. So log p, or p, can stand for z: on
// the support they differ from it by a constant.

func (b *backward) newReversal() reversal {
	switch b.options.Method {
	case proximalGradient:
		r := &reversePGM{backward: b, x: b.newBlocks(), y: b.newBlocks()}
		for m := newMomentum(); len(r.betas) < len(b.answers); m = m.next() {
			r.betas = append(r.betas, m.beta())
		}
		r.betas[len(r.betas)-1] = 0 // the result is x, not y
		return r
	case alternating:
		return &reverseADMM{b, b.newBlocks(), b.newBlocks()}
	}
	r := &reverseFrankWolfe{backward: b}
	if !b.options.unitSteps() || b.options.Method == projectedGradient {
		r.x = b.newBlocks()
	}
	return r
}

// gather adds a block of a reversal's state to an adjoint, and returns the block.
func (b *backward) gather(adjoint []float32, state *blocks, block int) []float32 {
	held := state.at(block)
	if b.last() {
		clear(held)
	}
	vec.Add(adjoint, adjoint, held)
	return held
}

// alongStep returns ⟨adjoint, answer − iterate⟩.
func (b *backward) alongStep(at place, adjoint []float32) float64 {
	if b.to.FixedSteps {
		return 0
	}
	vec.Sub(at.a, at.answer, at.iterate)
	return float64(vec.Dot(adjoint, at.a))
}

// reverseFrankWolfe undoes x ← x + α(p − x). p is the softmax or projection of
// −(Px + u)/λ, or for pgd the projection of x − (Px + u).
type reverseFrankWolfe struct {
	*backward
	// x is the adjoint that x has apart from its product. It is nil if that is 0.
	x *blocks
}

func (r *reverseFrankWolfe) undo(at place, adjoint []float32) {
	step, lambda := float32(r.options.stepAt(r.product)), float32(r.options.Lambda)
	var x []float32
	if r.x != nil {
		x = r.gather(adjoint, r.x, at.block)
		vec.Scale(x, 1-step, adjoint)
	}
	r.stepSums[r.product][at.block] = r.alongStep(at, adjoint)
	switch r.options.Method {
	case MeanField:
		undoNormalizing(adjoint, -step, adjoint, at.answer, at.a)
	case EntropicFW:
		undoNormalizing(adjoint, -step/lambda, adjoint, at.answer, at.a)
		vec.Log(at.a, at.answer)
		r.lambdaSum[at.block] += float64(vec.Dot(adjoint, at.a))
	case EuclideanFW:
		undoProjection(adjoint, -step/lambda, adjoint, at)
		r.lambdaSum[at.block] += float64(vec.Dot(adjoint, at.answer))
	default:
		undoProjection(adjoint, -step, adjoint, at)
		vec.Sub(x, x, adjoint)
	}
}

func (r *reverseFrankWolfe) finish(block int, adjoint []float32) {
	if r.x != nil {
		r.gather(adjoint, r.x, block)
	}
}

// reversePGM undoes x⁺ = Π(y − α(Py + u)) and y⁺ = x⁺ + β(x⁺ − x).
type reversePGM struct {
	*backward
	x, y  *blocks
	betas []float32
}

func (r *reversePGM) undo(at place, adjoint []float32) {
	step, beta := r.options.stepAt(r.product), r.betas[r.product]
	y := r.gather(adjoint, r.y, at.block)
	vec.Scale(y, 1+beta, adjoint)
	vec.Scale(r.gather(y, r.x, at.block), -beta, adjoint)
	undoProjection(y, 1, y, at)
	r.stepSums[r.product][at.block] = r.alongStep(at, y) / step
	vec.Scale(adjoint, float32(-step), y)
}

func (r *reversePGM) finish(block int, adjoint []float32) {
	r.gather(adjoint, r.x, block)
	r.gather(adjoint, r.y, block)
}

// reverseADMM undoes one half of an iteration, p = Π(latest − α(½(P·latest + u) ± y)),
// and with the second half y ← y + (latest − p)/α.
type reverseADMM struct {
	*backward
	latest, y *blocks
}

func (r *reverseADMM) undo(at place, adjoint []float32) {
	iteration, second := r.product/2, r.product%2 == 1
	step := float32(r.options.stepAt(iteration))
	byStep := &r.stepSums[iteration][at.block]
	latest, y := r.gather(adjoint, r.latest, at.block), r.y.at(at.block)
	if r.last() {
		clear(y)
	}
	if second {
		*byStep += r.alongStep(at, y) / float64(step*step)
		vec.Axpy(adjoint, -1/step, y)
	}
	undoProjection(adjoint, 1, adjoint, at)
	*byStep += r.alongStep(at, adjoint) / float64(step)
	if second {
		vec.Axpby(latest, 1, adjoint, 1/step, y)
		vec.Axpy(y, step, adjoint)
	} else {
		copy(latest, adjoint)
		vec.Axpy(y, -step, adjoint)
	}
	vec.Scale(adjoint, -step/2, adjoint)
}

func (r *reverseADMM) finish(block int, adjoint []float32) { r.gather(adjoint, r.latest, block) }
