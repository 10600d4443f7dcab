package lattice

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// maxFeature is the greatest magnitude of a feature, in units of its σ. Beyond
// it, a float32 cannot tell where in its simplex a point lies.
const maxFeature = 1 << 22

// Errors of Build.
var (
	ErrRange           = errors.New("a feature is not finite, or is over 4 million times its σ; use a larger σ")
	errTooLarge        = errors.New("there are too many pixels for so many features; use fewer features, or work in tiles")
	ErrTooManyVertices = errors.New("the lattice has more vertices than its limit")
)

// Points is what a lattice is built from.
type Points struct {
	Count, Dimension int
	// Read fills a block, which has a row for each dimension, with features that
	// are divided by their σ. It is called from several goroutines at once.
	Read func(features []float32, block int)
	// Grid, if not nil, says that the points are a grid's, with its first axis the fastest.
	Grid []Axis
	// Valid, if not nil, is false for the points to leave out.
	Valid []bool
	// MaxSlots, if positive, is the most that [Lattice.Slots] may come to.
	MaxSlots int
}

// Build finds each point's simplex, and each vertex's neighbours.
func Build(ctx context.Context, points Points, threads int) (*Lattice, error) {
	l := &Lattice{corners: points.Dimension + 1, blocks: (points.Count + lanes - 1) / lanes, slots: slotsPerLine}
	size := l.blocks * l.corners * lanes
	l.stripes = make([]stripe, Stripes(l.blocks))
	l.format = vec.NewFormat((l.blocks/len(l.stripes) + 1) * lanes * l.corners)
	if size >= math.MaxInt32-1<<20 || l.format.One() < float32(4*l.corners) {
		return nil, errTooLarge
	}
	if points.MaxSlots <= 0 {
		points.MaxSlots = math.MaxInt
	}
	b := builder{Lattice: l, points: points, slabbing: slabbing{count: 1}, parts: make([]part, len(l.stripes))}
	l.simplices = pool.Get[uint32](size)
	if r := l.newRaster(points); r != nil {
		return l, b.buildRaster(ctx, r, threads)
	}
	defer b.release()
	var err error
	run := func(tasks int, do func(task int)) {
		if err == nil {
			err = parallel.For(ctx, threads, tasks, func(_, task int) { do(task) })
		}
	}
	for _, b.slabbing = range []slabbing{b.chooseSlabs(), {count: 1}} {
		b.steps = newSteps(points.Dimension, b.slabbing)
		b.found.Store(slotsPerLine)
		run(len(b.parts), b.hash)
		if b.outOfRange.Load() {
			return nil, ErrRange
		}
		if b.full() {
			return nil, ErrTooManyVertices
		}
		if !b.beyondSlabs.Swap(false) {
			break
		}
		b.release()
	}
	b.slabs = make([]slab, b.slabbing.count)
	if run(len(b.slabs), b.merge); err != nil {
		return nil, err
	}
	b.layOut()
	run(len(b.slabs), b.place)
	run(len(b.stripes), b.renumber)
	run(len(b.slabs), b.lookAhead)
	run(l.corners+1, func(task int) {
		if task == 0 {
			b.listHaunts()
		} else {
			b.lookBack(task - 1)
		}
	})
	return l, err
}

type builder struct {
	*Lattice
	points   Points
	slabbing slabbing
	steps    steps
	parts    []part
	slabs    []slab

	outOfRange, beyondSlabs atomic.Bool
	// found counts the slots of all stripes so far. It only grows, and ends at
	// the lattice's size, so no order of the stripes changes whether that fits.
	found atomic.Int64
}

func (b *builder) full() bool { return b.found.Load() > int64(b.points.MaxSlots) }

// part lists a stripe's vertices by slab, with those of slab i at [cuts[i], cuts[i+1]).
type part struct {
	cuts      []int
	low, high []uint32 // its key
	numbers   []uint32 // what the stripe's corners call it
	merged    []uint32 // what its slab calls it
	memory    []uint32
}

func (b *builder) release() {
	for _, p := range b.parts {
		pool.Put(p.memory)
	}
	clear(b.parts)
	for _, s := range b.slabs {
		if pool.Put(s.places); s.vertices != nil {
			s.vertices.release()
		}
	}
}

// wholeLines rounds slots up to the end of a cache line.
func wholeLines(slots int) int { return (slots + slotsPerLine - 1) &^ (slotsPerLine - 1) }

// nextStripe takes slots for a stripe.
func (b *builder) nextStripe(slots int) stripe {
	next := stripe{first: b.slots, slots: wholeLines(slots)}
	b.slots += next.slots
	return next
}

// read returns a block's features, with zeros for absent points.
func (b *builder) read(features []float32, block int) {
	b.points.Read(features, block)
	b.eachAbsent(block, len(features), func(i int) { features[i] = 0 })
}

// embed finds the simplices of a stripe's points. For each block, name sets the
// corners from their keys, and the weights are then added to them. It stops once
// the lattice is full.
func (b *builder) embed(s int, name func(corners, low, high []uint32, block int)) {
	d, size := b.points.Dimension, b.corners*lanes
	embedding := vec.NewEmbedding(b.steps.low[:d], b.steps.high[:d])
	floats, halves := pool.Get[float32](2*size), pool.Get[uint32](3*size)
	defer pool.Put(floats)
	defer pool.Put(halves)
	weights, features := floats[:size], floats[size:][:d*lanes]
	low, high, corners := halves[:size], halves[size:2*size], halves[2*size:]
	for block, end := StripeBlocks(s, b.blocks); block < end && !b.full(); block++ {
		b.read(features, block)
		// The sum of squares is also how a NaN shows itself.
		if !(vec.Dot(features, features) <= maxFeature*maxFeature) && !withinRange(features) {
			b.outOfRange.Store(true)
			return
		}
		if !b.slabbing.covers(features) {
			b.beyondSlabs.Store(true)
			return
		}
		vec.Prefetch(b.simplicesOf(block, block+1))
		toGridBasis(features)
		embedding.Embed(weights, low, high, features)
		b.eachAbsent(block, size, func(i int) { weights[i] = 0 })
		name(corners, low, high, block)
		b.format.Encode(b.simplicesOf(block, block+1), corners, weights)
	}
}

// hash numbers the vertices of a stripe.
func (b *builder) hash(s int) {
	start, end := StripeBlocks(s, b.blocks)
	vertices := newTable(min(4096, (end-start)*b.corners*lanes))
	defer vertices.release()
	counted := 0
	report := func() {
		slots := wholeLines(int(vertices.count) - 1)
		b.found.Add(int64(slots - counted))
		counted = slots
	}
	b.embed(s, func(corners, low, high []uint32, block int) {
		// A vertex relays values even if nothing is splatted on it, so absent
		// points must make none: they share a key that is nobody's neighbour.
		b.eachAbsent(block, len(low), func(i int) { low[i], high[i] = math.MaxUint32, math.MaxUint32 })
		if count := int(vertices.count); !vertices.hasRoom(len(low)) { // a small table stays in cache, and many lattices need no more
			expected := min((end-start)*lanes*3/2, count*(end-start)/(block-start+1), b.points.MaxSlots/len(b.stripes))
			vertices.resize(max(2*count, expected) + len(low))
		}
		vertices.insert(corners, low, high)
		// Cores would fight over a count that changed at every block.
		if int(vertices.count) > counted+1024 {
			report()
		}
	})
	if report(); !b.full() {
		b.parts[s] = b.sortBySlab(vertices.keys[1:vertices.count])
	}
}

func (b *builder) sortBySlab(keys []key) part {
	n, slabs := len(keys), b.slabbing
	memory := pool.Get[uint32](4 * n)
	p := part{make([]int, slabs.count+1), memory[:n], memory[n : 2*n], memory[2*n : 3*n], memory[3*n:], memory}
	slabOf := p.merged // which is not needed yet
	for i, k := range keys {
		_, high := k.halves()
		slabOf[i] = uint32(slabs.of(high))
		p.cuts[slabOf[i]+1]++
	}
	for i := range slabs.count {
		p.cuts[i+1] += p.cuts[i]
	}
	next := slices.Clone(p.cuts)
	for i, k := range keys {
		to := next[slabOf[i]]
		next[slabOf[i]]++
		p.low[to], p.high[to] = k.halves()
		p.numbers[to] = uint32(i + 1)
	}
	return p
}

func withinRange(features []float32) bool {
	sum := vec.Sum(features)
	return !math.IsNaN(float64(sum)) && max(vec.Max(features), -vec.Min(features)) <= maxFeature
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
