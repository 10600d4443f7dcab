package solver

import (
	"math"

	"github.com/crfine/crfine/internal/vec"
)

// catchUp takes the step that line search chose last, and returns Px. Only the
// first iteration is given a product: later ones follow from Px + αPd.
func (f *frankWolfe) catchUp(w *worker, product []float32) []float32 {
	px := f.px.at(w.block)
	if product != nil {
		copy(px, product)
		return product
	}
	f.move(w, f.pending)
	vec.Axpy(px, f.pending, f.pd.at(w.block))
	copy(w.a, px)
	return w.a
}

// lineSearch receives Pp, and returns the α for which F(x + αd) is least.
func (f *frankWolfe) lineSearch(gap, length2 float64) (float64, error) {
	curvatures := f.newTotal()
	err := f.sweep(func(w *worker, product []float32) []float32 {
		d, pd := f.d.at(w.block), f.pd.at(w.block)
		vec.Sub(pd, product, f.px.at(w.block))
		curvatures[w.block] = float64(vec.Dot(d, pd))
		if f.split.h != nil {
			curvatures[w.block] += f.split.h.curvature(w, d)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	// With f's true curvature along d, the adaptive step is exact unless g
	// curves more than its convexity says.
	curvature := curvatures.sum()
	step := adaptiveStep(gap, curvature, f.split.g.Convexity()*length2)
	if curvature > 0 && !isQuadratic(f.split.g) {
		if step, err = f.searchNumerically(gap, curvature, step); err != nil {
			return 0, err
		}
	}
	f.pending = float32(step)
	if f.last() {
		err = f.each(func(w *worker) { f.deliver(w, f.move(w, f.pending)) })
	}
	return step, err
}

func isQuadratic(g Regularizer) bool {
	switch g.(type) {
	case None, Euclidean:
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
