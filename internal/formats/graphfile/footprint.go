package graphfile

import "github.com/crfine/crfine/decide"

// footprint is the most bytes that package graph takes for its work, beyond the graph itself.
type footprint struct {
	Model float64
	// A Search takes Penalties more once it has any.
	Search, Penalties float64
	// Propagation is one call of Marginals or Ball, less its result.
	Propagation float64
}

// footprintOf returns the footprint of any graph of these sizes.
func footprintOf(nodes, edges, labels int) footprint {
	n, m, k := float64(nodes), float64(edges), float64(labels)
	f := footprint{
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

// sessionBytes bounds the memory of a [decide.Session] on a graph of these sizes,
// which uses the options with so many values of Lambda. Each thread takes perThread more.
func sessionBytes(o decide.Options, nodes, edges, labels, lambdas int) (shared, perThread float64) {
	o = o.Effective()
	f, n, k := footprintOf(nodes, edges, labels), float64(nodes), float64(labels)
	runs, m := float64(lambdas), float64(o.Candidates)
	marginals := 4 * n * k
	shared = f.Model + f.Search + 4*n
	if o.Candidates > 0 {
		const score = 128 // an entry in a map that grows
		shared += runs * (f.Search + f.Penalties + 2*n*float64(max(o.Candidates, o.Pool)) + 2*score*m*m)
	}
	if o.Predictor == "crf-greedy" || o.Predictor == "crf-enum" {
		shared += marginals + f.Propagation
	}
	if o.Radius > 0 {
		shared, perThread = shared+runs*m*(marginals+24*k), f.Propagation
	}
	if o.Predictor == "crf-greedy" || o.Predictor == "c3rf-greedy" {
		// Each node's options, under each belief, in lists that grow.
		options := min(k, 1+1/o.Objective.Floor)
		shared += marginals + 2.25*n*(32+options*(2+4*max(m, 1)))
		if o.Radius == 0 || o.Disjoint || o.Radius*n < 1 {
			shared += m * marginals // for balls of one labelling
		}
	}
	return shared, perThread
}
