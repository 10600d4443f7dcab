package files

import (
	"context"
	"fmt"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files/internal/graphfile"
	"github.com/crfine/crfine/internal/fileio"
)

// Graph is a sparse CRF and what a graph file may store with it: the fields Graph,
// TruthCounts, Superpixels with their Shape, and Candidates with their Lambdas.
// docs/graphs.md describes them.
type Graph = graphfile.File

// GraphSettings holds the flags of crfine predict, for a [Graph]'s Options method.
type GraphSettings = graphfile.Settings

// GraphVersion is the format that [WriteGraph] writes.
const GraphVersion = graphfile.Version

// ReadGraph reads and validates a graph file.
func ReadGraph(ctx context.Context, path string) (*Graph, error) { return graphfile.Read(ctx, path) }

// GraphSizes is what the memory of a graph's work follows. Its Fit method refuses
// a prediction that would pass a budget, before the graph is read.
type GraphSizes = graphfile.Sizes

// ReadGraphSizes reads only the headers of a graph file.
func ReadGraphSizes(path string) (GraphSizes, error) { return graphfile.ReadSizes(path) }

// ReadGraphFor is [ReadGraph] for one prediction. It first fits the settings to their budget.
func ReadGraphFor(ctx context.Context, path string, s *GraphSettings) (*Graph, error) {
	sizes, err := ReadGraphSizes(path)
	if err != nil {
		return nil, err
	}
	if err := sizes.Fit(s); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return ReadGraph(ctx, path)
}

// GraphSizesOf is [ReadGraphSizes] for a file's arrays, by name.
func GraphSizesOf(arrays map[string]field.Array) GraphSizes { return graphfile.SizesOf(arrays) }

// DecodeGraph is [ReadGraph] for a file's arrays, by name.
func DecodeGraph(ctx context.Context, arrays map[string]field.Array) (*Graph, error) {
	return graphfile.Decode(ctx, arrays)
}

// WriteGraph writes a graph file, unless [ReadGraph] would refuse it.
func WriteGraph(ctx context.Context, path string, g *Graph) error {
	return fileio.Write(path, func(draft *fileio.Draft) error { return EncodeGraph(ctx, draft, g) })
}

// EncodeGraph is [WriteGraph] to a file that is open.
func EncodeGraph(ctx context.Context, to File, g *Graph) error {
	if err := graphfile.Encode(ctx, to, g); err != nil {
		return fmt.Errorf("%s: %w", to.Name(), err)
	}
	return nil
}
