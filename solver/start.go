package solver

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/vec"
)

// forbidden stands in for an infinite energy, which would make 0·u a NaN. It
// leaves room to be divided by the least λ and multiplied by the largest step.
const forbidden = 1e24

// unaryOf returns the block's unary energies, which must not be changed.
func (r *run) unaryOf(w *worker) []float32 {
	if w.u != nil {
		return w.u
	}
	return r.readUnary(w, r.infinite.Load())
}

func (r *run) readUnary(w *worker, clamp bool) []float32 {
	if stored, ok := r.unary.(*blocks); ok && !clamp {
		w.u = stored.at(w.block)
		return w.u
	}
	w.u = w.unaryBuffer
	r.unary.ReadBlock(w.u, w.block)
	if clamp {
		vec.Clamp(w.u, w.u, -forbidden, forbidden)
	}
	return w.u
}

// begin is the sweep that makes the first iterate, and checks the energies.
func (r *run) begin(a algorithm) error {
	r.iteration = -1
	faults := make([]error, vec.Blocks(r.pixels))
	err := r.sweep(func(w *worker, _ []float32) []float32 {
		faults[w.block] = r.checkUnary(w)
		x := w.a
		if r.Start != nil {
			r.Start.ReadBlock(x, w.block)
		} else {
			vec.Softmax(x, r.unaryOf(w), -1)
		}
		vec.ClearPadding(x, w.pixels)
		a.start(w, x)
		return r.deliver(w, x)
	})
	return cmp.Or(err, cmp.Or(faults...))
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// checkUnary refuses NaN and −Inf, and turns on clamping if it is needed.
func (r *run) checkUnary(w *worker) error {
	u := r.readUnary(w, false)
	if finite(float64(vec.Dot(u, u))) {
		return nil
	}
	for i, value := range u {
		if acceptable := value >= -forbidden; !acceptable {
			return fmt.Errorf("the unary energy of label %d at pixel %d is %g; expected a number above %g, or +Inf to forbid the label",
				i/field.BlockSize, w.block*field.BlockSize+i%field.BlockSize, value, -forbidden)
		}
	}
	r.infinite.Store(true)
	w.u = nil
	return nil
}

// checkStart reports whether every iterate will sum to 1 at each pixel, which
// lets the operator save work.
func (r *run) checkStart() (sumsToOne bool, err error) {
	if r.Start == nil {
		return true, nil
	}
	if err := check.Source("the start", r.Start, r.pixels, r.labels); err != nil {
		return false, err
	}
	faults := make([]error, vec.Blocks(r.pixels))
	var unnormalized atomic.Bool
	err = blockwise.Read(r.ctx, r.Threads, r.Start, func(_, block int, x []float32) {
		sums := x[:field.BlockSize]
		vec.SumRows(sums, x)
		start, end := vec.BlockRange(block, r.pixels)
		sums = sums[:end-start]
		if vec.Min(sums) > 1-1e-5 && vec.Max(sums) < 1+1e-5 && finite(float64(vec.Sum(sums))) {
			return
		}
		unnormalized.Store(true)
		if j := slices.IndexFunc(sums, func(sum float32) bool { return !finite(float64(sum)) }); j >= 0 {
			faults[block] = fmt.Errorf("the start sums to %g at pixel %d; expected finite probabilities", sums[j], start+j)
		}
	})
	return !unnormalized.Load(), cmp.Or(err, cmp.Or(faults...))
}
