package solver_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/crfine/crfine/solver"
)

// slack allows for float32.
const slack = 1e-4

// eachRun calls check on seeded models, indefinite and concave, for every
// Frank-Wolfe method and step rule. top is P's true curvature.
func eachRun(t *testing.T, seeds uint64, check func(t *testing.T, q problem, top float64, o solver.Options)) {
	t.Helper()
	if testing.Short() {
		t.Skip("these models are one block, so they run on one goroutine")
	}
	for seed := range seeds {
		q := randomProblem(seed, 3+int(seed%4), 2+int(seed%3), []float64{0.5, 2, 6}[seed%3])
		if seed%4 == 3 {
			q = concaveProblem(seed, q.n, q.k, 3)
		}
		top := q.topEigenvalue()
		for _, method := range frankWolfeMethods() {
			for _, rule := range solver.StepRules() {
				o := solver.Options{
					Method: method, StepRule: rule, Step: []float64{1, 0.6, 0.25, 0.1, 0.9}[seed%5], Iterations: 25,
					Lambda: []float64{0.3, 1.5}[seed%2], Exponent: []float64{1.5, 1.2, 3}[seed%3], Trace: true, Bounds: true,
				}
				if method == solver.CCCP {
					o.Curvature = top
				}
				t.Run(fmt.Sprint(seed, " ", method, " ", rule), func(t *testing.T) { check(t, q, top, o) })
			}
		}
	}
}

func TestEveryStepMeetsTheDescentInequality(t *testing.T) {
	eachRun(t, 4, func(t *testing.T, q problem, top float64, o solver.Options) {
		o.Iterations, o.Bounds = 4, false
		f, trace := q.objective(o), q.solve(t, o).Trace
		l, sigma := f.smoothness(top), f.g.convexity
		var before []float64
		for k, point := range trace {
			o.Iterations = k
			x := widen(q.solve(t, o).Probs.Data)
			if step := point.Step; step > 0 {
				moved := floats.Distance(x, before, 2) // α‖p − x‖
				promised := step*trace[k-1].Gap - moved*moved/2*(l+sigma-sigma/step)
				if fall := f.value(before) - f.value(x); fall < promised-slack {
					t.Errorf("step %d lowered F by %g; promised %g", k, fall, promised)
				}
			}
			before = x
		}
	})
}

func TestAdaptiveStepsAndLineSearchNeverRise(t *testing.T) {
	eachRun(t, 12, func(t *testing.T, q problem, _ float64, o solver.Options) {
		if o.StepRule != solver.Adaptive && o.StepRule != solver.LineSearch && o.Method != solver.CCCP {
			return
		}
		trace := q.solve(t, o).Trace
		for k := 1; k < len(trace); k++ {
			if rise := trace[k].Objective - trace[k-1].Objective; !(rise < slack) {
				t.Errorf("step %d raised F by %g", k, rise)
			}
		}
	})
}

// rates returns the cells of the paper's table that apply to the steps α₀…α_k:
// bounds on the least gap of x⁰…xᵏ. fall(i) is F(xⁱ) − F*.
func rates(o solver.Options, steps []float64, fall func(i int) float64, l, sigma, diameter float64) map[string]float64 {
	cells, delta, count, alpha, omega := map[string]float64{}, fall(0), float64(len(steps)), o.Step, sigma/(l+sigma)
	add := func(column string, convex, concave float64) {
		cells["convex g, "+column] = convex
		if l == 0 {
			cells["concave f, "+column] = concave
		}
	}
	strong := func(column string, bound float64) {
		if sigma > 0 {
			cells["strongly convex g, "+column] = bound
		}
	}
	switch o.StepRule {
	case solver.Constant:
		add("constant", delta/(alpha*count)+l*diameter*diameter*alpha/2, delta/(alpha*count))
		if alpha >= 2*omega {
			strong("long constant", delta/(alpha*count)+((l+sigma)*alpha-sigma)/2*diameter*diameter)
		} else {
			strong("short constant", delta/(alpha*min(1, 2-alpha/omega)*count))
		}
	case solver.Length:
		add("length", delta*diameter/(alpha*count)+l*diameter*alpha/2, delta*diameter/(alpha*count))
		strong("length", math.Pow(delta/(alpha*math.Sqrt(2*sigma)*count)+(l+sigma)*alpha/(2*math.Sqrt(2*sigma)), 2))
	case solver.Harmonic, solver.InverseSqrt:
		add("non-summable", (delta+l*diameter*diameter/2*floats.Dot(steps, steps))/floats.Sum(steps), delta/floats.Sum(steps))
		if from := slices.IndexFunc(steps, func(step float64) bool { return step <= omega }); from >= 0 {
			strong("non-summable", fall(from)/floats.Sum(steps[from:]))
		}
	default:
		add("adaptive", max(2*delta/count, math.Sqrt(2*l*delta)*diameter/math.Sqrt(count)), 2*delta/count)
		strong("adaptive", delta/(omega*count))
	}
	return cells
}

func TestEveryCellOfTheTableOfRates(t *testing.T) {
	seen := map[string]bool{}
	eachRun(t, 12, func(t *testing.T, q problem, top float64, o solver.Options) {
		f, result := q.objective(o), q.solve(t, o)
		l := f.smoothness(top)
		if l < 1e-9 {
			l = 0
		}
		// The run's lowest F is at least F*, so the test is stricter than the table.
		lowest, least := math.Inf(1), math.Inf(1)
		for _, point := range result.Trace {
			lowest = min(lowest, point.Objective)
		}
		fall := func(i int) float64 { return result.Trace[i].Objective - lowest + slack }
		var steps []float64
		for k, next := range result.Trace[1:] {
			steps, least = append(steps, next.Step), min(least, result.Trace[k].Gap)
			for cell, bound := range rates(o, steps, fall, l, f.g.convexity, math.Sqrt(2*float64(q.n))) {
				if seen[cell] = true; !(least <= bound+slack) {
					t.Fatalf("%s: after %d steps the least gap is %g, above %g", cell, k+1, least, bound)
				}
			}
		}
		b := result.Bounds
		if b.Gap == nil || b.LeastGap > *b.Gap+slack || b.LeastGap > least {
			t.Fatalf("the least gap is %g, and the run's own bounds are %+v", least, b)
		}
		if b.Smoothness < l-1e-3 || b.Smoothness > 1.01*l+0.01 {
			t.Errorf("L is estimated as %g, and is %g", b.Smoothness, l)
		}
		fall = func(i int) float64 { return result.Trace[i].Objective - lowest }
		for cell, bound := range rates(o, steps, fall, b.Smoothness, b.Convexity, b.Diameter) {
			if *b.Gap > bound*(1+slack)+slack {
				t.Errorf("the run's bound is %g, but the cell %q gives %g", *b.Gap, cell, bound)
			}
		}
	})
	if len(seen) != 13 {
		t.Errorf("the runs reached %d of the 13 cells: %v", len(seen), seen)
	}
}

// globalMinimum starts from every labelling, and keeps the lowest objective.
func globalMinimum(t *testing.T, q problem, o solver.Options) (best *solver.Result) {
	lowest, f, labels := math.Inf(1), q.objective(o), make([]uint16, q.n)
	for code := range int(math.Pow(float64(q.k), float64(q.n))) {
		for i := range labels {
			labels[i], code = uint16(code%q.k), code/q.k
		}
		o.Start = q.field(q.vertex(labels))
		result := q.solve(t, o)
		if value := f.value(widen(result.Probs.Data)); value < lowest {
			best, lowest = result, value
		}
	}
	return best
}

func TestRoundedEnergyIsWithinItsBound(t *testing.T) {
	for seed := range uint64(4) {
		q := randomProblem(seed, 3+int(seed%2), 3-int(seed%2), 3)
		n, k, optimum := float64(q.n), float64(q.k), q.optimum()
		var eigen mat.EigenSym
		eigen.Factorize(q.p, false)
		nearest := math.Sqrt(n*(1-1/k)) * (floats.Norm(q.u, 2) + math.Sqrt(n)*floats.Norm(eigen.Values(nil), math.Inf(1)))
		const lambda = 0.2
		for method, spread := range map[solver.Method]float64{
			solver.FrankWolfe: 0, solver.EuclideanFW: lambda * n * (1 - 1/k) / 2, solver.EntropicFW: lambda * n * math.Log(k),
		} {
			for rounding, cost := range map[solver.Rounding]float64{solver.Nearest: nearest, solver.Descent: 0} {
				best := globalMinimum(t, q, solver.Options{
					Method: method, Lambda: lambda, StepRule: solver.Adaptive, Iterations: 30, Rounding: rounding, Bounds: true,
				})
				if got := []float64{best.Bounds.Relaxation, best.Bounds.Rounding}; !floats.EqualApprox(got, []float64{spread, cost}, 1e-3) {
					t.Errorf("seed %d, %s, %s: bounds %v; want %g and %g", seed, method, rounding, got, spread, cost)
				}
				if excess := q.energy(q.vertex(best.Labels)) - optimum; excess > spread+cost+slack {
					t.Errorf("seed %d, %s, %s: %g above the optimum; at most %g", seed, method, rounding, excess, spread+cost)
				}
			}
		}
	}
}

func TestDescentRoundingNeverRaisesTheEnergy(t *testing.T) {
	nearestRose := false
	for seed := range uint64(90) {
		q := randomProblem(seed, 7, 3, 5)
		model := q.matrix(t)
		switch seed % 3 {
		case 1:
			model = struct{ solver.Model }{model} // its entries must be probed
		case 2:
			q = concaveProblem(seed, 7, 3, 5)
			model = promisedConcave{q.matrix(t)}
		}
		o := solver.Options{Iterations: int(seed % 2), Rounding: solver.Descent}
		result := q.solveOn(t, model, o)
		relaxed := q.energy(widen(result.Probs.Data))
		if rounded := q.energy(q.vertex(result.Labels)); rounded > relaxed+slack {
			t.Errorf("seed %d: rounding took the energy from %g to %g", seed, relaxed, rounded)
		}
		o.Rounding = solver.Nearest
		nearestRose = nearestRose || q.energy(q.vertex(q.solveOn(t, model, o).Labels)) > relaxed+slack
	}
	if !nearestRose {
		t.Error("the models are too easy: nearest rounding never rose either")
	}
}

// Two pixels want to agree, and start out disagreeing. Updated at once, each
// takes the label that the other has just left.
func TestConvergentVariantsSettleWhereMeanFieldOscillates(t *testing.T) {
	q := problem{2, 2, mat.NewSymDense(4, nil), []float64{0, 1.2, 1, 0}}
	q.p.SetSym(0, 1, -8)
	q.p.SetSym(2, 3, -8)
	at := func(iterations int) []float64 {
		return widen(q.solve(t, solver.Options{Iterations: iterations}).Probs.Data)
	}
	if maxDifference(at(100), at(101)) < 0.9 || maxDifference(at(100), at(102)) > 1e-5 {
		t.Errorf("mean field does not oscillate: %v, %v", at(100), at(101))
	}
	for name, o := range map[string]solver.Options{
		"plain":       {},
		"damped":      {Step: 0.5},
		"adaptive":    {StepRule: solver.Adaptive},
		"line search": {StepRule: solver.LineSearch},
		"cccp":        {Method: solver.CCCP},
	} {
		o.Iterations, o.Tolerance, o.Trace = 100, 1e-5, true
		result := q.solve(t, o)
		_, gap := q.objective(solver.Options{Method: solver.MeanField}).direction(widen(result.Probs.Data))
		settled := result.Reason == solver.Converged && gap < 0.01 && result.Labels[0] == result.Labels[1]
		if settled == (name == "plain") {
			t.Errorf("%s: %s after %d iterations, with gap %g and labels %v", name, result.Reason, result.Iterations, gap, result.Labels)
		}
	}
}
