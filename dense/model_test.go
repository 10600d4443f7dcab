package dense_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

// spelledOut is a compatibility beside the entries that it should have.
type spelledOut struct {
	dense.Compatibility
	entry func(k, l int) float64
}

func compatibilities(labels int) map[string]spelledOut {
	random, entries := seeded(labels), make([]float64, labels*labels)
	for i := range entries {
		entries[i] = 4*random.Float64() - 3
	}
	diagonal := func(entry func(k int) float64) func(k, l int) float64 {
		return func(k, l int) float64 {
			if k != l {
				return 0
			}
			return entry(k)
		}
	}
	return map[string]spelledOut{
		"Potts":    {dense.Potts(2.5), diagonal(func(int) float64 { return -2.5 })},
		"diagonal": {dense.Diagonal(entries[:labels]), diagonal(func(k int) float64 { return entries[k] })},
		"matrix":   {dense.Matrix(entries), func(k, l int) float64 { return (entries[k*labels+l] + entries[l*labels+k]) / 2 }},
	}
}

func TestProductSumsKernelsTimesCompatibilities(t *testing.T) {
	near, far := offGrid(dense.Spatial(oneStripe, 2.1)), offGrid(dense.Bilateral(photo(seeded(1), oneStripe), 9, 13))
	nearKernel, farKernel := kernelOf(t, near, dense.NormalizeSymmetric), kernelOf(t, far, dense.NormalizeBefore)
	nearLattice, farLattice := newTextbook(near), newTextbook(far)
	for _, labels := range unlessShort([]int{1, 5}, 2, 4, 21) {
		x := uniform(seeded(2), oneStripe, labels, -0.5, 1)
		for _, transpose := range []bool{false, true} {
			nearSums, farSums := nearLattice.apply(x, dense.NormalizeSymmetric, transpose), farLattice.apply(x, dense.NormalizeBefore, transpose)
			for first, a := range compatibilities(labels) {
				for second, b := range compatibilities(labels) {
					model := must(dense.NewModel(oneStripe.Pixels(), labels,
						dense.Term{Kernel: nearKernel, Compatibility: a.Compatibility}, dense.Term{Kernel: farKernel, Compatibility: b.Compatibility}))
					want := field.New(oneStripe, labels)
					addMixed(want, nearSums, a.entry)
					addMixed(want, farSums, b.entry)
					what := fmt.Sprintf("%s and %s on %d labels, transpose %v", first, second, labels, transpose)
					checkClose(t, what, productOf(t, model, x, field.OperatorOptions{Transpose: transpose}), want, weightError)
				}
			}
		}
	}
}

func TestProductWorksInPlace(t *testing.T) {
	model := photoModel(t, photo(seeded(3), fourStripes), 5, 0, dense.Potts(3), dense.Potts(4))
	x := uniform(seeded(4), fourStripes, 5, -1, 1)
	want := productOf(t, model, x, field.OperatorOptions{})
	if err := model.Product(t.Context(), x, x, field.OperatorOptions{}); err != nil || !slices.Equal(x.Data, want.Data) {
		t.Errorf("the product in place differs; error %v", err)
	}
}

func TestModelWithoutTermsIsZero(t *testing.T) {
	model, x := must(dense.NewModel(oneStripe.Pixels(), 3)), uniform(seeded(5), oneStripe, 3, 1./3, 1./3)
	for _, sumsToOne := range []bool{false, true} {
		if product := productOf(t, model, x, field.OperatorOptions{SumsToOne: sumsToOne}); inner(product, product) != 0 {
			t.Errorf("with SumsToOne %v, the product is not 0", sumsToOne)
		}
	}
}

func TestEnergyEqualsSumOverPairs(t *testing.T) {
	const labels = 3
	shape := field.Shape{13, 17}
	n, f := shape.Pixels(), offGrid(dense.Bilateral(photo(seeded(6), shape), 5, 13))
	identity := field.New(shape, n)
	for i := range n {
		identity.Plane(i)[i] = 1
	}
	weights := newTextbook(f).apply(identity, dense.NormalizeSymmetric, false)
	unary, x := uniform(seeded(7), shape, labels, 0, 9), uniform(seeded(8), shape, labels, 0, 1)
	for name, c := range compatibilities(labels) {
		var pairs float64
		for a, xa := range x.Data {
			for b, xb := range x.Data {
				pairs += float64(xa*xb*weights.Plane(b % n)[a%n]) * c.entry(a/n, b/n) / 2
			}
		}
		model := must(dense.NewModel(n, labels, dense.Term{Kernel: kernelOf(t, f, dense.NormalizeSymmetric), Compatibility: c.Compatibility}))
		got, want := must(model.Energy(t.Context(), unary, x, 0)), pairs+inner(unary, x)
		if !(math.Abs(got-want) < 1e-4*math.Abs(pairs)) {
			t.Errorf("%s: the energy is %v, want %v", name, got, want)
		}
	}
}

func TestForbiddenLabelThatIsNotTakenCostsNothing(t *testing.T) {
	model := photoModel(t, photo(seeded(9), oneStripe), 2, 0, dense.Potts(3), dense.Potts(4))
	unary, x := uniform(seeded(10), oneStripe, 2, 0, 9), uniform(seeded(0), oneStripe, 2, 0.5, 0.5)
	x.Plane(0)[40], x.Plane(1)[40] = 1, 0
	want := must(model.Energy(t.Context(), unary, x, 0))
	unary.Plane(1)[40] = float32(math.Inf(1))
	if got := must(model.Energy(t.Context(), unary, x, 0)); got != want {
		t.Errorf("the energy is %v, want %v", got, want)
	}
	unary.Plane(1)[41] = float32(math.Inf(1))
	if got := must(model.Energy(t.Context(), unary, x, 0)); !math.IsInf(got, 1) {
		t.Errorf("with a forbidden label taken, the energy is %v", got)
	}
}

func TestConcave(t *testing.T) {
	kernel := kernelOf(t, dense.Spatial(oneStripe, 2), dense.NormalizeSymmetric)
	for name, c := range map[string]struct {
		compatibility dense.Compatibility
		want          bool
	}{
		"Potts":               {dense.Potts(2), true},
		"repelling Potts":     {dense.Potts(-2), false},
		"rewarding diagonal":  {dense.Diagonal([]float64{-1, 0, -3}), true},
		"repelling diagonal":  {dense.Diagonal([]float64{-1, 2, -3}), false},
		"cost of disagreeing": {dense.Matrix([]float64{0, 1, 1, 1, 0, 1, 1, 1, 0}), true},
		"squared distance":    {dense.Matrix([]float64{0, 1, 4, 1, 0, 1, 4, 1, 0}), true},
		"cubed distance":      {dense.Matrix([]float64{0, 1, 8, 1, 0, 1, 8, 1, 0}), false},
	} {
		model := must(dense.NewModel(oneStripe.Pixels(), 3, dense.Term{Kernel: kernel, Compatibility: c.compatibility}))
		if got := model.Concave(); got != c.want {
			t.Errorf("%s: Concave is %v", name, got)
		}
	}
}
