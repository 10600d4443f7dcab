package graphfile

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/crfine/crfine/field"
)

// MaxNodes is the most nodes that a file may have. Arrays are decoded as
// float32, which is exact up to there.
const MaxNodes = 1 << 24

// anySize in an expected shape matches every extent.
const anySize = -1

// decoder keeps the first error, and reads nothing after it.
type decoder struct {
	ctx    context.Context
	arrays map[string]field.Array
	err    error
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

func (d *decoder) has(name string) bool {
	_, found := d.arrays[name]
	return found
}

// values returns an array of this shape in C order, or nil if it is absent.
func (d *decoder) values(name, axes string, shape ...int) []float32 {
	array, found := d.arrays[name]
	if !found || d.err != nil {
		return nil
	}
	// An empty list has shape (0) whatever it was meant to hold.
	if slices.Contains(array.Shape, 0) && (shape[0] == 0 || name == "edges") {
		return nil
	}
	if !slices.EqualFunc(array.Shape, shape, func(got, want int) bool { return got > 0 && (want == anySize || got == want) }) {
		expected := strings.ReplaceAll(field.Shape(shape).String(), strconv.Itoa(anySize), "any")
		d.fail("%s has shape %v; expected %s, which is %s", name, field.Shape(array.Shape), axes, expected)
		return nil
	}
	values, err := array.Float32(d.ctx, 1)
	if err != nil {
		d.fail("%s: %w", name, err)
	}
	return values
}

// indices converts values that must be whole numbers below limit.
func indices[T int32 | field.Label](d *decoder, name, what string, values []float32, limit int) []T {
	if values == nil {
		return nil
	}
	converted := make([]T, len(values))
	for i, v := range values {
		if !(v >= 0 && v < float32(limit)) || v != float32(int(v)) {
			d.fail("%s holds %v; expected %s from 0 to %d", name, v, what, limit-1)
			return nil
		}
		converted[i] = T(v)
	}
	return converted
}

// Decode validates the named arrays of a graph. It ignores names that it does
// not know, and the result may share memory with the arrays.
func Decode(ctx context.Context, arrays map[string]field.Array) (*File, error) {
	d, f := &decoder{ctx: ctx, arrays: arrays}, new(File)
	for _, step := range []func(*File){d.version, d.graph, d.superpixels, d.truth, d.candidates} {
		if step(f); d.err != nil {
			return nil, d.err
		}
	}
	return f, nil
}

func (d *decoder) version(*File) {
	array, found := d.arrays["version"]
	if !found {
		return
	}
	if len(array.Shape) == 0 {
		array.Shape, array.Strides = []int{1}, nil
	}
	if version, err := array.Float32(d.ctx, 1); err != nil || len(version) != 1 {
		d.fail("version has shape %v; expected one number", field.Shape(array.Shape))
	} else if version[0] != Version {
		d.fail("the graph has format version %v, and this crfine reads version %d; upgrade crfine", version[0], Version)
	}
}

func (d *decoder) graph(f *File) {
	if !d.has("unary") || !d.has("edges") || !d.has("weights") && !d.has("pairwise") {
		d.fail("a graph needs unary, edges and weights; of its arrays, only %q are here", slices.Sorted(maps.Keys(d.arrays)))
	}
	if shape := d.arrays["unary"].Shape; len(shape) > 0 && shape[0] > MaxNodes {
		d.fail("unary has %d nodes; the limit is %d", shape[0], MaxNodes)
	}
	if f.Unary = d.values("unary", "nodes × labels", anySize, anySize); d.err != nil {
		return
	}
	n, k := d.arrays["unary"].Shape[0], d.arrays["unary"].Shape[1]
	ends := indices[int32](d, "edges", "rows of unary", d.values("edges", "edges × 2", anySize, 2), n)
	m := len(ends) / 2
	f.Labels, f.Edges = k, make([][2]int32, m)
	for e := range f.Edges {
		f.Edges[e] = [2]int32(ends[2*e:])
	}
	if f.Weights = d.values("weights", "one for each edge", m); !d.has("weights") {
		f.Weights = slices.Repeat([]float32{1}, m)
	}
	if len(d.arrays["pairwise"].Shape) == 3 {
		f.Pairwise = d.values("pairwise", "edges × labels × labels", m, k, k)
	} else {
		f.Pairwise = d.values("pairwise", "labels × labels", k, k)
	}
	if f.Areas = d.values("areas", "one for each node", n); d.err == nil {
		d.err = f.Validate()
	}
}

func (d *decoder) superpixels(f *File) {
	if !d.has("superpixels") {
		return
	}
	f.Shape = d.arrays["superpixels"].Shape
	axes := slices.Repeat([]int{anySize}, min(max(len(f.Shape), 2), 3))
	f.Superpixels = indices[int32](d, "superpixels", "rows of unary", d.values("superpixels", "an image or a volume", axes...), f.Nodes())
	if f.Areas != nil {
		return
	}
	pixels := make([]int, f.Nodes())
	for _, node := range f.Superpixels {
		pixels[node]++
	}
	for _, count := range pixels {
		f.Areas = append(f.Areas, float32(count))
	}
}

func (d *decoder) truth(f *File) {
	f.TruthCounts = d.values("truth_counts", "nodes × labels", f.Nodes(), f.Labels)
	for node := range len(f.TruthCounts) / f.Labels {
		sum, area := 0.0, 1.0
		for _, count := range f.TruthCounts[node*f.Labels:][:f.Labels] {
			if sum += float64(count); !(count >= 0 && count <= math.MaxFloat32) {
				d.fail("truth_counts holds %v at node %d; expected a number of pixels", count, node)
			}
		}
		if f.Areas != nil {
			area = float64(f.Areas[node])
		}
		if sum > area*(1+1e-5) {
			d.fail("truth_counts gives node %d %v pixels, more than its area of %v; is areas missing or wrong?", node, sum, area)
		}
	}
}

func (d *decoder) candidates(f *File) {
	if !d.has("candidates") {
		return
	}
	n, sets := f.Nodes(), 1
	var values []float32
	if shape := d.arrays["candidates"].Shape; len(shape) == 3 {
		values, sets = d.values("candidates", "sets × solutions × nodes", anySize, anySize, n), shape[0]
	} else {
		values = d.values("candidates", "solutions × nodes", anySize, n)
	}
	labels := indices[field.Label](d, "candidates", "labels", values, f.Labels)
	for _, lambda := range d.values("candidate_lambdas", "one for each set of candidates", sets) {
		// By way of text, so that a stored 0.1 is the 0.1 that a user types.
		typed, _ := strconv.ParseFloat(strconv.FormatFloat(float64(lambda), 'g', -1, 32), 64)
		if !(typed > 0 && typed <= math.MaxFloat32) || slices.Contains(f.Lambdas, typed) {
			d.fail("candidate_lambdas holds %v; expected different positive numbers", lambda)
		}
		f.Lambdas = append(f.Lambdas, typed)
	}
	if sets > 1 && f.Lambdas == nil {
		d.fail("candidates has %d sets; expected candidate_lambdas to tell them apart", sets)
	}
	if d.err == nil {
		solutions := slices.Collect(slices.Chunk(labels, n))
		f.Candidates = slices.Collect(slices.Chunk(solutions, len(solutions)/sets))
	}
}
