package solver_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
)

const gridLabels = 9

// grid is a dense model of a few blocks, in which only three labels are likely.
func grid(t *testing.T, compatibility dense.Compatibility) (*dense.Model, *field.Field) {
	t.Helper()
	shape := field.Shape{24, 30}
	kernel := must(dense.NewKernel(t.Context(), dense.Spatial(shape, 2), dense.KernelOptions{}))
	random, unary := rand.New(rand.NewPCG(9, 0)), field.New(shape, gridLabels)
	for i := range unary.Data {
		unary.Data[i] = 2 * random.Float32()
		if i/shape.Pixels()%3 != 1 {
			unary.Data[i] += 10
		}
	}
	return must(dense.NewModel(shape.Pixels(), gridLabels, dense.Term{Kernel: kernel, Compatibility: compatibility})), unary
}

// onlyProducts hides all that lets a solver or an operator skip work.
func onlyProducts(t *testing.T, m *dense.Model, shape field.Shape) solver.Func {
	pixels, labels := m.Size()
	return solver.Func{Pixels: pixels, Labels: labels, Product: func(dst, x []float32) error {
		wrap := func(data []float32) *field.Field { return &field.Field{Shape: shape, Channels: labels, Data: data} }
		return m.Product(t.Context(), wrap(dst), wrap(x), field.OperatorOptions{})
	}}
}

// repelling is a compatibility under which the likely labels avoid themselves.
func repelling() dense.Compatibility {
	return dense.Diagonal([]float64{-1, 9, -1, -1, 9, -1, -1, 9, -1})
}

func TestDenseShortcutsChangeNoSolver(t *testing.T) {
	for name, compatibility := range map[string]dense.Compatibility{"Potts": dense.Potts(2), "repelling": repelling()} {
		model, unary := grid(t, compatibility)
		for _, method := range solver.Methods() {
			o := solver.Options{Method: method, Iterations: 3, Curvature: 9}
			fast, plain := mustSolve(t, model, unary, o), mustSolve(t, onlyProducts(t, model, unary.Shape), unary, o)
			// A mean, since a near tie may send fw to another vertex.
			var off float64
			for i, p := range fast.Probs.Data {
				off += math.Abs(float64(p-plain.Probs.Data[i])) / float64(len(fast.Labels))
			}
			if !(off < 5e-3) {
				t.Errorf("%s, %s: off by %g per pixel", name, method, off)
			}
		}
	}
}

// foreign is a model of another type, with a dense one's methods.
type foreign struct{ *dense.Model }

func TestAnyModelThatCanBeRestrictedIsPruned(t *testing.T) {
	model, unary := grid(t, dense.Potts(2))
	result := mustSolve(t, foreign{model}, unary, solver.Options{Iterations: 3, Compact: true})
	if !slices.Equal(result.Compact.Labels, []int{1, 4, 7}) {
		t.Errorf("the solver kept the labels %v", result.Compact.Labels)
	}
}

var _ interface{ Abs() solver.Model } = foreign{}

func TestConvergentVariantsDescendOnADenseModel(t *testing.T) {
	model, unary := grid(t, repelling())
	rises := func(o solver.Options) bool {
		o.Iterations, o.Trace = 12, true
		trace := mustSolve(t, model, unary, o).Trace
		return slices.ContainsFunc(trace[1:], func(p solver.Iterate) bool { return !(p.Objective < trace[p.Iteration-1].Objective+0.01) })
	}
	if !rises(solver.Options{}) {
		t.Error("the model is too easy: mean field descends")
	}
	for _, o := range []solver.Options{{Method: solver.CCCP}, {Method: solver.ConvexFW}, {StepRule: solver.Adaptive}, {StepRule: solver.LineSearch}} {
		if rises(o) {
			t.Errorf("%+v raised its objective", o)
		}
	}
}

func TestParallelRoundingOnADenseModel(t *testing.T) {
	model, unary := grid(t, dense.Potts(4))
	for iterations := range 4 {
		result := mustSolve(t, model, unary, solver.Options{Iterations: iterations, Rounding: solver.Descent})
		relaxed := must(model.Energy(t.Context(), unary, result.Probs, 0))
		if rounded := must(solver.Energy(t.Context(), model, unary, result.Labels, 0)); rounded > relaxed {
			t.Errorf("after %d iterations, rounding took the energy from %g to %g", iterations, relaxed, rounded)
		}
	}
}
