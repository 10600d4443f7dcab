package solver_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
)

// ring is a sparse Potts model of several blocks, with random unary energies.
func ring(t testing.TB, pixels, labels int) (solver.Model, *field.Field) {
	t.Helper()
	random, unary := rand.New(rand.NewPCG(7, 0)), field.New(field.Shape{pixels}, labels)
	var entries []solver.Entry
	for row := range unary.Data {
		unary.Data[row] = float32(random.NormFloat64())
		entries = append(entries, solver.Entry{Row: row, Column: row/pixels*pixels + (row+1)%pixels, Value: -3})
	}
	model, err := solver.NewSparse(pixels, labels, entries)
	if err != nil {
		t.Fatal(err)
	}
	return model, unary
}

func mustSolve(t testing.TB, model solver.Model, unary field.Source, o solver.Options) *solver.Result {
	t.Helper()
	result, err := solver.Solve(context.Background(), model, unary, o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestThreadsDoNotChangeTheResult(t *testing.T) {
	model, unary := ring(t, 1000, 3)
	cases := []solver.Options{{StepRule: solver.LineSearch}, {StepRule: solver.Adaptive}, {StepRule: solver.Length, Rounding: solver.Descent}}
	for _, method := range solver.Methods() {
		cases = append(cases, solver.Options{Method: method}, solver.Options{Method: method, Trace: true, Bounds: true})
	}
	for _, o := range cases {
		o.Iterations, o.Threads = 3, 1
		alone := mustSolve(t, model, unary, o)
		o.Threads = 4
		if !reflect.DeepEqual(alone, mustSolve(t, model, unary, o)) {
			t.Errorf("%+v depends on the threads", o)
		}
	}
}

func TestProductsAreCounted(t *testing.T) {
	const iterations = 5
	_, unary := ring(t, 3, 2)
	for _, c := range []struct {
		options solver.Options
		want    int
	}{
		{solver.Options{}, iterations},
		{solver.Options{Method: solver.PGM}, iterations},
		{solver.Options{Method: solver.ADMM}, 2 * iterations},
		{solver.Options{StepRule: solver.Length}, iterations},
		{solver.Options{StepRule: solver.Adaptive, Curvature: 1}, iterations},
		{solver.Options{StepRule: solver.LineSearch}, iterations + 1},
		{solver.Options{Trace: true}, 2 * (iterations + 1)},
	} {
		products := 0
		c.options.Iterations = iterations
		mustSolve(t, solver.Func{Pixels: 3, Labels: 2, Product: func(dst, x []float32) error {
			products++
			copy(dst, x)
			return nil
		}}, unary, c.options)
		if products != c.want {
			t.Errorf("%+v took %d products; want %d", c.options, products, c.want)
		}
	}
}

func TestToleranceStopsAtTheFirstSmallGap(t *testing.T) {
	q := concaveProblem(8, 20, 3, 2)
	for _, method := range solver.Methods() {
		const tolerance = 2e-3
		o := solver.Options{Method: method, Iterations: 300, Trace: true}
		first := slices.IndexFunc(q.solve(t, o).Trace, func(p solver.Iterate) bool { return p.Gap <= tolerance*float64(q.n) })
		o.Tolerance, o.Trace = tolerance, false
		stopped := q.solve(t, o)
		if stopped.Reason != solver.Converged || stopped.Iterations != first {
			t.Errorf("%s: %s after %d iterations; the gap is first small at %d", method, stopped.Reason, stopped.Iterations, first)
			continue
		}
		plain := q.solve(t, solver.Options{Method: method, Iterations: first})
		if off := maxDifference(widen(stopped.Probs.Data), widen(plain.Probs.Data)); off > 1e-6 {
			t.Errorf("%s did not return iterate %d: off by %g", method, first, off)
		}
	}
}

func TestOnlyWantedOutputsAreMade(t *testing.T) {
	model, unary := ring(t, 200, 3)
	both := mustSolve(t, model, unary, solver.Options{Iterations: 2})
	buffer := make([]field.Label, 200)
	if got := mustSolve(t, model, unary, solver.Options{Iterations: 2, Labels: buffer}); got.Probs != nil || !slices.Equal(got.Labels, both.Labels) {
		t.Error("a buffer for labels gave other outputs")
	}
	if !slices.Equal(buffer, both.Labels) {
		t.Error("the buffer was not filled")
	}
	if got := mustSolve(t, model, unary, solver.Options{Iterations: 2, Probs: field.New(field.Shape{200}, 3)}); got.Labels != nil || !slices.Equal(got.Probs.Data, both.Probs.Data) {
		t.Error("a buffer for probabilities gave other outputs")
	}
}

func TestForbiddenLabelsAreNeverChosen(t *testing.T) {
	model, unary := ring(t, 200, 3)
	for i := range unary.Plane(1) {
		unary.Plane(1)[i] = []float32{float32(math.Inf(1)), math.MaxFloat32, 1e4}[i%3]
	}
	for _, method := range solver.Methods() {
		result := mustSolve(t, model, unary, solver.Options{Method: method, Iterations: 3, Lambda: 1e-3, Trace: true, Bounds: true})
		last := result.Trace[3]
		energy, err := solver.Energy(context.Background(), model, unary, result.Labels, 0)
		if err != nil || slices.Contains(result.Labels, 1) || !(slices.Max(result.Probs.Plane(1)) < 1e-20) ||
			!(math.Abs(last.Objective)+last.Gap < 1e4) || math.Abs(energy-last.Discrete) > 1e-3 || math.IsInf(result.Bounds.Rounding, 0) {
			t.Errorf("%s: error %v, energy %g, trace %+v, bounds %+v", method, err, energy, last, result.Bounds)
		}
	}
}

func TestOnePixelAndOneLabel(t *testing.T) {
	model, unary := ring(t, 1, 1)
	for _, method := range solver.Methods() {
		result := mustSolve(t, model, unary, solver.Options{Method: method, Iterations: 2, Bounds: true})
		if p := result.Probs.Data[0]; math.Abs(float64(p)-1) > 1e-6 || result.Labels[0] != 0 {
			t.Errorf("%s gave probability %g", method, p)
		}
	}
}

// Too large to probe entry by entry, but with one sign, so the row sums are exact.
func TestConvexSplitOfAModelThatOnlyMultiplies(t *testing.T) {
	model, unary := ring(t, 1000, 3)
	o := solver.Options{Method: solver.ConvexFW, Iterations: 3}
	if !reflect.DeepEqual(mustSolve(t, model, unary, o), mustSolve(t, struct{ solver.Model }{model}, unary, o)) {
		t.Error("the result differs from that with the entries")
	}
}

func TestBadCallsGetClearErrors(t *testing.T) {
	model, unary := ring(t, 1000, 3)
	_, small := ring(t, 4, 3)
	_, broken := ring(t, 1000, 3)
	broken.Plane(2)[777] = float32(math.NaN())
	fails := solver.Func{Pixels: 1000, Labels: 3, Product: func(_, _ []float32) error { return errors.New("out of paper") }}
	for want, c := range map[string]struct {
		model   solver.Model
		unary   field.Source
		options solver.Options
	}{
		"needs both":                  {nil, unary, solver.Options{}},
		"unary has 4 pixels":          {model, small, solver.Options{}},
		"label 2 at pixel 777 is NaN": {model, broken, solver.Options{}},
		"sums to NaN at pixel 777":    {model, unary, solver.Options{Start: broken}},
		"the start has 4 pixels":      {model, unary, solver.Options{Start: small}},
		"probabilities has 4 pixels":  {model, unary, solver.Options{Probs: small}},
		"labels has 2 elements":       {model, unary, solver.Options{Labels: make([]field.Label, 2)}},
		`unknown solver "sgd"`:        {model, unary, solver.Options{Method: "sgd"}},
		`unknown step rule "big"`:     {model, unary, solver.Options{StepRule: "big"}},
		`unknown rounding "up"`:       {model, unary, solver.Options{Rounding: "up"}},
		"iterations is -1":            {model, unary, solver.Options{Iterations: -1}},
		"lambda is NaN":               {model, unary, solver.Options{Lambda: math.NaN()}},
		"exponent is 1;":              {model, unary, solver.Options{Exponent: 1}},
		"step is 2,":                  {model, unary, solver.Options{Step: 2}},
		"steps[1] is 0":               {model, unary, solver.Options{Method: solver.ADMM, Steps: []float64{1, 0}}},
		"steps[0] is 50":              {model, unary, solver.Options{Steps: []float64{50}}},
		"pgm has no step rule":        {model, unary, solver.Options{Method: solver.PGM, StepRule: solver.Adaptive}},
		"give one only":               {model, unary, solver.Options{Method: solver.PGM, Regularizer: solver.None{}}},
		"regularizer's lambda is 0":   {model, unary, solver.Options{Regularizer: solver.Entropy{}}},
		"needs a concave model":       {fails, unary, solver.Options{Rounding: solver.Descent}},
		"out of paper":                {fails, unary, solver.Options{Iterations: 1}},
		"nil pointer":                 {solver.Func{Pixels: 1000, Labels: 3}, unary, solver.Options{Iterations: 1}},
	} {
		if result, err := solver.Solve(context.Background(), c.model, c.unary, c.options); result != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want an error with %q", err, want)
		}
	}
	if _, err := solver.NewMatrix(2, 2, make([]float64, 15)); err == nil {
		t.Error("NewMatrix accepted 15 values for 4 rows")
	}
	if _, err := solver.NewSparse(2, 2, []solver.Entry{{Row: 4}}); err == nil {
		t.Error("NewSparse accepted row 4 of 4")
	}
	if _, err := solver.Energy(context.Background(), model, unary, slices.Repeat([]field.Label{3}, 1000), 0); err == nil {
		t.Error("Energy accepted label 3 of 3")
	}
}

func TestCancellationEndsTheRun(t *testing.T) {
	model, unary := ring(t, 1000, 3)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	reached := 0
	_, err := solver.Solve(ctx, model, unary, solver.Options{Iterations: solver.MaxIterations, Progress: func(iteration int) {
		if reached = iteration; iteration == 2 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || reached != 2 {
		t.Errorf("got %v after %d iterations", err, reached)
	}
}
