package graph

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/crfine/crfine/field"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 7)) }

func gridEdges(height, width int) (edges [][2]int32) {
	for i := range int32(height * width) {
		if (i+1)%int32(width) != 0 {
			edges = append(edges, [2]int32{i, i + 1})
		}
		if i >= int32(width) {
			edges = append(edges, [2]int32{i, i - int32(width)})
		}
	}
	return edges
}

func treeEdges(r *rand.Rand, nodes int) (edges [][2]int32) {
	order := r.Perm(nodes)
	for i := 1; i < nodes; i++ {
		edges = append(edges, [2]int32{int32(order[i]), int32(order[r.IntN(i)])})
	}
	return edges
}

// randomEdges may join two nodes more than once.
func randomEdges(r *rand.Rand, nodes, tries int) (edges [][2]int32) {
	for range tries {
		if a, b := r.IntN(nodes), r.IntN(nodes); a != b {
			edges = append(edges, [2]int32{int32(a), int32(b)})
		}
	}
	return edges
}

// uniform returns numbers from low to 1.
func uniform(r *rand.Rand, count int, low float32) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = low + (1-low)*r.Float32()
	}
	return values
}

func randomGraph(r *rand.Rand, nodes, labels int, edges [][2]int32) *Graph {
	return &Graph{Labels: labels, Unary: uniform(r, nodes*labels, -1), Edges: edges, Weights: uniform(r, len(edges), 0)}
}

func randomLabels(r *rand.Rand, nodes, labels int) []field.Label {
	y := make([]field.Label, nodes)
	for i := range y {
		y[i] = field.Label(r.IntN(labels))
	}
	return y
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// everyLabelling visits all labellings, in one reused slice.
func everyLabelling(nodes, labels int, visit func(y []field.Label)) {
	y := make([]field.Label, nodes)
	for code := range int(math.Pow(float64(labels), float64(nodes))) {
		for i := range y {
			y[i], code = field.Label(code%labels), code/labels
		}
		visit(y)
	}
}

func distance(a, b []field.Label) (count int) {
	for i := range a {
		if a[i] != b[i] {
			count++
		}
	}
	return count
}

// enumerate returns exact beliefs about a ball.
func enumerate(m *Model, center []field.Label, radius int, temperature float64) *Beliefs {
	nodes, labels := m.Size()
	b := &Beliefs{Marginals: field.New(field.Shape{nodes}, labels), LogZ: math.Inf(-1)}
	inBall := func(visit func(y []field.Label, score float64)) {
		everyLabelling(nodes, labels, func(y []field.Label) {
			if distance(y, center) <= radius {
				visit(y, -must(m.Energy(y))/temperature)
			}
		})
	}
	inBall(func(_ []field.Label, score float64) { b.LogZ = logAdd(b.LogZ, score) })
	sums := make([]float64, nodes*labels)
	inBall(func(y []field.Label, score float64) {
		for i, label := range y {
			sums[int(label)*nodes+i] += math.Exp(score - b.LogZ)
		}
	})
	for i, sum := range sums {
		b.Marginals.Data[i] = float32(sum)
	}
	return b
}

func checkBeliefs(t *testing.T, got, want *Beliefs, tolerance float64) {
	t.Helper()
	if !(math.Abs(got.LogZ-want.LogZ) <= tolerance*max(1, 1e-3*math.Abs(want.LogZ))) {
		t.Fatalf("log Z is %v, want %v", got.LogZ, want.LogZ)
	}
	for i, p := range got.Marginals.Data {
		if !(math.Abs(float64(p-want.Marginals.Data[i])) <= max(tolerance, 2e-7)) {
			t.Fatalf("marginal %d is %v, want %v", i, p, want.Marginals.Data[i])
		}
	}
}
