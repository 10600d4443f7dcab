package solver_test

import (
	"context"
	"fmt"
	"log"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
)

// chain returns three pixels in a row, of which the middle one leans away from
// its neighbours. Row k*3+i of P is label k at pixel i.
func chain() (solver.Model, *field.Field) {
	var entries []solver.Entry
	for _, row := range []int{0, 1, 3, 4} {
		entries = append(entries, solver.Entry{Row: row, Column: row + 1, Value: -2})
	}
	model, err := solver.NewSparse(3, 2, entries)
	if err != nil {
		log.Fatal(err)
	}
	return model, &field.Field{Shape: field.Shape{3}, Channels: 2, Data: []float32{0, 0.5, 0, 2, 0, 2}}
}

func ExampleSolve() {
	model, unary := chain()
	result, err := solver.Solve(context.Background(), model, unary, solver.Options{
		Method: solver.EuclideanFW, Iterations: 50, Tolerance: 1e-6, Trace: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, point := range result.Trace {
		fmt.Printf("iteration %d: energy %.2f\n", point.Iteration, point.Discrete)
	}
	fmt.Println(result.Labels, result.Reason)
	// Output:
	// iteration 0: energy 0.00
	// iteration 1: energy -1.50
	// [0 0 0] converged
}

// withPrior is r = Σ x log(x/prior): mean field that favours some labels.
type withPrior struct {
	solver.Entropy
	cost []float32 // −log prior, for each label
}

func (r withPrior) Minimize(block []float32) {
	for i := range block {
		block[i] += r.cost[i/field.BlockSize]
	}
	r.Entropy.Minimize(block)
}

func (r withPrior) Value(block []float32, pixels int) float64 {
	value := r.Entropy.Value(block, pixels)
	for i, x := range block {
		value += float64(x * r.cost[i/field.BlockSize])
	}
	return value
}

// A new regularizer is a new solver, with every step rule, the trace and the bounds.
func ExampleRegularizer() {
	model, unary := chain()
	result, err := solver.Solve(context.Background(), model, unary, solver.Options{
		Regularizer: withPrior{solver.Entropy{Lambda: 1}, []float32{4, 0}},
		StepRule:    solver.LineSearch, Iterations: 10,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Labels)
	// Output: [1 1 1]
}
