package pipeline

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/solver"
)

// smallDense returns a model on a 20 × 30 grid with three labels and random unary energies.
func smallDense(t *testing.T, weight float64) (decide.Model, *dense.Model, *field.Field) {
	t.Helper()
	rng, unary := rand.New(rand.NewPCG(1, 1)), field.New(field.Shape{20, 30}, 3)
	for i := range unary.Data {
		unary.Data[i] = float32(rng.NormFloat64())
	}
	kernel, err := dense.NewKernel(t.Context(), dense.Spatial(unary.Shape, 2), dense.KernelOptions{})
	if err != nil {
		t.Fatal(err)
	}
	pairwise, err := dense.NewModel(600, 3, dense.Term{Kernel: kernel, Compatibility: dense.Potts(weight)})
	if err != nil {
		t.Fatal(err)
	}
	return &denseModel{pairwise: pairwise, unary: unary, options: solver.Options{Iterations: 30}}, pairwise, unary
}

func bestOfDense(t *testing.T, m decide.Model) (decide.Search, []field.Label) {
	t.Helper()
	search, _ := m.NewSearch()
	labels, err := search.Best(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return search, labels
}

func TestDenseBallWithoutPairsIsExact(t *testing.T) {
	m, _, unary := smallDense(t, 0)
	for _, temperature := range []float64{0.5, 3} {
		want := 0.0
		for i := range 600 {
			sum := 0.0
			for k := range 3 {
				sum += math.Exp(-float64(unary.Plane(k)[i]) / temperature)
			}
			want += math.Log(sum)
		}
		ball, err := m.Ball(t.Context(), nil, 0, temperature)
		if err != nil || math.Abs(ball.LogMass-want) > 1e-2 || ball.Unconverged {
			t.Errorf("T = %v: log mass %v, want %v (%v)", temperature, ball.LogMass, want, err)
		}
	}
}

func TestDenseBallIsAConstrainedFixedPoint(t *testing.T) {
	m, pairwise, unary := smallDense(t, 1)
	_, center := bestOfDense(t, m)
	previous := math.Inf(-1)
	for _, radius := range []int{1, 20, 150, 599} {
		ball, err := m.Ball(t.Context(), center, radius, 1)
		if err != nil {
			t.Fatal(err)
		}
		x, gradient := ball.Marginals, field.New(unary.Shape, 3)
		if err := pairwise.Product(t.Context(), gradient, x, field.OperatorOptions{}); err != nil {
			t.Fatal(err)
		}
		// At a fixed point log x + ∇E is the same for all labels, less τ away from the centre.
		distance, penalties := 0.0, []float64{}
		level := func(k, i int) float64 {
			return math.Log(float64(x.Plane(k)[i])) + float64(gradient.Plane(k)[i]+unary.Plane(k)[i])
		}
		for i, c := range center {
			distance += 1 - float64(x.Plane(int(c))[i])
			penalties = append(penalties, level(int(c), i)-level(int(c+1)%3, i))
		}
		low, high := slices.Min(penalties), slices.Max(penalties)
		binding := radius < 599
		if high-low > 0.02 || binding != (low > 0.02) || distance > float64(radius) || binding && distance < 0.99*float64(radius) {
			t.Errorf("radius %d: expected distance %v, τ from %v to %v", radius, distance, low, high)
		}
		energy, _ := pairwise.Energy(t.Context(), unary, x, 1)
		want := -energy
		for _, p := range x.Data {
			want -= float64(p) * math.Log(float64(p))
		}
		if math.Abs(ball.LogMass-want) > 0.02 || ball.LogMass <= previous || ball.Unconverged {
			t.Errorf("radius %d: log mass %v, want %v and more than %v", radius, ball.LogMass, want, previous)
		}
		previous = ball.LogMass
	}
}

func TestColdDenseBallAroundABadCentreKeepsItsRadius(t *testing.T) {
	m, _, _ := smallDense(t, 1)
	ball, err := m.Ball(t.Context(), make([]field.Label, 600), 10, 1e-3)
	if err != nil {
		t.Fatal(err)
	}
	if stayed := vec.Sum(ball.Marginals.Plane(0)); !(stayed >= 589.99) || math.IsNaN(ball.LogMass) {
		t.Errorf("%v pixels stay, with log mass %v", stayed, ball.LogMass)
	}
}

func TestDensePenaltiesFallOnTheLabelsTaken(t *testing.T) {
	for _, boundary := range []bool{false, true} {
		m, _, unary := smallDense(t, 4)
		search, labels := bestOfDense(t, m)
		if err := search.Penalize(labels, 0.5, boundary); err != nil {
			t.Fatal(err)
		}
		penalized := search.(*denseSearch).penalized
		for i, label := range labels {
			y, x := i/30, i%30
			differs := func(y, x int) bool { return y >= 0 && y < 20 && x >= 0 && x < 30 && labels[y*30+x] != label }
			for k := range 3 {
				want := unary.Plane(k)[i]
				if k == int(label) && (!boundary || differs(y-1, x) || differs(y+1, x) || differs(y, x-1) || differs(y, x+1)) {
					want += 0.5
				}
				if got := penalized.Plane(k)[i]; got != want {
					t.Fatalf("boundary %v: pixel %d, label %d has %v, want %v", boundary, i, k, got, want)
				}
			}
		}
	}
}
