package solver

import (
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Convex Frank-Wolfe adds h = ½ Σ d(x² − x) to f, with d the row sums of |P|.
// That changes no labelling's energy, and makes f convex.
func init() {
	methods[convexFW] = definition{stepRule: LineSearch, split: func(r *run) (split, error) {
		d, err := r.absoluteRowSums()
		h := diagonal{d}
		spread := func() float64 { return h.top() * float64(r.pixels) * (1 - 1/float64(r.labels)) / 2 }
		return split{g: unregularized{}, h: h, spread: spread}, err
	}}
}

// diagonal is h = ½ Σ d(x² − x). If d has one row, that serves every label.
type diagonal struct{ d *blocks }

// weigh returns d·(x + shift).
func (h diagonal) weigh(w *worker, x []float32, shift float32) []float32 {
	if shift != 0 {
		vec.Affine(w.spare, 1, x, shift)
		x = w.spare
	}
	d := h.d.at(w.block)
	for i := 0; i < len(x); i += len(d) {
		vec.Mul(w.spare[i:i+len(d)], x[i:], d)
	}
	return w.spare
}

func (h diagonal) addGradient(w *worker, c, x []float32) { vec.Add(c, c, h.weigh(w, x, -0.5)) }

func (h diagonal) value(w *worker, x []float32) float64 {
	return float64(vec.Dot(x, h.weigh(w, x, -1))) / 2
}

func (h diagonal) curvature(w *worker, d []float32) float64 {
	return float64(vec.Dot(d, h.weigh(w, d, 0)))
}

func (h diagonal) top() float64 { return float64(vec.Max(h.d.data)) }

// absoluteRowSums returns |P|·1, or a bound on it.
func (r *run) absoluteRowSums() (*blocks, error) {
	if m, ok := r.model.(attractive); ok && r.treatsLabelsAlike(m) {
		one, err := m.Restrict([]int{0})
		if err != nil {
			return nil, err
		}
		return r.sumAbsoluteProducts(one, 1)
	}
	switch m := r.model.(type) {
	case interface{ Abs() Model }:
		return r.sumAbsoluteProducts(m.Abs(), r.labels)
	case *matrix:
		sums := r.newZeros(r.labels)
		for i, row := range m.rows {
			for _, c := range row {
				sums.data[sums.index(i%r.pixels, i/r.pixels)] += float32(math.Abs(c.value))
			}
		}
		return sums, nil
	}
	// This is exact if, for each two labels, P's entries have one sign. Otherwise
	// f may not be convex, but line search still descends.
	return r.sumAbsoluteProducts(r.model, 1)
}

// treatsLabelsAlike reports whether a model is Potts. A lump of faint labels
// counts as one of its members.
func (r *run) treatsLabelsAlike(m attractive) bool {
	attractions := m.Attractions()
	if r.lumped && len(attractions) > 1 {
		attractions = attractions[:len(attractions)-1]
	}
	return len(slices.Compact(attractions)) == 1
}

// sumAbsoluteProducts returns Σ|Px|, where each x is 1 for a group of so many
// labels and 0 for the rest.
func (r *run) sumAbsoluteProducts(model Model, group int) (*blocks, error) {
	_, labels := model.Size()
	sums, op := r.newZeros(labels), model.Operator(field.OperatorOptions{Threads: r.Threads})
	defer op.Close()
	x := make([]float32, labels*field.BlockSize)
	for ones := range slices.Chunk(x, group*field.BlockSize) {
		vec.Affine(ones, 0, ones, 1)
		err := r.multiply(op, func(*worker) []float32 { return x }, func(w *worker, product []float32) {
			vec.ClearPadding(product, w.pixels)
			negated, sum := w.a[:len(product)], sums.at(w.block)
			vec.Scale(negated, -1, product)
			vec.Maximum(product, product, negated)
			vec.Add(sum, sum, product)
		})
		if err != nil {
			return nil, err
		}
		clear(ones)
	}
	return sums, nil
}
