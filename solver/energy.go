package solver

import (
	"context"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/fault"
)

// Energy returns the discrete energy of a labelling, at the cost of one product.
func Energy(ctx context.Context, model Model, unary field.Source, labels []field.Label, threads int) (energy float64, err error) {
	defer fault.Recover(&err)
	if err := checkProblem(model, unary); err != nil {
		return 0, err
	}
	if err := check.Labelling(labels, model, "pixel"); err != nil {
		return 0, err
	}
	r, err := newRun(ctx, model, unary, Options{Threads: threads}, nil)
	if err != nil {
		return 0, err
	}
	defer r.close()
	r.infinite.Store(true)
	return r.vertexEnergy(r.operator, func(w *worker, x []float32) { oneHot(w, x, labels) })
}

// oneHot sets x to a block of a labelling's indicators.
func oneHot(w *worker, x []float32, labels []field.Label) {
	clear(x)
	for j, label := range labels[w.block*field.BlockSize:][:w.pixels] {
		x[int(label)*field.BlockSize+j] = 1
	}
}

// energyOf returns a block's share of E(x) = ½⟨x, ∇E(x) + u⟩.
func (r *run) energyOf(w *worker, x, gradient []float32) float64 {
	return (float64(vec.Dot(x, gradient)) + float64(vec.Dot(x, r.unaryOf(w)))) / 2
}

// vertexEnergy returns E of the labelling whose indicator blocks fill writes.
func (r *run) vertexEnergy(op field.Operator, fill func(w *worker, x []float32)) (float64, error) {
	indicator := func(w *worker) []float32 {
		fill(w, w.a)
		vec.ClearPadding(w.a, w.pixels)
		return w.a
	}
	energy := r.newTotal()
	err := r.multiply(op, indicator, func(w *worker, product []float32) {
		energy[w.block] = r.energyOf(w, indicator(w), r.gradient(w, product))
	})
	return energy.sum(), err
}
