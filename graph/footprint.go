package graph

// Footprint is the most bytes that the work on a graph takes, beyond the graph itself.
type Footprint struct {
	Model float64
	// A Search takes Penalties more once it has any.
	Search, Penalties float64
	// Propagation is one call of Marginals or Ball, less its result.
	Propagation float64
}

// FootprintOf returns the footprint of any graph of these sizes.
func FootprintOf(nodes, edges, labels int) Footprint {
	n, m, k := float64(nodes), float64(edges), float64(labels)
	f := Footprint{
		Model:  12*n + 52*m, // with the couplings of two temperatures
		Search: 64*n + 16*m,
		// A float64 for each label of each node and arc, which the pool may round up
		// by half. The cardinality tree has some 12 counts for each node, in lists that grow.
		Propagation: 12*k*(n+2*m) + 8*m + 400*n,
	}
	if labels != 2 {
		f.Penalties = 8 * n * k
	}
	return f
}
