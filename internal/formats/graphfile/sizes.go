package graphfile

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/npy"
	"github.com/crfine/crfine/internal/tiling"
)

// Sizes is what the memory of a graph's work follows. The arrays' headers give it,
// so work can be refused before a small file inflates.
type Sizes struct {
	nodes, edges, labels int
	// own counts the stored candidates, if they are all used by default.
	own int
	// arrays is the bytes of the arrays, as stored and as decoded.
	arrays float64
}

// ReadSizes returns the sizes of a graph file.
func ReadSizes(path string) (Sizes, error) {
	arrays, err := npy.ReadLayouts(path, arrayNames...)
	return SizesOf(arrays), err
}

// SizesOf returns the sizes of the graph that [Decode] would make of arrays.
func SizesOf(arrays map[string]field.Array) Sizes {
	extent := func(name string, fromEnd int) int {
		if shape := arrays[name].Shape; len(shape) >= fromEnd {
			return shape[len(shape)-fromEnd]
		}
		return 0
	}
	z := Sizes{nodes: extent("unary", 2), labels: extent("unary", 1), edges: extent("edges", 2)}
	if _, runs := arrays["candidate_lambdas"]; !runs {
		z.own = extent("candidates", 2)
	}
	z.arrays = 20*float64(z.nodes) + 4*float64(z.edges) // areas and weights, if they have to be made
	// Indices are converted again, and superpixels are painted.
	further := map[string]int{"edges": 8, "superpixels": 12, "candidates": 2}
	for name, array := range arrays {
		z.arrays += float64(fileio.Bytes(array.DType.Size()+4+further[name], array.Shape...))
	}
	return z
}

// Bytes bounds the memory of the graph and of its predictions, for so many values
// of the options' Lambda. Each thread takes perThread more.
func (z Sizes) Bytes(o decide.Options, lambdas int) (shared, perThread float64) {
	shared, perThread = sessionBytes(o, z.nodes, z.edges, z.labels, lambdas)
	return z.arrays + shared, perThread
}

// Fit lowers the settings' Threads until reading the graph and one prediction fit
// their Memory. If one thread is too many, the error matches [tiling.ErrMemory].
func (z Sizes) Fit(s *Settings) error {
	asked := *s
	if !s.Recompute {
		asked.Candidates = cmp.Or(s.Candidates, z.own)
	}
	o, err := (&File{Graph: graph.Graph{Labels: z.labels}}).Options(asked)
	if err != nil {
		o = decide.Options{Predictor: decide.MAP} // the graph will be read, and the settings then refused
	}
	shared, perThread := z.Bytes(o, 1)
	copies := 2 * float64(z.nodes) * float64(o.Effective().Candidates) // that a caller may make
	return s.Share(fmt.Sprintf("a graph of %d nodes, %d edges and %d labels", z.nodes, z.edges, z.labels), shared+copies, perThread)
}

// Budget returns Memory, or its default.
func (s *Settings) Budget() int64 { return tiling.Budget(int64(s.Memory)) }

// Share lowers Threads until some work fits Memory, or refuses it as [Sizes.Fit] does.
func (s *Settings) Share(work string, shared, perThread float64) error {
	const (
		program = 24 << 20
		slack   = 1.2 // for the garbage collector's delay
	)
	budget := s.Budget()
	room := (float64(budget)-program)/slack - shared
	if room < perThread {
		return tiling.Refusal(work, int64(min(program+slack*(shared+perThread), 1<<62)), budget, "use fewer candidates or a simpler predictor")
	}
	s.Threads = parallel.Workers(s.Threads, int(min(room/max(perThread, 1), math.MaxInt32)))
	return nil
}

// ReadFor is [Read] for one prediction. It first fits the settings to their budget.
func ReadFor(ctx context.Context, path string, s *Settings) (*File, error) {
	sizes, err := ReadSizes(path)
	if err != nil {
		return nil, err
	}
	if err := sizes.Fit(s); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return Read(ctx, path)
}
