package solver

import (
	"math"

	"github.com/crfine/crfine/internal/engine/vec"
)

// search is what line search keeps so that it needs only one product, Pp, in
// each iteration.
type search struct {
	px, pp *blocks
	// curvature is dᵀ(∇²f)d.
	curvature total
	// pending is the α of the step that x and px have yet to take.
	pending float32
}

// catchUp takes the step that line search chose last, and returns Px. Only the
// first iteration is given a product.
func (f *frankWolfe) catchUp(w *worker, product []float32) []float32 {
	px, step := f.search.px.at(w.block), f.search.pending
	if product != nil {
		copy(px, product)
	} else {
		f.move(w, step)
		vec.Axpby(px, 1-step, px, step, f.search.pp.at(w.block))
	}
	return px
}

// beginCurvature adds up all of it but ⟨d, Pp⟩, while the block is in cache.
func (f *frankWolfe) beginCurvature(w *worker, d []float32) {
	curvature := -float64(vec.Dot(d, f.search.px.at(w.block)))
	if f.split.h != nil {
		curvature += f.split.h.curvature(w, d)
	}
	f.search.curvature[w.block] = curvature
}

// lineSearch receives Pp, and returns the α for which F(x + αd) is least.
func (f *frankWolfe) lineSearch(gap, length2 float64) (float64, error) {
	err := f.sweep(func(w *worker, product []float32) []float32 {
		copy(f.search.pp.at(w.block), product)
		f.search.curvature[w.block] += float64(vec.Dot(f.d.at(w.block), product))
		return nil
	})
	if err != nil {
		return 0, err
	}
	// With f's true curvature along d, the adaptive step is exact unless g
	// curves more than its convexity says.
	curvature := f.search.curvature.sum()
	step := adaptiveStep(gap, curvature, f.split.g.Convexity()*length2)
	if curvature > 0 && !isQuadratic(f.split.g) {
		if step, err = f.searchNumerically(gap, curvature, step); err != nil {
			return 0, err
		}
	}
	f.search.pending = float32(step)
	if f.last() {
		err = f.each(func(w *worker) { f.deliver(w, f.move(w, f.search.pending)) })
	}
	return step, err
}

func isQuadratic(g Regularizer) bool {
	switch g.(type) {
	case unregularized, euclidean:
		return true
	}
	return false
}

func (f *frankWolfe) searchNumerically(gap, curvature, guess float64) (step float64, err error) {
	values := f.newTotal()
	g := func(step float64) float64 {
		if err == nil {
			err = f.each(func(w *worker) {
				vec.Axpby(w.a, 1, f.x.at(w.block), float32(step), f.d.at(w.block))
				values[w.block] = f.split.g.Value(w.a, w.pixels)
			})
		}
		return values.sum()
	}
	atX, atP := g(0), g(1)
	slope := atX - atP - gap
	noise := 1e-6 * math.Abs(atX) / math.Sqrt(float64(len(values)))
	step = minimizeConvex(func(a float64) float64 { return a*slope + a*a*curvature/2 + g(a) }, guess, noise)
	return step, err
}
