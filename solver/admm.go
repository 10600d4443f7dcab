package solver

import "github.com/crfine/crfine/internal/engine/vec"

func init() {
	methods[alternating] = definition{algorithm: func(r *run) algorithm {
		return &admm{run: r, latest: r.newBlocks(), y: r.newBlocks()}
	}}
}

// admm gives each factor of xᵀPx a copy of its own, and drives them together:
//
//	x = Π(z − (½∇E(z) + y)/ρ),  z = Π(x − (½∇E(x) − y)/ρ),  y ← y + ρ(x − z)
//
// The step is 1/ρ, and the iterate is z.
type admm struct {
	*run
	// latest is whichever of x and z was made last; the other is not needed.
	latest, y *blocks
}

func (a *admm) start(w *worker, x []float32) {
	copy(a.latest.at(w.block), x)
	clear(a.y.at(w.block))
}

// half projects latest − (½c + sign·y)/ρ on the simplex, in place of c.
func (a *admm) half(w *worker, product int, c []float32, sign float32) []float32 {
	step := float32(a.stepAt(a.iteration))
	vec.Axpby(c, step/2, c, sign*step, a.y.at(w.block))
	vec.Sub(c, c, a.latest.at(w.block))
	return a.minimizeWith(euclidean{1}, w, product, c)
}

func (a *admm) update(w *worker, product []float32) []float32 {
	c := a.gradient(w, product)
	a.monitor.observeUnregularized(w, a.latest.at(w.block), c)
	x := a.half(w, 2*a.iteration, c, 1)
	copy(a.latest.at(w.block), x)
	return x
}

func (a *admm) complete() (float64, error) {
	step := a.stepAt(a.iteration)
	return step, a.sweep(func(w *worker, product []float32) []float32 {
		z := a.half(w, 2*a.iteration+1, a.gradient(w, product), -1)
		x, y := a.latest.at(w.block), a.y.at(w.block)
		vec.Sub(x, x, z)
		vec.Axpy(y, float32(1/step), x)
		copy(x, z)
		return a.deliver(w, z)
	})
}
