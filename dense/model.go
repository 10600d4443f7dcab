// Package dense is the fully connected CRF of Krähenbühl and Koltun (2011).
//
// With one point x of the simplex for each pixel, the energy is ½xᵀPx + uᵀx.
// A [Model] is the pairwise part, P = Σ K ⊗ M over its terms, where K is a
// [Kernel] between pixels and M a [Compatibility] between labels. Package solver
// minimises the energy, given a model and the unary energies u.
package dense

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Term is one summand of P.
type Term struct {
	Kernel        *Kernel
	Compatibility Compatibility
}

// Model is the pairwise part of a dense CRF. It is cheap to make, and safe for
// concurrent use.
type Model struct {
	pixels, labels int
	terms          []Term
}

// NewModel returns the sum of the terms, of which there may be none.
func NewModel(pixels, labels int, terms ...Term) (*Model, error) {
	if pixels < 1 || labels < 1 || labels > math.MaxUint16 {
		return nil, fmt.Errorf("a model needs a pixel and 1 to %d labels, but has %d and %d", math.MaxUint16, pixels, labels)
	}
	for _, term := range terms {
		if term.Kernel == nil || term.Kernel.pixels == 0 {
			return nil, errors.New("a term's kernel is missing, or was released")
		}
		if term.Kernel.pixels != pixels {
			return nil, fmt.Errorf("a kernel has %d pixels, but the model has %d", term.Kernel.pixels, pixels)
		}
		if err := term.Compatibility.check(labels); err != nil {
			return nil, err
		}
	}
	return &Model{pixels: pixels, labels: labels, terms: slices.Clone(terms)}, nil
}

// Size returns the number of pixels and of labels.
func (m *Model) Size() (pixels, labels int) { return m.pixels, m.labels }

// Concave reports whether the energy is concave on the simplices, up to the
// lattice's error. It is with Potts weights of 0 or more.
func (m *Model) Concave() bool {
	return !slices.ContainsFunc(m.terms, func(t Term) bool { return !t.Compatibility.concave(m.labels) })
}

// solverModel is the same type as solver.Model.
type solverModel = interface {
	Size() (pixels, labels int)
	Operator(field.OperatorOptions) field.Operator
}

// Abs returns the model with the magnitudes of each compatibility's entries.
func (m *Model) Abs() solverModel {
	abs := &Model{pixels: m.pixels, labels: m.labels}
	for _, term := range m.terms {
		abs.terms = append(abs.terms, Term{term.Kernel, term.Compatibility.abs(m.labels)})
	}
	return abs
}

// Attractions returns about the most by which other pixels can favour each label.
// It returns nil unless every term rewards agreement and does nothing else.
func (m *Model) Attractions() []float64 {
	attractions := make([]float64, m.labels)
	for _, term := range m.terms {
		for k := range attractions {
			reward := -term.Compatibility.at(k, k, m.labels)
			if reward < 0 || term.Compatibility.form == matrixForm {
				return nil
			}
			attractions[k] += reward * term.Kernel.reach
		}
	}
	return attractions
}

// unrelated is a label that no term involves.
const unrelated = -1

// Restrict returns the model over some of its labels, in the order given. The
// label −1 is a new one that no term involves.
func (m *Model) Restrict(labels []int) (solverModel, error) {
	if slices.ContainsFunc(labels, func(label int) bool { return label < unrelated || label >= m.labels }) {
		return nil, fmt.Errorf("labels %v are not all among the model's %d", labels, m.labels)
	}
	terms := slices.Clone(m.terms)
	for t, term := range terms {
		terms[t].Compatibility = term.Compatibility.restrict(labels, m.labels)
	}
	return NewModel(m.pixels, len(labels), terms...)
}

// asPotts writes the model, if it can, as a Potts model with a factor for each
// label's product. It returns nil unless every term is a multiple of one diagonal.
func (m *Model) asPotts() (potts *Model, factors []float64) {
	entry := func(t Term, k int) float64 { return t.Compatibility.at(k, k, m.labels) }
	factors = make([]float64, m.labels)
	for _, term := range m.terms {
		for k := range factors {
			factors[k] += math.Abs(entry(term, k))
		}
	}
	strongest := slices.Index(factors, slices.Max(factors))
	if factors[strongest] == 0 {
		return nil, nil
	}
	floats.Scale(1/factors[strongest], factors)
	potts = &Model{pixels: m.pixels, labels: m.labels}
	for _, term := range m.terms {
		top := entry(term, strongest)
		for k, factor := range factors {
			if term.Compatibility.form == matrixForm || math.Abs(entry(term, k)-factor*top) > 1e-9*math.Abs(top) {
				return nil, nil
			}
		}
		potts.terms = append(potts.terms, Term{term.Kernel, Potts(-top)})
	}
	return potts, factors
}

// strength returns about the greatest magnitude in Px, for x on the simplices.
func (m *Model) strength() (total float64) {
	for _, term := range m.terms {
		total += term.Compatibility.largest() * term.Kernel.reach
	}
	return total
}

// Product sets dst = Px, or Pᵀx if the options ask for it. dst may be x.
func (m *Model) Product(ctx context.Context, dst, x *field.Field, options field.OperatorOptions) error {
	if err := check.Source("the destination", dst, m.pixels, m.labels); err != nil {
		return err
	}
	return m.eachProduct(ctx, x, options, func(block int, product, _ []float32) { dst.WriteBlock(product, block) })
}

// Energy returns ½xᵀPx + uᵀx, on so many threads; 0 is all cores.
func (m *Model) Energy(ctx context.Context, unary, x field.Source, threads int) (float64, error) {
	if err := check.Source("unary", unary, m.pixels, m.labels); err != nil {
		return 0, err
	}
	shares := make([]float32, vec.Blocks(m.pixels))
	err := m.eachProduct(ctx, x, field.OperatorOptions{Threads: threads}, func(block int, product, scratch []float32) {
		unary.ReadBlock(scratch, block)
		// A forbidden label that is not taken costs nothing, where 0·∞ would be NaN.
		if math.IsInf(float64(vec.Sum(scratch)), 1) {
			clearUntaken(scratch, x, block)
		}
		vec.Axpby(product, 0.5, product, 1, scratch)
		x.ReadBlock(scratch, block)
		shares[block] = vec.Dot(product, scratch)
	})
	var energy float64
	for _, share := range shares {
		energy += float64(share)
	}
	return energy, err
}

// clearUntaken clears the energies of the labels that x does not take.
func clearUntaken(energies []float32, x field.Source, block int) {
	shares := pool.Get[float32](len(energies))
	defer pool.Put(shares)
	x.ReadBlock(shares, block)
	for i, share := range shares {
		if share == 0 {
			energies[i] = 0
		}
	}
}

// eachProduct hands use each block of Px, with a block of scratch space.
func (m *Model) eachProduct(ctx context.Context, x field.Source, options field.OperatorOptions, use func(block int, product, scratch []float32)) error {
	if err := check.Source("x", x, m.pixels, m.labels); err != nil {
		return err
	}
	if slices.ContainsFunc(m.terms, func(t Term) bool { return t.Kernel.pixels == 0 }) {
		return errors.New("one of the model's kernels was released")
	}
	operator := m.Operator(options)
	defer operator.Close()
	scratch := make([][]float32, operator.Workers())
	for w := range scratch {
		scratch[w] = make([]float32, m.labels*field.BlockSize)
	}
	visit := func(worker, block int, product []float32) []float32 {
		if product != nil {
			use(block, product, scratch[worker])
			return nil
		}
		x.ReadBlock(scratch[worker], block)
		return scratch[worker]
	}
	if err := operator.Sweep(ctx, visit); err != nil {
		return err
	}
	return operator.Sweep(ctx, visit)
}
