package dense_test

import (
	"math"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
)

// scores returns noisy unary energies for a photo. Each patch's own label is
// ahead of the other present ones by lead, and of the absent ones by gap.
func scores(shape field.Shape, labels, present int, lead, gap float32) *field.Field {
	random := seeded(labels)
	unary, order := uniform(random, shape, labels, 0, 2), random.Perm(labels)
	for place, label := range order {
		for i := range unary.Plane(label) {
			// The patches are shifted, so that the photo has something to correct.
			if place >= present {
				unary.Plane(label)[i] += gap
			} else if place != regionOf(shape, i+2, present) {
				unary.Plane(label)[i] += lead
			}
		}
	}
	return unary
}

// withoutShortcuts hides all that lets a solver or an operator skip work.
func withoutShortcuts(t *testing.T, model *dense.Model) solver.Model {
	pixels, labels := model.Size()
	wrap := func(data []float32) *field.Field {
		return &field.Field{Shape: field.Shape{pixels}, Channels: labels, Data: data}
	}
	return solver.Func{Pixels: pixels, Labels: labels, Product: func(dst, x []float32) error {
		return model.Product(t.Context(), wrap(dst), wrap(x), field.OperatorOptions{})
	}}
}

// disagreement returns the share of labels that differ, and of the probability that has moved.
func disagreement(got, want *solver.Result) (labels, mass float64) {
	n := float64(len(want.Labels))
	for i, label := range want.Labels {
		if got.Labels[i] != label {
			labels += 1 / n
		}
	}
	for i, p := range want.Probs.Data {
		mass += math.Abs(float64(got.Probs.Data[i]-p)) / 2 / n
	}
	return labels, mass
}

func TestSkippingFaintLabelsKeepsTheSolution(t *testing.T) {
	image := photo(seeded(1), oneStripe)
	for name, unary := range map[string]*field.Field{
		"sharp":             scores(oneStripe, 21, 5, 6, 12),
		"diffuse":           scores(oneStripe, 21, 5, 1, 3),
		"barely faint":      scores(oneStripe, 21, 5, 1.5, 5.7),
		"one label present": scores(oneStripe, 21, 1, 0, 6),
		"150 sharp":         scores(oneStripe, 150, 5, 6, 12),
		"150 diffuse":       scores(oneStripe, 150, 5, 1, 3),
		"150 barely faint":  scores(oneStripe, 150, 5, 1.5, 5.7),
	} {
		if testing.Short() && name != "barely faint" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			model := photoModel(t, image, unary.Channels, 0, dense.Potts(3), dense.Potts(4))
			for _, method := range solver.Methods() {
				options := solver.Options{Method: method, Iterations: 5, Curvature: 1e-9}
				want := must(solver.Solve(t.Context(), withoutShortcuts(t, model), unary, options))
				for _, options.KeepLabels = range []bool{false, true} {
					labels, mass := disagreement(must(solver.Solve(t.Context(), model, unary, options)), want)
					t.Logf("%s, KeepLabels %v: %.4f of the labels and %.4f of the mass differ", method, options.KeepLabels, labels, mass)
					if !(labels <= 0.003 && mass <= 0.005) {
						t.Errorf("%s with KeepLabels %v is too far from the plain solution", method, options.KeepLabels)
					}
				}
			}
		})
	}
}

func TestSmallestProblemsAreSolved(t *testing.T) {
	for _, shape := range []field.Shape{{1, 1}, {1, 7}, {200, 1}, {1, 1, 1}} {
		for _, labels := range []int{1, 2, 9} {
			model := photoModel(t, photo(seeded(2), shape), labels, 0, dense.Potts(3), dense.Potts(4))
			unary := uniform(seeded(3), shape, labels, 9, 10)
			clear(unary.Plane(labels - 1))
			for _, method := range solver.Methods() {
				result := must(solver.Solve(t.Context(), model, unary, solver.Options{Method: method, Iterations: 3}))
				for i, label := range result.Labels {
					if p := result.Probs.Plane(labels - 1)[i]; int(label) != labels-1 || !(p > 0.9 && p < 1.00001) {
						t.Fatalf("%s on %v with %d labels: pixel %d has label %d, and %v on the best", method, shape, labels, i, label, p)
					}
				}
			}
		}
	}
}
