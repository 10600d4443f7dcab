package dense_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

// A spatial kernel is built without hashing. The same positions given as values are hashed.
func TestGridsMatchTheirPositionsAsPoints(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	shapes := []field.Shape{{700, 500}, {40, 60, 70}, {1, 9000}, {9000, 1}, {30000}}
	if testing.Short() {
		shapes = shapes[2:]
	}
	for range 60 {
		shape := make(field.Shape, 1+random.IntN(4))
		for axis := range shape {
			shape[axis] = 1 + random.IntN([]int{3000, 170, 30, 9}[len(shape)-1])
		}
		shapes = append(shapes, shape)
	}
	for trial, shape := range shapes {
		d, n := len(shape), shape.Pixels()
		grid := dense.Features{Shape: shape, AxisSigma: make([]float64, d), Origin: make([]int, d)}
		points := dense.Features{Shape: shape, Values: field.New(shape, d), ValueSigma: make([]float64, d)}
		for axis := range shape {
			grid.AxisSigma[axis], grid.Origin[axis] = []float64{1, 1.3, 0.7, 3, 40}[random.IntN(2+min(trial, 3))], random.IntN(2)*random.IntN(3000)
			points.ValueSigma[d-1-axis] = grid.AxisSigma[axis]
			for i := range n {
				points.Values.Plane(d - 1 - axis)[i] = float32(grid.Origin[axis] + i/shape[axis+1:].Pixels()%shape[axis])
			}
		}
		x := field.New(shape, 5)
		for i := range x.Data {
			x.Data[i] = random.Float32()
		}
		if trial%3 == 2 {
			grid.Valid = make([]bool, n)
			for i := range n {
				grid.Valid[i] = i/400%3 != 0 && random.IntN(4) > 0
			}
			points.Valid = grid.Valid
		}
		filter := func(f dense.Features) []float32 {
			kernel, product := must(dense.NewKernel(t.Context(), f, dense.KernelOptions{})), field.New(shape, 5)
			defer kernel.Release()
			model := must(dense.NewModel(n, 5, dense.Term{Kernel: kernel, Compatibility: dense.Potts(1)}))
			if err := model.Product(t.Context(), product, x, field.OperatorOptions{Transpose: trial%2 == 1}); err != nil {
				t.Fatal(err)
			}
			return product.Data
		}
		got, want := filter(grid), filter(points)
		for i := range want {
			if !(math.Abs(float64(got[i]-want[i])) < 1e-5) {
				t.Fatalf("shape %v, σ %v, origin %v: value %d is %v, want %v", shape, grid.AxisSigma, grid.Origin, i, got[i], want[i])
			}
		}
	}
}
