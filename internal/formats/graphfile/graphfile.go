// Package graphfile reads and writes sparse CRFs as .npz archives, in the
// format that docs/graphs.md describes.
package graphfile

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/formats/npy"
	"github.com/crfine/crfine/metric"
)

// Version is the format that Encode writes. A file without a version has the first.
const Version = 1

// File is a graph and what may be stored with it. All but the graph may be nil.
type File struct {
	graph.Graph
	// TruthCounts holds, for each node, its pixels of each true label. The rest
	// of its area is void.
	TruthCounts []float32
	// Superpixels holds the node of each pixel of a grid of this Shape.
	Superpixels []int32
	Shape       field.Shape
	// Candidates holds sets of labellings, all of one size. Lambdas, which
	// there must be if the sets are several, holds the λ that made each.
	Candidates [][][]field.Label
	Lambdas    []float64
}

var arrayNames = []string{"version", "unary", "edges", "weights", "pairwise", "areas", "truth_counts", "superpixels", "candidates", "candidate_lambdas"}

// Read reads and validates a graph file. Arrays of other names may hold anything.
func Read(ctx context.Context, path string) (*File, error) {
	arrays, err := npy.ReadArchive(path, arrayNames...)
	if err != nil {
		return nil, err
	}
	f, err := Decode(ctx, arrays)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Encode writes a graph file, unless Read would refuse it.
func Encode(ctx context.Context, w io.Writer, f *File) error {
	err := f.Validate()
	if err == nil {
		_, err = Decode(ctx, f.arrays())
	}
	if err != nil {
		return err
	}
	return npy.EncodeArchive(w, f.arrays())
}

func (f *File) arrays() map[string]field.Array {
	n, m, k := f.Nodes(), len(f.Edges), f.Labels
	ends := make([]int32, 0, 2*m)
	for _, edge := range f.Edges {
		ends = append(ends, edge[:]...)
	}
	arrays := map[string]field.Array{
		"version": field.FromSlice([]int32{Version}, 1),
		"unary":   field.FromSlice(f.Unary, n, k),
		"edges":   field.FromSlice(ends, m, 2),
		"weights": field.FromSlice(f.Weights, m),
	}
	if len(f.Pairwise) == k*k {
		arrays["pairwise"] = field.FromSlice(f.Pairwise, k, k)
	} else if f.Pairwise != nil {
		arrays["pairwise"] = field.FromSlice(f.Pairwise, m, k, k)
	}
	if f.Areas != nil {
		arrays["areas"] = field.FromSlice(f.Areas, n)
	}
	if f.TruthCounts != nil {
		arrays["truth_counts"] = field.FromSlice(f.TruthCounts, n, k)
	}
	if f.Superpixels != nil {
		arrays["superpixels"] = field.FromSlice(f.Superpixels, f.Shape...)
	}
	if len(f.Candidates) > 0 {
		arrays["candidates"] = field.FromSlice(slices.Concat(slices.Concat(f.Candidates...)...), len(f.Candidates), len(f.Candidates[0]), n)
	}
	if f.Lambdas != nil {
		arrays["candidate_lambdas"] = field.FromSlice(f.Lambdas, len(f.Lambdas))
	}
	return arrays
}

// Given returns the stored labellings for a λ, or nil if there are none. A set
// without a λ serves any. λ = 0 asks for MAP: a set with a λ is a run of
// DivMBest and starts with it, but a set without may hold anything.
func (f *File) Given(lambda float64) [][]field.Label {
	if lambda == 0 && f.Lambdas == nil {
		return nil
	}
	for i, set := range f.Candidates {
		if lambda == 0 || f.Lambdas == nil || math.Abs(f.Lambdas[i]-lambda) <= 1e-6*lambda {
			return set
		}
	}
	return nil
}

// Count compares a labelling of the nodes with the truth, which the file must
// have. Void pixels are left out, unless they are to count as label 0.
func (f *File) Count(labels []field.Label, voidIsBackground bool) metric.Counts {
	counts := make(metric.Counts, f.Labels)
	for i, label := range labels {
		truth := f.TruthCounts[i*f.Labels:][:f.Labels]
		known := 0.0
		for k, pixels := range truth {
			if pixels != 0 {
				known += float64(pixels)
				counts[k].True += float64(pixels)
			}
		}
		counts[label].Predicted += known
		counts[label].Correct += float64(truth[label])
		if voidIsBackground && f.Areas != nil {
			counts.Add(label, 0, max(0, float64(f.Areas[i])-known))
		}
	}
	return counts
}

// Paint returns the label of each pixel, given that of each node.
func (f *File) Paint(labels []field.Label) []field.Label {
	pixels := make([]field.Label, len(f.Superpixels))
	for i, node := range f.Superpixels {
		pixels[i] = labels[node]
	}
	return pixels
}
