package field

import "context"

// Visit is one block's share of a sweep. It is given that block of P·v, where
// v is made of the blocks that the visits of the sweep before returned, and it
// returns its block of the next v.
//
// product is nil in the first sweep. It may be overwritten and returned. If one
// visit of a sweep returns nil, all must, and the next sweep is like a first.
// The padding of next may hold any finite values. Visits that run at the same
// time have different worker numbers.
type Visit func(worker, block int, product []float32) (next []float32)

// Operator multiplies a series of vectors by a matrix P, with the caller's
// update fused between one product and the next, while the block is in cache.
// It serves one caller at a time.
type Operator interface {
	// Sweep visits every block once, in parallel.
	Sweep(ctx context.Context, visit Visit) error
	// Workers returns a bound on the worker numbers that visits are given.
	Workers() int
	// Close recycles the operator's memory.
	Close()
}

// OperatorOptions says how an [Operator] will be used.
type OperatorOptions struct {
	// Threads limits the cores used. The default, 0, is all of them.
	Threads int
	// Transpose asks for Pᵀ.
	Transpose bool
	// SumsToOne promises that each pixel's values sum to 1, in every vector.
	// The operator may then infer one label from the others, and pass over
	// values so near 0 that they cannot matter.
	SumsToOne bool
}
