package solver_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
)

var rivals = []solver.Method{solver.PGM, solver.ADMM, solver.EMD}

func frankWolfeMethods() []solver.Method {
	return slices.DeleteFunc(solver.Methods(), func(m solver.Method) bool { return slices.Contains(rivals, m) })
}

func maxDifference(a, b []float64) float64 { return floats.Distance(a, b, math.Inf(1)) }

// checkIterates compares each iterate, and its line of the trace, with the reference.
func checkIterates(t *testing.T, q problem, model solver.Model, o solver.Options, tolerance float64) {
	t.Helper()
	want, f := q.iterates(o), q.objective(o)
	traced := o
	traced.Trace = true
	whole := q.solveOn(t, model, traced)
	if len(whole.Trace) != len(want) || whole.Iterations != o.Iterations || whole.Reason != solver.IterationLimit {
		t.Fatalf("%d points in the trace, %d iterations, reason %q", len(whole.Trace), whole.Iterations, whole.Reason)
	}
	var got *solver.Result
	for k, x := range want {
		o.Iterations = k
		got = q.solveOn(t, model, o)
		if off := maxDifference(widen(got.Probs.Data), x); !(off <= tolerance) {
			t.Fatalf("iterate %d is off by %g", k, off)
		}
		x = widen(got.Probs.Data)
		_, gap := f.direction(x)
		point := whole.Trace[k]
		traced := []float64{float64(point.Iteration), point.Energy, point.Objective, point.Discrete, point.Gap}
		expected := []float64{float64(k), q.energy(x), f.value(x), q.energy(q.vertex(got.Labels)), max(0, gap)}
		if !floats.EqualApprox(traced, expected, 2e-4) {
			t.Errorf("trace of iterate %d is %v; want %v", k, traced, expected)
		}
	}
	if off := maxDifference(widen(whole.Probs.Data), widen(got.Probs.Data)); off > 1e-6 {
		t.Errorf("tracing moved the result by %g", off)
	}
}

func TestIteratesMatchFloat64(t *testing.T) {
	q := randomProblem(1, 5, 3, 2)
	for _, method := range solver.Methods() {
		rules := solver.StepRules()
		if slices.Contains(rivals, method) {
			rules = rules[:3]
		}
		if testing.Short() {
			rules = nil
		}
		base := solver.Options{Method: method, Iterations: 4, Lambda: 0.8, Exponent: 1.4, Step: 1, Curvature: q.topEigenvalue()}
		for _, rule := range rules {
			for _, step := range []float64{1, 0.4} {
				o, tolerance := base, 1e-4
				o.StepRule, o.Step = rule, step
				if rule == solver.LineSearch {
					tolerance = 5e-3 // the objective is flat at its minimum
				}
				t.Run(fmt.Sprint(method, " ", rule, " ", step), func(t *testing.T) { checkIterates(t, q, q.matrix(t), o, tolerance) })
			}
		}
		t.Run(string(method)+" own steps and start", func(t *testing.T) {
			o := base
			o.Steps, o.Start = []float64{0.9, 0.3, 0.6}, q.field(q.perPixel(randomProblem(2, q.n, q.k, 0).u, softmin))
			checkIterates(t, q, q.matrix(t), o, 1e-4)
		})
	}
}

func TestIteratesMatchAcrossBlocks(t *testing.T) {
	q := randomProblem(3, field.BlockSize+7, 2, 1.5)
	model := q.matrix(t)
	for _, method := range []solver.Method{solver.EuclideanFW, solver.ConvexFW, solver.PGM, solver.ADMM, solver.EMD} {
		o := solver.Options{Method: method, Iterations: 2, Lambda: 1, Step: 1, StepRule: solver.LineSearch}
		if slices.Contains(rivals, method) {
			o.StepRule = solver.Constant
		}
		t.Run(string(method), func(t *testing.T) { checkIterates(t, q, model, o, 1e-4) })
	}
}

// A concave model skips the work of these rules, and must end up in the same place.
func TestConcaveModelsTakeWholeSteps(t *testing.T) {
	q := concaveProblem(4, 6, 3, 3)
	for _, method := range []solver.Method{solver.MeanField, solver.EuclideanFW, solver.CCCP, solver.ConvexFW} {
		o := solver.Options{Method: method, Iterations: 3, Lambda: 1, StepRule: solver.LineSearch}
		checkIterates(t, q, promisedConcave{q.matrix(t)}, o, 1e-4)
	}
}

func TestStartNeedNotSumToOne(t *testing.T) {
	q := randomProblem(5, 6, 3, 2)
	start := q.field(mix(0.3, q.u, 0, q.u))
	want := q.perPixel(q.gradient(widen(start.Data)), softmin)
	// The result overwrites the start, as in pydensecrf's stepInference.
	q.solve(t, solver.Options{Iterations: 1, Start: start, Probs: start})
	if off := maxDifference(widen(start.Data), want); off > 1e-5 {
		t.Errorf("off by %g", off)
	}
}

// The conditions are c + r′(p) = τ where p > 0, and c + r′(0) ≥ τ elsewhere. As
// r′ can be infinitely steep, p need only be within a tolerance of meeting them.
func TestSubproblemsAreSolvedOptimally(t *testing.T) {
	type pair struct {
		r solver.Regularizer
		g penalty
	}
	pairs := []pair{{solver.None{}, power(0, 2)}}
	for _, lambda := range []float64{0.05, 1, 30} {
		pairs = append(pairs,
			pair{solver.Euclidean{Lambda: lambda}, euclidean(lambda)},
			pair{solver.Entropy{Lambda: lambda}, entropy(lambda, 0)},
			pair{solver.BinaryEntropy{Lambda: lambda}, binaryEntropy(lambda)},
			pair{solver.CCCPRegularizer(lambda * lambda), entropy(1, lambda*lambda)})
		for _, q := range []float64{1.01, 1.5, 2, 2.5, 4} {
			pairs = append(pairs, pair{solver.Power{Lambda: lambda, Exponent: q}, power(lambda, q)})
		}
	}
	const tolerance = 1e-4
	random := rand.New(rand.NewPCG(6, 0))
	for _, c := range pairs {
		for _, labels := range []int{1, 2, 5, 21, 150} {
			block := make([]float32, labels*field.BlockSize)
			for i := range block {
				// Lanes range from exact ties to costs that are far apart.
				spread := []float64{0, 0.01, 0.3, 1, 5, 100}[i%6]
				block[i] = float32(math.Round(spread*random.NormFloat64()*1024) / 1024)
			}
			costs := widen(block)
			c.r.Minimize(block)
			if got, want := c.r.Value(block, field.BlockSize), c.g.sum(widen(block)); math.Abs(got-want) > 1e-4*(1+math.Abs(want)) {
				t.Errorf("%T%v: value %g; want %g", c.r, c.r, got, want)
			}
			for j := range field.BlockSize {
				sum, atLeast, atMost := 0.0, math.Inf(-1), math.Inf(1)
				for i := j; i < len(block); i += field.BlockSize {
					p := float64(block[i])
					if sum += p; p < 0 {
						t.Fatalf("%T%v: p = %g", c.r, c.r, p)
					}
					if p > tolerance {
						atLeast = max(atLeast, costs[i]+c.g.slope(p-tolerance))
					}
					if p < 1-tolerance {
						atMost = min(atMost, costs[i]+c.g.slope(p+tolerance))
					}
				}
				if !(math.Abs(sum-1) < min(1e-5, 5e-7*float64(labels)) && atLeast <= atMost+1e-5) {
					t.Fatalf("%T%v, %d labels, lane %d: sum %g, and τ must lie in [%g, %g]", c.r, c.r, labels, j, sum, atLeast, atMost)
				}
			}
		}
	}
}
