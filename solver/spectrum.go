package solver

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// lanczosSteps is the most products spent on an estimate of P's spectrum.
const lanczosSteps = 30

// topEigenvalue bounds P's curvature between points of the simplices.
func (r *run) topEigenvalue() (float64, error) {
	if r.Curvature > 0 || isConcave(r.model) {
		return r.Curvature, nil
	}
	_, high, err := r.spectrum(true)
	r.Curvature = max(0, high)
	return r.Curvature, err
}

// smoothness returns an L for which f − (L/2)‖·‖² is concave.
func (r *run) smoothness() (float64, error) {
	top, err := r.topEigenvalue()
	if r.split.h != nil {
		top += r.split.h.top()
	}
	return max(0, top), err
}

// spectrum estimates the ends of P's spectrum by Lanczos iteration, and widens
// each by its residual. With tangent, P is restricted to vectors whose pixels
// sum to 0, the only ones along which a solver moves.
func (r *run) spectrum(tangent bool) (low, high float64, err error) {
	op := r.model.Operator(field.OperatorOptions{Threads: r.Threads})
	defer op.Close()
	v, previous := newBlocks(r.pixels, r.labels), newBlocks(r.pixels, r.labels)
	defer v.release()
	defer previous.release()
	clear(previous.data)
	dots := r.newTotal()
	// measure projects a block of v, and notes its squared length.
	measure := func(w *worker) {
		x := v.at(w.block)
		if tangent {
			center(x, w.spare[:field.BlockSize])
		}
		vec.ClearPadding(x, w.pixels)
		dots[w.block] = float64(vec.Dot(x, x))
	}
	err = r.each(func(w *worker) {
		random, x := rand.New(rand.NewPCG(1, uint64(w.block))), v.at(w.block)
		for i := range x {
			x[i] = random.Float32() - 0.5
		}
		measure(w)
	})
	var diagonal, beside []float64
	length, scale := math.Sqrt(dots.sum()), 0.0
	for err == nil && len(diagonal) < lanczosSteps && length > 1e-5*scale {
		normalize := func(w *worker) []float32 {
			vec.Scale(v.at(w.block), float32(1/length), v.at(w.block))
			return v.at(w.block)
		}
		err = r.multiply(op, normalize, func(w *worker, product []float32) {
			next := previous.at(w.block)
			vec.Axpby(next, 1, product, float32(-length), next)
			dots[w.block] = float64(vec.Dot(next, v.at(w.block)))
		})
		along := dots.sum()
		v, previous = previous, v
		err = errors.Join(err, r.each(func(w *worker) {
			vec.Axpy(v.at(w.block), float32(-along), previous.at(w.block))
			measure(w)
		}))
		length = math.Sqrt(dots.sum())
		diagonal, beside = append(diagonal, along), append(beside, length)
		scale = max(scale, math.Abs(along), length)
	}
	if err != nil || len(diagonal) == 0 {
		return 0, 0, err
	}
	return ritzRange(diagonal, beside)
}

// center subtracts each pixel's mean over the labels.
func center(block, sums []float32) {
	vec.SumRows(sums, block)
	for row := range slices.Chunk(block, field.BlockSize) {
		vec.Axpy(row, -field.BlockSize/float32(len(block)), sums)
	}
}

// ritzRange solves the tridiagonal matrix of a Lanczos iteration.
func ritzRange(diagonal, beside []float64) (low, high float64, err error) {
	last := len(diagonal) - 1
	t := mat.NewSymDense(last+1, nil)
	for i, value := range diagonal {
		t.SetSym(i, i, value)
		if i < last {
			t.SetSym(i, i+1, beside[i])
		}
	}
	var eigen mat.EigenSym
	if !finite(beside[last]) || !eigen.Factorize(t, true) {
		return 0, 0, errors.New("the model's eigenvalues cannot be estimated; are its products finite?")
	}
	values, vectors := eigen.RawValues(), eigen.RawQ()
	residual := func(i int) float64 { return beside[last] * math.Abs(vectors.At(last, i)) }
	return values[0] - residual(0), values[last] + residual(last), nil
}
