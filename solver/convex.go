package solver

import (
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/vec"
)

// Convex Frank-Wolfe adds h = ½ Σ d(x² − x) to f, with d the row sums of |P|.
// That changes no labelling's energy, and makes f convex.
func init() {
	methods[ConvexFW] = definition{stepRule: LineSearch, split: func(r *run) (split, error) {
		d, err := r.absoluteRowSums()
		h := diagonal{d}
		spread := func() float64 { return h.top() * float64(r.pixels) * (1 - 1/float64(r.labels)) / 2 }
		return split{g: None{}, h: h, spread: spread}, err
	}}
}

// diagonal is h = ½ Σ d(x² − x).
type diagonal struct{ d *blocks }

// weigh returns d·(x + shift).
func (h diagonal) weigh(w *worker, x []float32, shift float32) []float32 {
	if shift != 0 {
		vec.Affine(w.spare, 1, x, shift)
		x = w.spare
	}
	vec.Mul(w.spare, x, h.d.at(w.block))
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

// absoluteRowSums returns |P|·1.
func (r *run) absoluteRowSums() (*blocks, error) {
	sums := r.newBlocks()
	clear(sums.data)
	if r.hasEntries() {
		m, err := r.entries()
		if err != nil {
			return nil, err
		}
		for i, row := range m.rows {
			for _, c := range row {
				sums.data[sums.index(i%r.pixels, i/r.pixels)] += float32(math.Abs(c.value))
			}
		}
		return sums, nil
	}
	// One product per label is exact if, for each two labels, P has one sign.
	for label := range r.labels {
		err := r.addAbsoluteProduct(sums, r.operator, func(x []float32) {
			clear(x)
			vec.Affine(vec.Row(x, label), 0, vec.Row(x, label), 1)
		})
		if err != nil {
			return nil, err
		}
	}
	return sums, nil
}

// addAbsoluteProduct adds |Px| to sums, where fill writes any block of x.
func (r *run) addAbsoluteProduct(sums *blocks, op field.Operator, fill func(x []float32)) error {
	read := func(w *worker) []float32 {
		fill(w.a)
		return w.a
	}
	return r.multiply(op, read, func(w *worker, product []float32) {
		vec.Scale(w.b, -1, product)
		vec.Maximum(product, product, w.b)
		clearPadding(product, w.pixels)
		vec.Add(sums.at(w.block), sums.at(w.block), product)
	})
}
