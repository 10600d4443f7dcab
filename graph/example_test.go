package graph_test

import (
	"context"
	"fmt"
	"log"

	"github.com/crfine/crfine/graph"
)

// In a chain of three nodes, the middle one mildly prefers label 0, but its
// neighbours win it over.
func Example() {
	ctx := context.Background()
	model, err := graph.New(&graph.Graph{
		Labels:  2,
		Unary:   []float32{2, 0, 0, 0.5, 2, 0},
		Edges:   [][2]int32{{0, 1}, {1, 2}},
		Weights: []float32{1, 1},
	})
	if err != nil {
		log.Fatal(err)
	}
	labels, err := model.MAP(ctx)
	if err != nil {
		log.Fatal(err)
	}
	beliefs, err := model.Marginals(ctx, graph.Propagation{Temperature: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v %.2f %v\n", labels, beliefs.Marginals.Plane(1), beliefs.Converged)
	// Output: [1 1 1] [0.89 0.73 0.89] true
}
