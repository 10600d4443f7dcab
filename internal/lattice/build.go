package lattice

import (
	"context"
	"errors"
	"math"

	"github.com/crfine/crfine/internal/parallel"
	"github.com/crfine/crfine/internal/pool"
	"github.com/crfine/crfine/internal/vec"
)

// MaxFeature is the greatest magnitude of a feature, in units of its σ. Beyond
// it, a float32 cannot tell where in its simplex a point lies.
const MaxFeature = 1 << 22

// Errors of Build.
var (
	ErrRange    = errors.New("a feature is not finite, or is over 4 million times its σ; use a larger σ")
	ErrTooLarge = errors.New("there are too many pixels for so many features; use fewer features, or work in tiles")
)

// Points is what a lattice is built from.
type Points struct {
	Count, Dimension int
	// Read fills a block, which has a row for each dimension, with features that
	// are divided by their σ. It is called from several goroutines at once.
	Read func(features []float32, block int)
	// Extents, if not nil, is how far each feature ranges, when the points fill
	// that box as the pixels of a grid do.
	Extents []float64
	// Valid, if not nil, is false for the points to leave out.
	Valid []bool
}

// Build finds each point's simplex, and each vertex's neighbours.
func Build(ctx context.Context, points Points, threads int) (*Lattice, error) {
	l := &Lattice{corners: points.Dimension + 1, blocks: (points.Count + lanes - 1) / lanes}
	size := l.blocks * l.corners * lanes
	l.stripes = make([]stripe, Stripes(l.blocks))
	l.format = vec.NewFormat((l.blocks/len(l.stripes) + 1) * lanes * l.corners)
	if size >= math.MaxInt32-1<<20 || l.format.One() < float32(4*l.corners) {
		return nil, ErrTooLarge
	}
	l.simplices = pool.Get[uint32](size)

	b := builder{Lattice: l, points: points, steps: newSteps(points), parts: make([]part, len(l.stripes))}
	if err := parallel.For(ctx, threads, len(l.stripes), func(_, s int) { b.embed(s) }); err != nil {
		return nil, err
	}
	for _, p := range b.parts {
		if p.outOfRange {
			return nil, ErrRange
		}
	}
	b.merge()
	defer b.vertices.release()
	err := parallel.For(ctx, threads, len(l.stripes), func(_, s int) {
		b.renumber(s)
		b.lookAhead(s)
	})
	if err != nil {
		return nil, err
	}
	return l, parallel.For(ctx, threads, l.corners+1, func(_, task int) {
		if task == 0 {
			b.listHaunts()
		} else {
			b.lookBack(task - 1)
		}
	})
}

type builder struct {
	*Lattice
	points   Points
	steps    steps
	parts    []part
	vertices *table // whose numbers are slots
}

// part is a stripe while it has only its own numbers for its vertices.
type part struct {
	vertices   *table
	slots      []uint32 // by that number: the owner's slot, and later its own place
	outOfRange bool
}

// embed finds the weights and vertices of a stripe's points.
func (b *builder) embed(s int) {
	d := b.points.Dimension
	embedding := vec.NewEmbedding(b.steps.low[:d], b.steps.high[:d])
	size := b.corners * lanes
	floats, halves := pool.Get[float32](2*size), pool.Get[uint32](2*size)
	defer pool.Put(floats)
	defer pool.Put(halves)
	weights, features, low, high := floats[:size], floats[size:][:d*lanes], halves[:size], halves[size:]
	start, end := StripeBlocks(s, b.blocks)
	vertices := newTable((end - start) * lanes * 5 / 4)
	for block := start; block < end; block++ {
		b.points.Read(features, block)
		b.eachAbsent(block, len(features), func(i int) { features[i] = 0 })
		// The sum of squares is also how a NaN shows itself.
		if !(vec.Dot(features, features) <= MaxFeature*MaxFeature) && !withinRange(features) {
			b.parts[s].outOfRange = true
			return
		}
		toGridBasis(features)
		embedding.Embed(weights, low, high, features)
		// A vertex relays values even if nothing is splatted on it, so absent
		// points must make none: they share a key that is nobody's neighbour.
		b.eachAbsent(block, size, func(i int) { weights[i], low[i], high[i] = 0, math.MaxUint32, math.MaxUint32 })
		corners := b.simplicesOf(block, block+1)
		vertices.insert(corners, low, high)
		b.format.Encode(corners, weights)
	}
	b.parts[s].vertices = vertices
	vertices.releaseCells()
}

func withinRange(features []float32) bool {
	sum := vec.Sum(features)
	return !math.IsNaN(float64(sum)) && max(vec.Max(features), -vec.Min(features)) <= MaxFeature
}

// eachAbsent calls do for the elements of a block that are padding or not valid.
func (b *builder) eachAbsent(block, size int, do func(i int)) {
	valid, start := b.points.Valid, block*lanes
	if valid == nil && start+lanes <= b.points.Count {
		return
	}
	for j := range lanes {
		if start+j >= b.points.Count || valid != nil && !valid[start+j] {
			for i := j; i < size; i += lanes {
				do(i)
			}
		}
	}
}

// toGridBasis lifts d features to the plane of d+1 coordinates e that sum to 0,
// at the scale where the filter has unit variance, and replaces feature j with
// (e[j] − e[d])/(d+1).
func toGridBasis(features []float32) {
	d := len(features) / lanes
	var above [lanes]float32 // −e[d]/(d+1), plus the scaled features from j on
	scale := func(i int) float32 { return float32(math.Sqrt(2. / 3 / float64((i+1)*(i+2)))) }
	vec.Scale(above[:], float32(d)*scale(d-1), vec.Row(features, d-1))
	for j := d - 1; j >= 0; j-- {
		row := vec.Row(features, j)
		vec.Axpy(above[:], scale(j), row)
		if j == 0 {
			copy(row, above[:])
		} else {
			vec.Axpby(row, 1, above[:], -float32(j)*scale(j-1), vec.Row(features, j-1))
		}
	}
}
