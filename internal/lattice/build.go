package lattice

import (
	"context"
	"errors"
	"math"
	"sort"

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
	ErrTooLarge = errors.New("the lattice would have over a billion corners; work in tiles")
)

// Points is what a lattice is built from.
type Points struct {
	Count, Dimension int
	// Read fills a block, which has a row for each dimension, with features that
	// are divided by their σ. It is called from several goroutines at once.
	Read func(features []float32, block int)
	// Valid, if not nil, is false for the points to leave out.
	Valid []bool
}

// Build finds each point's simplex, and each vertex's neighbours.
func Build(ctx context.Context, points Points, threads int) (*Lattice, error) {
	l := &Lattice{corners: points.Dimension + 1, blocks: (points.Count + lanes - 1) / lanes}
	size := l.blocks * l.corners * lanes
	if size >= math.MaxUint32/quad-1<<20 {
		return nil, ErrTooLarge
	}
	l.stripes = make([]stripe, Stripes(l.blocks))
	l.offsets, l.splatWeights = pool.Get[uint32](size), pool.Get[float32](size)
	l.sliceWeights = l.splatWeights

	b := builder{Lattice: l, points: points, steps: newSteps(points.Dimension), parts: make([]part, len(l.stripes))}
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
	l.before, l.after = pool.Get[uint32](l.corners*l.slots), pool.Get[uint32](l.corners*l.slots)
	err := parallel.For(ctx, threads, len(l.stripes), func(_, s int) {
		b.renumber(s)
		b.lookAhead(s)
	})
	if err != nil {
		return nil, err
	}
	return l, parallel.For(ctx, threads, l.corners, func(_, direction int) { b.lookBack(direction) })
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
	keys       []uint64 // by that number, from 1
	slots      []uint32 // by that number: the owner's slot
	outOfRange bool
}

// embed finds the weights and vertices of a stripe's points.
func (b *builder) embed(s int) {
	d := b.points.Dimension
	embedding := vec.NewEmbedding(b.steps.low[:d], b.steps.high[:d])
	features, halves, keys := pool.Get[float32](d*lanes), pool.Get[uint32](2*b.corners*lanes), pool.Get[uint64](b.corners*lanes)
	low, high := halves[:len(keys)], halves[len(keys):]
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
		weights := ofBlock(b.Lattice, b.splatWeights, block)
		embedding.Embed(weights, low, high, features)
		for i := range keys {
			keys[i] = uint64(high[i])<<32 | uint64(low[i])
		}
		// A vertex relays values even if nothing is splatted on it, so absent
		// points must make none: they share a key that is nobody's neighbour.
		b.eachAbsent(block, len(keys), func(i int) { weights[i], keys[i] = 0, math.MaxUint64 })
		vertices.insert(ofBlock(b.Lattice, b.offsets, block), keys)
	}
	b.parts[s].keys = vertices.keys[:vertices.count]
	pool.Put(vertices.cells)
	pool.Put(features)
	pool.Put(halves)
	pool.Put(keys)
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

// merge gives each vertex to the first stripe that has it, and lays out the slots.
func (b *builder) merge() {
	total := 0
	for _, p := range b.parts {
		total += len(p.keys) + 2*quad
	}
	b.vertices = newTable(total)
	b.vertices.count = quad // stripes start on cache lines
	for s := range b.parts {
		p, first := &b.parts[s], b.vertices.count
		p.slots = pool.Get[uint32](len(p.keys))
		b.vertices.insert(p.slots[1:], p.keys[1:])
		b.stripes[s] = stripe{first: int(first), owned: int(b.vertices.count - first), slots: roundUp(len(p.keys) - 1)}
		b.vertices.count = first + uint32(b.stripes[s].slots)
		pool.Put(p.keys)
	}
	b.slots = int(b.vertices.count)
	for s, p := range b.parts {
		b.placeGhosts(&b.stripes[s], p.slots)
	}
}

// roundUp returns the slots that fill whole cache lines.
func roundUp(slots int) int { return (slots + 3) &^ 3 }

// placeGhosts turns a stripe's owners' slots into offsets from its own first slot.
func (b *builder) placeGhosts(s *stripe, slots []uint32) {
	first, next := uint32(s.first), uint32(s.first+s.owned)
	s.ghosts = make([]link, 0, len(slots)-1-s.owned)
	for number, slot := range slots[1:] {
		if slot < first {
			ghost := link{ghost: quad * next, owner: quad * slot}
			owner := &b.stripes[sort.Search(len(b.stripes), func(i int) bool { return b.stripes[i].first > int(slot) })-1]
			s.ghosts, owner.haunts = append(s.ghosts, ghost), append(owner.haunts, ghost)
			slot = next
			next++
		}
		slots[number+1] = quad * (slot - first)
	}
}

// renumber points a stripe's corners at its slots.
func (b *builder) renumber(s int) {
	start, end := StripeBlocks(s, b.blocks)
	offsets, slots := b.offsets[start*b.corners*lanes:end*b.corners*lanes], b.parts[s].slots
	for i, number := range offsets {
		offsets[i] = slots[number]
	}
	pool.Put(slots)
}

// lookAhead finds the vertex one step on, in each direction, from those that a stripe owns.
func (b *builder) lookAhead(s int) {
	stripe := &b.stripes[s]
	own := b.vertices.keys[stripe.first:][:stripe.owned]
	var keys [batch]uint64
	for direction := range b.corners {
		low, high := b.steps.low[direction], uint64(b.steps.high[direction])<<32
		after := b.after[direction*b.slots+stripe.first:][:stripe.slots]
		for start := 0; start < len(own); start += batch {
			some := own[start:min(start+batch, len(own))]
			for i, key := range some {
				keys[i] = (key+high)&^math.MaxUint32 | uint64(uint32(key)+low)
			}
			found := after[start : start+len(some)]
			b.vertices.findBatch(found, keys[:len(some)])
			for i := range found {
				found[i] *= quad
			}
		}
		clear(after[len(own):])
	}
}

// lookBack inverts lookAhead, so that each pair of neighbours is sought once.
func (b *builder) lookBack(direction int) {
	before, after := b.before[direction*b.slots:][:b.slots], b.after[direction*b.slots:][:b.slots]
	clear(before)
	for _, s := range b.stripes {
		for i, next := range after[s.first : s.first+s.owned] {
			before[next/quad] = uint32(quad * (s.first + i))
		}
	}
}
