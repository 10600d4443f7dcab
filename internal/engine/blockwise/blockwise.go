// Package blockwise goes over a grid's blocks in parallel, outside a solver's sweeps.
package blockwise

import (
	"context"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Span is how many consecutive blocks one worker visits in order. A sum that is
// kept at block/Span needs no lock, and does not depend on the number of threads.
const Span = 8

// Spans returns how many spans cover so many pixels.
func Spans(pixels int) int { return parallel.Spans(vec.Blocks(pixels), Span) }

// Workers returns a bound on the worker numbers that visits are given.
func Workers(threads, pixels int) int { return parallel.Workers(threads, Spans(pixels)) }

// Each calls visit for every block of a grid, with a block of scratch space.
func Each(ctx context.Context, threads, pixels, channels int, visit func(worker, block int, scratch []float32)) error {
	workers, size := Workers(threads, pixels), channels*field.BlockSize
	all := pool.Get[float32](workers * size)
	defer pool.Put(all)
	return parallel.ForSpans(ctx, workers, vec.Blocks(pixels), Span, func(worker, start, end int) {
		for block := start; block < end; block++ {
			visit(worker, block, all[worker*size:][:size:size])
		}
	})
}

// Read calls visit with every block of a source, which visit may overwrite.
func Read(ctx context.Context, threads int, source field.Source, visit func(worker, block int, values []float32)) error {
	pixels, channels := source.Size()
	return Each(ctx, threads, pixels, channels, func(worker, block int, values []float32) {
		source.ReadBlock(values, block)
		visit(worker, block, values)
	})
}
