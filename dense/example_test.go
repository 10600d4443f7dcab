package dense_test

import (
	"context"
	"fmt"
	"log"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
)

// The scores change label two pixels after the image's edge. An edge-aware kernel
// moves the boundary to the edge.
func Example() {
	ctx, shape := context.Background(), field.Shape{1, 8}
	image := &field.Field{Shape: shape, Channels: 1, Data: []float32{10, 12, 11, 200, 201, 199, 202, 200}}
	unary := &field.Field{Shape: shape, Channels: 2, Data: []float32{
		0, 0, 0, 0, 0, 3, 3, 3, // the energy of label 0
		3, 3, 3, 1, 1, 0, 0, 0, // and of label 1
	}}

	kernel, err := dense.NewKernel(ctx, dense.Bilateral(image, 20, 10), dense.KernelOptions{})
	if err != nil {
		log.Fatal(err)
	}
	model, err := dense.NewModel(shape.Pixels(), 2, dense.Term{Kernel: kernel, Compatibility: dense.Potts(5)})
	if err != nil {
		log.Fatal(err)
	}
	result, err := solver.Solve(ctx, model, unary, solver.Options{Iterations: 5})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Labels)
	// Output: [0 0 0 1 1 1 1 1]
}

// With M = I and rows that sum to 1, the product is a Gaussian mean. Here it
// averages within two clusters of points on a line.
func ExampleModel_Product() {
	ctx, shape := context.Background(), field.Shape{4}
	positions := &field.Field{Shape: shape, Channels: 1, Data: []float32{0, 0, 50, 50}}
	values := &field.Field{Shape: shape, Channels: 1, Data: []float32{1, 3, 10, 20}}

	kernel, err := dense.NewKernel(ctx, dense.Points(positions), dense.KernelOptions{Normalization: dense.NormalizeAfter})
	if err != nil {
		log.Fatal(err)
	}
	model, err := dense.NewModel(4, 1, dense.Term{Kernel: kernel, Compatibility: dense.Diagonal([]float64{1})})
	if err != nil {
		log.Fatal(err)
	}
	if err := model.Product(ctx, values, values, field.OperatorOptions{}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", values.Data)
	// Output: [2.0 2.0 15.0 15.0]
}

// A volume with thick slices takes a smaller σ across them. Its energy is lower
// when the labels agree.
func ExampleModel_Energy() {
	ctx, shape := context.Background(), field.Shape{4, 16, 16}
	kernel, err := dense.NewKernel(ctx, dense.Spatial(shape, 1, 3, 3), dense.KernelOptions{Normalization: dense.NormalizeAfter})
	if err != nil {
		log.Fatal(err)
	}
	model, err := dense.NewModel(shape.Pixels(), 2, dense.Term{Kernel: kernel, Compatibility: dense.Potts(1)})
	if err != nil {
		log.Fatal(err)
	}
	unary, same, alternating := field.New(shape, 2), field.New(shape, 2), field.New(shape, 2)
	for i := range shape.Pixels() {
		same.Plane(0)[i], alternating.Plane(i % 2)[i] = 1, 1
	}
	for _, x := range []*field.Field{same, alternating} {
		energy, err := model.Energy(ctx, unary, x, 0)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.2f per voxel\n", energy/float64(shape.Pixels()))
	}
	// Output:
	// -0.50 per voxel
	// -0.25 per voxel
}
