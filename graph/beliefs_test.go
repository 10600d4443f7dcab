package graph

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/crfine/crfine/field"
)

var temperatures = []float64{1e-4, 0.02, 0.3, 1, 1e4}

func precise(temperature float64) Propagation {
	return Propagation{Temperature: temperature, Tolerance: 1e-9, MaxSweeps: 1000}
}

// logCounts returns the log of the summed odds of the sets of each size up to
// radius, without the node skip.
func logCounts(leave []float64, radius, skip int) []float64 {
	sums := []float64{0}
	for i, odds := range leave {
		if i == skip {
			continue
		}
		if len(sums) <= radius {
			sums = append(sums, math.Inf(-1))
		}
		for size := len(sums) - 1; size > 0; size-- {
			sums[size] = logAdd(sums[size], sums[size-1]+odds)
		}
	}
	return sums
}

func TestCardinalityMessagesAreExact(t *testing.T) {
	for seed := range 400 {
		r := seeded(seed)
		nodes := 2 + r.IntN([]int{6, 40, 600}[seed%3])
		radius := 1 + r.IntN(nodes-1)
		offset, spread := []float64{0, -6, 5, 2000}[r.IntN(4)], []float64{0, 1, 10, 40}[r.IntN(4)]
		ball := newBallFactor(nodes, radius)
		for i := range ball.leave {
			ball.leave[i] = offset + spread*r.NormFloat64()
		}
		ball.count()
		if want := floats.LogSumExp(logCounts(ball.leave, radius, -1)); !(math.Abs(ball.logSum-want) < 1e-9*max(1, want)) {
			t.Fatalf("seed %d: the log sum is %v, want %v", seed, ball.logSum, want)
		}
		for _, i := range []int{r.IntN(nodes), floats.MaxIdx(ball.leave), floats.MinIdx(ball.leave)} {
			others := logCounts(ball.leave, radius, i)
			if want := floats.LogSumExp(others[:radius]) - floats.LogSumExp(others); !(math.Abs(ball.gate[i]-want) < 1e-6) {
				t.Fatalf("seed %d: the message to node %d is %v, want %v", seed, i, ball.gate[i], want)
			}
		}
		ball.release()
	}
}

func TestBallsAreExactWithoutEdges(t *testing.T) {
	for seed := range 150 {
		r := seeded(seed)
		nodes, labels := 1+r.IntN(6), 1+r.IntN(4)
		g := randomGraph(r, nodes, labels, nil)
		if seed%4 == 0 {
			g.Unary[r.IntN(len(g.Unary))] = 10000
		}
		m, center, temperature := must(New(g)), randomLabels(r, nodes, labels), temperatures[seed%len(temperatures)]
		for radius := range nodes + 2 {
			checkBeliefs(t, must(m.Ball(t.Context(), center, radius, precise(temperature))), enumerate(m, center, radius, temperature), 1e-7)
		}
	}
}

func TestMarginalsAreExactOnTrees(t *testing.T) {
	for seed := range 150 {
		r := seeded(seed)
		nodes, labels := 2+r.IntN(5), 2+r.IntN(3)
		g := randomGraph(r, nodes, labels, treeEdges(r, nodes))
		switch seed % 4 {
		case 1:
			g.Pairwise = uniform(r, labels*labels*len(g.Edges), -1)
		case 2:
			g.Weights = uniform(r, len(g.Edges), -1)
		case 3:
			g.Unary[0] = 10000
		}
		m, center, temperature := must(New(g)), randomLabels(r, nodes, labels), temperatures[seed%len(temperatures)]
		got := must(m.Ball(t.Context(), center, nodes, precise(temperature)))
		if !got.Converged {
			t.Fatalf("seed %d: no convergence: %+v", seed, got)
		}
		checkBeliefs(t, got, enumerate(m, center, nodes, temperature), 1e-7)
	}
}

func TestBallOfRadiusZeroIsItsCenter(t *testing.T) {
	r := seeded(1)
	m, center := must(New(randomGraph(r, 6, 3, gridEdges(2, 3)))), randomLabels(r, 6, 3)
	checkBeliefs(t, must(m.Ball(t.Context(), center, 0, precise(0.5))), enumerate(m, center, 0, 0.5), 1e-12)
}

func TestFastMessagesEqualLogMessages(t *testing.T) {
	for seed := range 40 {
		r := seeded(seed)
		const nodes = 48
		labels, radius := 2+seed%3, []int{1, 5, 20, nodes}[seed%4]
		m := must(New(randomGraph(r, nodes, labels, gridEdges(6, 8))))
		s := setting{Model: m, center: randomLabels(r, nodes, labels), beta: 1, centered: radius < nodes}
		p := precise(1)
		want := must(s.propagate(t.Context(), newLogMessages(s), radius, p))
		p.Damping = []float64{0, 0.3}[seed/20]
		got := must(s.propagate(t.Context(), newMessages(s), radius, p))
		if !got.Converged || !want.Converged {
			t.Fatalf("seed %d: residuals %v and %v", seed, got.Residual, want.Residual)
		}
		checkBeliefs(t, got, want, 1e-6)
	}
}

func TestBallsAreStableAtAnyRadiusAndTemperature(t *testing.T) {
	const nodes = 144
	for _, labels := range []int{2, 4} {
		r := seeded(labels)
		g := randomGraph(r, nodes, labels, gridEdges(12, 12))
		for i := range 20 {
			g.Unary[i*7*labels] = 10000
		}
		m, center := must(New(g)), randomLabels(r, nodes, labels)
		for _, temperature := range []float64{1e-100, 1e-12, 1e-3, 0.02, 0.1, 1, 1e9, math.Inf(1)} {
			for _, radius := range []int{1, 2, 15, 100, nodes - 1} {
				b := must(m.Ball(t.Context(), center, radius, Propagation{Temperature: temperature, MaxSweeps: 30}))
				var total, moved float64
				for i, p := range b.Marginals.Data {
					if total += float64(p); int(center[i%nodes]) != i/nodes {
						moved += float64(p)
					}
				}
				if b.LogZ-b.LogZ != 0 || !(math.Abs(total-nodes) < 1e-3) || moved > float64(radius)+1e-3 {
					t.Errorf("%d labels, T = %v, radius %d: log Z %v, total %v, distance %v", labels, temperature, radius, b.LogZ, total, moved)
				}
			}
		}
	}
}

func TestConvergenceIsReported(t *testing.T) {
	m := must(New(randomGraph(seeded(2), 100, 2, gridEdges(10, 10))))
	if b := must(m.Marginals(t.Context(), Propagation{MaxSweeps: 2})); b.Converged || b.Sweeps != 2 || b.Residual < 1e-3 {
		t.Errorf("after two sweeps: converged %v, %d sweeps, residual %v", b.Converged, b.Sweeps, b.Residual)
	}
	if b := must(m.Marginals(t.Context(), Propagation{})); !b.Converged || b.Residual >= 1e-3 {
		t.Errorf("by default: converged %v, residual %v", b.Converged, b.Residual)
	}
	for _, p := range []Propagation{{Temperature: -1}, {Temperature: math.NaN()}, {Damping: 1}, {Tolerance: -1}, {MaxSweeps: -1}} {
		if _, err := m.Marginals(t.Context(), p); err == nil {
			t.Errorf("%+v was accepted", p)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Marginals(ctx, Propagation{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
}

// TestBetheBesideSampling repeats Figure 3a of Ahmed, Tarlow and Batra; -v prints it.
func TestBetheBesideSampling(t *testing.T) {
	const runs = 50
	samples := []int{10, 100, 1000, 10000}
	for _, side := range []int{3, 4} {
		nodes := side * side
		bethe, sampled := 0.0, make([]float64, len(samples))
		for seed := range runs {
			r := seeded(seed)
			g := randomGraph(r, nodes, 2, gridEdges(side, side))
			g.Pairwise = make([]float32, 4*len(g.Edges))
			for _, energies := range [][]float32{g.Unary, g.Pairwise} {
				for i := range energies {
					energies[i] = float32(r.ExpFloat64()) // −log of a uniform potential
				}
			}
			g.Weights = slices.Repeat([]float32{1}, len(g.Edges))
			m, center, radius := must(New(g)), randomLabels(r, nodes, 2), 1+r.IntN(side)

			var scores []float64
			for flips := range radius + 1 {
				for _, flipped := range combin.Combinations(nodes, flips) {
					y := slices.Clone(center)
					for _, i := range flipped {
						y[i] ^= field.Label(1)
					}
					scores = append(scores, -must(m.Energy(y)))
				}
			}
			exact := floats.LogSumExp(scores)
			bethe += math.Abs(must(m.Ball(t.Context(), center, radius, Propagation{})).LogZ-exact) / runs
			for i, count := range samples {
				drawn := make([]float64, count)
				for j := range drawn {
					drawn[j] = scores[r.IntN(len(scores))]
				}
				sampled[i] += math.Abs(floats.LogSumExp(drawn)+math.Log(float64(len(scores))/float64(count))-exact) / runs
			}
		}
		t.Logf("%d × %d: mean error in log mass: Bethe %.3f; %v samples %.3f", side, side, bethe, samples, sampled)
		if bethe >= sampled[0] {
			t.Errorf("Bethe's error %v is no less than that of ten samples, %v", bethe, sampled[0])
		}
	}
}
