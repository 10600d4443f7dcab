package solver

import (
	"math"

	"github.com/crfine/crfine/internal/engine/vec"
)

// split divides the objective F into a smooth f = E + h and a convex g.
type split struct {
	g Regularizer
	h quadratic // nil for 0
	// spread returns max − min of g + h over the simplices, if h is set.
	spread func() float64
}

// quadratic is a term of f with a diagonal Hessian.
type quadratic interface {
	// addGradient adds ∇h(x) to c.
	addGradient(w *worker, c, x []float32)
	value(w *worker, x []float32) float64
	// curvature returns dᵀ(∇²h)d.
	curvature(w *worker, d []float32) float64
	// top returns the largest entry of ∇²h.
	top() float64
}

// frankWolfe repeats p = argmin ⟨∇f(x), p⟩ + g(p) and x ← x + α(p − x).
//
// With scheduled steps an iteration is one sweep. Otherwise α depends on sums
// over all pixels, and the step waits until they are known.
type frankWolfe struct {
	*run
	// x is nil if nothing needs it: every step is 1, so p replaces it.
	x *blocks
	// d is p − x, and is nil with scheduled steps.
	d *blocks
	// gap and length2 are S(x) and ‖d‖².
	gap, length2 total
	// smoothness is L, for adaptive steps.
	smoothness float64
	// search is nil unless the step rule is line search.
	search *search
}

func newFrankWolfe(r *run, s split) (algorithm, error) {
	r.split = s
	f := &frankWolfe{run: r}
	if r.StepRule == adaptiveRule || (r.StepRule == LineSearch && isConcave(r.model)) {
		var err error
		if f.smoothness, err = r.smoothness(); err != nil {
			return nil, err
		}
		if f.smoothness == 0 { // f is concave, so no step beats the whole one
			r.StepRule, r.Step = constantRule, 1
		}
	}
	if !r.unitSteps() || s.h != nil || r.monitor != nil {
		f.x = r.newBlocks()
	}
	if !r.StepRule.scheduled() {
		f.d, f.gap, f.length2 = r.newBlocks(), r.newTotal(), r.newTotal()
	}
	if r.StepRule == LineSearch {
		f.search = &search{px: r.newBlocks(), pp: r.newBlocks(), curvature: r.newTotal()}
	}
	return f, nil
}

func (f *frankWolfe) start(w *worker, x []float32) {
	if f.x != nil {
		copy(f.x.at(w.block), x)
	}
}

func (f *frankWolfe) update(w *worker, product []float32) []float32 {
	if f.x == nil {
		return f.deliver(w, f.minimizeWith(f.split.g, w, f.iteration, f.gradient(w, product)))
	}
	x, c := f.x.at(w.block), w.a
	if f.search == nil {
		c = f.gradient(w, product)
	} else {
		vec.Add(c, f.catchUp(w, product), f.unaryOf(w))
	}
	f.monitor.observe(w, x, c)
	if f.split.h != nil {
		f.split.h.addGradient(w, c, x)
	}
	if f.d == nil && f.monitor == nil {
		return f.advance(w, x, f.minimizeWith(f.split.g, w, f.iteration, c))
	}
	copy(w.b, c)
	p := f.minimizeWith(f.split.g, w, f.iteration, w.b)
	if f.d == nil {
		vec.Sub(w.spare, p, x)
		f.monitor.observeGap(w, f.gapOf(w, c, x, p, w.spare))
		return f.advance(w, x, p)
	}
	d := f.d.at(w.block)
	vec.Sub(d, p, x)
	f.gap[w.block], f.length2[w.block] = f.gapOf(w, c, x, p, d), float64(vec.Dot(d, d))
	f.monitor.observeGap(w, f.gap[w.block])
	if f.search == nil {
		return nil
	}
	f.beginCurvature(w, d)
	return p
}

// gapOf returns the block's share of S(x) = ⟨∇f(x), x − p⟩ + g(x) − g(p).
func (f *frankWolfe) gapOf(w *worker, c, x, p, d []float32) float64 {
	return f.split.g.Value(x, w.pixels) - f.split.g.Value(p, w.pixels) - float64(vec.Dot(c, d))
}

// advance takes a scheduled step.
func (f *frankWolfe) advance(w *worker, x, p []float32) []float32 {
	step := float32(f.stepAt(f.iteration))
	vec.Axpby(x, 1-step, x, step, p)
	return f.deliver(w, x)
}

func (f *frankWolfe) complete() (float64, error) {
	if f.d == nil {
		return f.stepAt(f.iteration), nil
	}
	gap, length2 := f.gap.sum(), f.length2.sum()
	if f.StepRule == LineSearch {
		return f.lineSearch(gap, length2)
	}
	step := min(1, f.Step/math.Sqrt(length2))
	if f.StepRule == adaptiveRule {
		step = adaptiveStep(gap, f.smoothness*length2, f.split.g.Convexity()*length2)
	}
	return step, f.sweep(func(w *worker, _ []float32) []float32 { return f.deliver(w, f.move(w, float32(step))) })
}

// move adds step·d to a block of x.
func (f *frankWolfe) move(w *worker, step float32) []float32 {
	x := f.x.at(w.block)
	vec.Axpy(x, step, f.d.at(w.block))
	return x
}
