package graph

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/crfine/crfine/field"
)

func leastEnergy(m *Model) float64 {
	least := math.Inf(1)
	nodes, labels := m.Size()
	everyLabelling(nodes, labels, func(y []field.Label) { least = min(least, must(m.Energy(y))) })
	return least
}

// penalized returns the graph that Penalize implies, the plain way.
func penalized(g *Graph, y []field.Label, lambda float32, boundary bool) *Graph {
	next := *g
	next.Unary = slices.Clone(g.Unary)
	differs := map[int32]bool{}
	for _, ends := range g.Edges {
		if y[ends[0]] != y[ends[1]] {
			differs[ends[0]], differs[ends[1]] = true, true
		}
	}
	for i, label := range y {
		if !boundary || differs[int32(i)] {
			next.Unary[i*g.Labels+int(label)] += lambda
		}
	}
	return &next
}

// coarsen rounds energies to quarters, so that sums are exact and ties are common.
func coarsen(g *Graph) *Graph {
	for _, values := range [][]float32{g.Unary, g.Weights} {
		for i, v := range values {
			values[i] = float32(math.Round(float64(4*v))) / 4
		}
	}
	return g
}

func TestCutsAreOptimalUnderEveryPenalty(t *testing.T) {
	for seed := range 500 {
		r := seeded(seed)
		nodes := 1 + r.IntN(9)
		g := randomGraph(r, nodes, 2, randomEdges(r, nodes, r.IntN(20)))
		if seed%2 == 0 {
			coarsen(g)
		}
		if seed%3 == 0 && len(g.Edges) > 0 {
			g.Pairwise = uniform(r, 4*len(g.Edges), -1)
			for table := range slices.Chunk(g.Pairwise, 4) {
				table[1] = max(table[1], table[0]+table[3]-table[2]+0.01)
			}
		}
		search := must(must(New(g)).NewSearch())
		if seed%5 < 2 {
			search.flow.patience = 0 // so that it gathers
		}
		for range 6 {
			m, y := must(New(g)), must(search.Best(t.Context()))
			if got, want := must(m.Energy(y)), leastEnergy(m); math.Abs(got-want) > 1e-5 {
				t.Fatalf("seed %d: the cut has energy %v, the least is %v", seed, got, want)
			}
			boundary := r.IntN(2) == 0
			if err := search.Penalize(y, 0.25, boundary); err != nil {
				t.Fatal(err)
			}
			g = penalized(g, y, 0.25, boundary)
		}
	}
}

func TestReusedFlowEqualsAFreshCut(t *testing.T) {
	for seed := range 20 {
		r := seeded(seed)
		g := coarsen(randomGraph(r, 900, 2, append(gridEdges(30, 30), randomEdges(r, 900, 10*seed)...)))
		search := must(must(New(g)).NewSearch())
		if seed%4 == 1 {
			search.flow.patience = 100
		}
		for step := range 20 {
			y := must(search.Best(t.Context()))
			if !slices.Equal(y, must(must(New(g)).MAP(t.Context()))) {
				t.Fatalf("seed %d: solution %d differs from a fresh cut", seed, step)
			}
			for range 1 + step%2 {
				boundary := r.IntN(3) > 0
				if err := search.Penalize(y, 0.25, boundary); err != nil {
					t.Fatal(err)
				}
				g, y = penalized(g, y, 0.25, boundary), randomLabels(r, 900, 2)
			}
		}
	}
}

func TestLongPathsTakeLinearWork(t *testing.T) {
	const nodes = 8000
	for name, lean := range map[string]func(node int) float32{
		"one node against all": func(node int) float32 { return 1e-3 - 1e4*float32(1-min(node, 1)) },
		"two halves":           func(node int) float32 { return 1e-3 * float32(2-3*(2*node/nodes)) },
	} {
		for _, width := range []int{1, 4, 80} {
			r := seeded(width)
			g := randomGraph(r, nodes, 2, gridEdges(nodes/width, width))
			g.Weights = slices.Repeat([]float32{1000}, len(g.Edges))
			total := 0.0
			for i := range nodes {
				g.Unary[2*i], g.Unary[2*i+1] = lean(i)*(0.5+r.Float32()), 0
				total += float64(g.Unary[2*i])
			}
			m := must(New(g))
			search := must(m.NewSearch())
			// No edge is worth cutting, so all nodes take one label.
			if got, want := must(m.Energy(must(search.Best(t.Context())))), min(total, 0); math.Abs(got-want) > 1e-6 {
				t.Errorf("%s, %d wide: the energy is %v, want %v", name, width, got, want)
			}
			if search.flow.steps > 20*(nodes+len(m.arcs)) {
				t.Errorf("%s, %d wide: %d steps", name, width, search.flow.steps)
			}
		}
	}
}

func TestNoExpansionImprovesTheAnswer(t *testing.T) {
	for seed := range 100 {
		r := seeded(seed)
		const nodes, labels = 7, 4
		g := randomGraph(r, nodes, labels, randomEdges(r, nodes, 12))
		if seed%2 == 0 {
			g.Pairwise = []float32{0, 1, 2, 2, 1, 0, 1, 2, 2, 1, 0, 1, 2, 2, 1, 0}
		}
		search := must(must(New(g)).NewSearch())
		for range 3 {
			m, y := must(New(g)), must(search.Best(t.Context()))
			energy, moved := must(m.Energy(y)), make([]field.Label, nodes)
			for alpha := range field.Label(labels) {
				everyLabelling(nodes, 2, func(switches []field.Label) {
					for i := range moved {
						moved[i] = []field.Label{y[i], alpha}[switches[i]]
					}
					if better := must(m.Energy(moved)); better < energy-1e-5 {
						t.Fatalf("seed %d: %v has energy %v, below %v of %v", seed, moved, better, energy, y)
					}
				})
			}
			if err := search.Penalize(y, 0.5, false); err != nil {
				t.Fatal(err)
			}
			g = penalized(g, y, 0.5, false)
		}
	}
}

func TestExpansionWithAnyTableNeverRaisesTheEnergy(t *testing.T) {
	for seed := range 100 {
		r := seeded(seed)
		g := randomGraph(r, 8, 3, gridEdges(2, 4))
		g.Pairwise = uniform(r, 9*len(g.Edges), -1)
		m := must(New(g))
		cheapest := make([]field.Label, 8)
		for i := range cheapest {
			cheapest[i] = field.Label(slices.Index(g.Unary[3*i:], slices.Min(g.Unary[3*i:3*i+3])))
		}
		if got, start := must(m.Energy(must(m.MAP(t.Context())))), must(m.Energy(cheapest)); got > start {
			t.Fatalf("seed %d: the energy rose from %v to %v", seed, start, got)
		}
	}
}

func TestRepulsiveEdgeIsRefusedByTheCut(t *testing.T) {
	m := must(New(&Graph{Labels: 2, Unary: make([]float32, 4), Edges: [][2]int32{{0, 1}}, Weights: []float32{-1}}))
	if _, err := m.MAP(t.Context()); err == nil || !strings.Contains(err.Error(), "edge 0") {
		t.Fatalf("got %v, want an error that names the edge", err)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	nan := float32(math.NaN())
	for want, spoil := range map[string]func(*Graph){
		"0 labels":                func(g *Graph) { g.Labels = 0 },
		"unary has 7":             func(g *Graph) { g.Unary = g.Unary[:7] },
		"NaN at node 2, label 1":  func(g *Graph) { g.Unary[5] = nan },
		"weights has 1":           func(g *Graph) { g.Weights = g.Weights[:1] },
		"weight of edge 3":        func(g *Graph) { g.Weights[3] = nan },
		"joins nodes 1 and 4":     func(g *Graph) { g.Edges[0] = [2]int32{1, 4} },
		"joins nodes -1 and 0":    func(g *Graph) { g.Edges[0] = [2]int32{-1, 0} },
		"node 2 to itself":        func(g *Graph) { g.Edges[0] = [2]int32{2, 2} },
		"pairwise has 3":          func(g *Graph) { g.Pairwise = make([]float32, 3) },
		"value 1 of pairwise":     func(g *Graph) { g.Pairwise = []float32{0, nan, 0, 0} },
		"areas has 2":             func(g *Graph) { g.Areas = make([]float32, 2) },
		"area of node 1 is -1; e": func(g *Graph) { g.Areas = []float32{1, -1, 1, 1} },
	} {
		g := randomGraph(seeded(0), 4, 2, gridEdges(2, 2))
		spoil(g)
		if _, err := New(g); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
