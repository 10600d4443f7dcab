package dense_test

import (
	"sync/atomic"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/solver"
)

var wideShape = field.Shape{150, 260}

// wideScene has patches much wider than a cell, of a few of the labels. The
// scores' patches are shifted, and lead by so much, give or take their noise.
func wideScene(labels int, lead, noise float32) (image, unary *field.Field) {
	random := seeded(labels)
	image, unary = uniform(random, wideShape, 3, 0, 30), uniform(random, wideShape, labels, 0, noise)
	palette := uniform(random, field.Shape{6}, 3, 0, 90)
	patch := func(y, x int) int { return (x+y/3)/110 + 3*((y+x/7)/100) }
	for i := range wideShape.Pixels() {
		y, x := i/wideShape[1], i%wideShape[1]
		for c := range 3 {
			image.Plane(c)[i] += palette.Plane(c)[patch(y, x)]
		}
		unary.Plane(min(5, patch(y+9, x+14)) % labels)[i] -= lead
	}
	return image, unary
}

func TestRestingCellsKeepTheSolution(t *testing.T) {
	for name, c := range map[string]struct {
		method              solver.Method
		labels, iterations  int
		lead, noise, weight float32
	}{
		"sharp":         {solver.MeanField, 3, 10, 6, 2, 4},
		"two labels":    {solver.MeanField, 2, 10, 3, 3, 4},
		"many labels":   {solver.MeanField, 21, 6, 5, 3, 4},
		"near uniform":  {solver.MeanField, 4, 10, 0.05, 0.1, 10},
		"moving fronts": {solver.MeanField, 4, 50, 0.5, 1, 50},
		"l2fw":          {solver.EuclideanFW, 4, 10, 2, 2, 2},
		"fw":            {solver.FrankWolfe, 3, 10, 2, 2, 4},
		"efw":           {solver.EntropicFW, 3, 10, 3, 2, 4},
	} {
		if testing.Short() && name != "sharp" {
			continue
		}
		image, unary := wideScene(c.labels, c.lead, c.noise)
		model := photoModel(t, image, c.labels, 0, dense.Potts(float64(c.weight)), dense.Potts(float64(c.weight)))
		options := solver.Options{Method: c.method, Iterations: c.iterations}
		labels, mass := disagreement(must(solver.Solve(t.Context(), model, unary, options)), must(solver.Solve(t.Context(), withoutShortcuts(t, model), unary, options)))
		if t.Logf("%s: %.1e of the labels and %.1e of the mass differ", name, labels, mass); !(labels <= 5e-4 && mass <= 5e-4) {
			t.Errorf("%s is too far from the plain solution", name)
		}
	}
}

type countedReads struct {
	field.Source
	reads atomic.Int64
}

func (c *countedReads) ReadBlock(dst []float32, block int) {
	c.reads.Add(1)
	c.Source.ReadBlock(dst, block)
}

func TestSettledPixelsAreNotVisited(t *testing.T) {
	const iterations = 20
	image, unary := wideScene(2, 0, 1)
	for i := range unary.Plane(0) {
		unary.Plane(min(1, i/20000))[i] -= 8 // the border runs along the rows
	}
	model, counted := photoModel(t, image, 2, 0, dense.Potts(3), dense.Potts(4)), &countedReads{Source: unary}
	must(solver.Solve(t.Context(), model, counted, solver.Options{Iterations: iterations}))
	if sweeps := counted.reads.Load() / int64(vec.Blocks(wideShape.Pixels())); sweeps > iterations/2 {
		t.Errorf("%d iterations read the energies %d times over", iterations, sweeps)
	}
}
