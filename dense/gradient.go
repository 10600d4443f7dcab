package dense

import (
	"context"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// negligible is a probability too small to move a compatibility's gradient.
const negligible = 1e-9

// faint is the most that a value may be and not be splatted. Solvers scale the
// upstream gradient to a peak of 1, beside which float32 can barely hold this.
const faint = 2e-7

// Gradient gathers the derivatives of a loss by a model's compatibilities, as
// a solver's backward pass goes through its products. It serves one pass at a time.
type Gradient struct {
	model *Model
	// sums holds, for each term, the derivative by each entry of M's diagonal,
	// or of the whole M before it is made symmetric.
	sums [][]float64
}

// NewGradient returns a gradient of zeros.
func (m *Model) NewGradient() *Gradient {
	g := &Gradient{model: m}
	for _, term := range m.terms {
		g.sums = append(g.sums, make([]float64, max(m.labels, len(term.Compatibility.entries))))
	}
	return g
}

// Of returns the derivatives by the numbers that a term's compatibility was
// made from: one for [Potts], K for [Diagonal] and K² for [Matrix].
func (g *Gradient) Of(term int) []float64 {
	sums, labels := g.sums[term], g.model.labels
	switch g.model.terms[term].Compatibility.form {
	case pottsForm:
		var trace float64
		for _, sum := range sums {
			trace += sum
		}
		return []float64{-trace}
	case diagonalForm:
		return slices.Clone(sums)
	}
	symmetric := make([]float64, len(sums))
	for i := range symmetric {
		symmetric[i] = (sums[i] + sums[i%labels*labels+i/labels]) / 2
	}
	return symmetric
}

// Transposed returns an operator for Pᵀ that also adds scale·∂⟨v, Px⟩ to the
// gradient, for each v that it multiplies. It asks x for the blocks of the
// vector that the forward pass multiplied at that point, whose padding is 0.
//
// That derivative is (Kᵀv)ᵀx for each term, and the operator makes Kᵀv anyway.
func (g *Gradient) Transposed(threads int, scale float64, x func(block int) []float32) field.Operator {
	m := g.model
	o := &gradientOperator{operator: m.newOperator(field.OperatorOptions{Threads: threads, Transpose: true}), gradient: g, scale: scale}
	o.floor = faint
	for _, sums := range g.sums {
		o.shares = append(o.shares, pool.Get[float32](len(sums)*vec.Blocks(m.pixels)))
	}
	o.observe = func(_, block, term int, filtered []float32) {
		size := len(g.sums[term])
		share, multiplied := o.shares[term][block*size:][:size], x(block)
		clear(share)
		for label := range m.labels {
			row := vec.Row(multiplied, label)
			if size == m.labels {
				share[label] = vec.Dot(row, vec.Row(filtered, label))
			} else if vec.Max(row) > negligible || vec.Min(row) < -negligible {
				vec.DotRows(share[label*m.labels:][:m.labels], filtered, row)
			}
		}
	}
	return o
}

// gradientOperator keeps each block's share apart and adds them in order, so
// that the sum does not depend on the number of threads.
type gradientOperator struct {
	*operator
	gradient *Gradient
	scale    float64
	shares   [][]float32 // by term, then by block
}

func (o *gradientOperator) Sweep(ctx context.Context, visit field.Visit) error {
	multiplies := o.sliced != nil
	if err := o.operator.Sweep(ctx, visit); err != nil || !multiplies {
		return err
	}
	for term, sums := range o.gradient.sums {
		// A few blocks at a time can be added in float32 without loss.
		for group := range slices.Chunk(o.shares[term], 32*len(sums)) {
			total := group[:len(sums)]
			for share := range slices.Chunk(group[len(sums):], len(sums)) {
				vec.Add(total, total, share)
			}
			for i, value := range total {
				sums[i] += o.scale * float64(value)
			}
		}
	}
	return nil
}

func (o *gradientOperator) Close() {
	o.operator.Close()
	for _, shares := range o.shares {
		pool.Put(shares)
	}
	o.shares = nil
}
