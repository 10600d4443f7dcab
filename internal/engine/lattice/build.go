package lattice

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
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
	l := &Lattice{corners: points.Dimension + 1, blocks: (points.Count + lanes - 1) / lanes, slots: firstSlot}
	size := l.blocks * l.corners * lanes
	l.stripes = make([]stripe, Stripes(l.blocks))
	perStripe := (l.blocks/len(l.stripes) + 1) * lanes * l.corners
	if l.format = vec.NewFormat(perStripe); size >= math.MaxInt32-1<<20 || l.format.One() < float32(4*l.corners) {
		return nil, errTooLarge
	}
	if points.MaxSlots <= 0 {
		points.MaxSlots = math.MaxInt
	}
	b := &builder{Lattice: l, crew: crew{ctx: ctx, threads: threads}, points: points}
	low, high := b.ranges()
	if b.err != nil {
		return nil, b.err
	}
	b.numbering, l.simplices = newNumbering(low, high), pool.Get[uint32](size)
	switch r := b.newRaster(); {
	case r != nil:
		b.buildRaster(r)
	case b.numbering.span < math.MaxUint32:
		(&graphBuilder[uint32]{builder: b, newEmbedder: b.numbering.shortKeys}).build()
	default:
		(&graphBuilder[uint64]{builder: b, newEmbedder: b.numbering.longKeys}).build()
	}
	return l, b.err
}

// crew runs one loop after another, until something fails.
type crew struct {
	ctx     context.Context
	threads int
	err     error
}

func (c *crew) each(tasks int, do func(task int)) {
	if c.err == nil {
		c.err = parallel.For(c.ctx, c.threads, tasks, func(_, task int) { do(task) })
	}
}

type builder struct {
	*Lattice
	crew
	points    Points
	numbering *numbering
	// found counts the slots of all stripes so far. It only grows, and ends at
	// the lattice's size, so no order of the stripes changes whether that fits.
	found atomic.Int64
}

func (b *builder) full() bool { return b.found.Load() > int64(b.points.MaxSlots) }

// ranges returns the least and the greatest value of each feature.
func (b *builder) ranges() (low, high []float64) {
	d := b.points.Dimension
	for _, axis := range b.points.Grid {
		low, high = append(low, axis.First), append(high, axis.at(axis.Points-1))
	}
	if b.points.Grid == nil {
		low, high = slices.Repeat([]float64{math.Inf(1)}, d), slices.Repeat([]float64{math.Inf(-1)}, d)
		var lock sync.Mutex
		b.each(len(b.stripes), func(s int) {
			extremes := vec.NewExtremes(d)
			b.eachBlock(s, func(features []float32, _ int) { extremes.Add(features) })
			lock.Lock()
			defer lock.Unlock()
			for j := range d {
				least, greatest := extremes.Of(j)
				low[j], high[j] = min(low[j], float64(least)), max(high[j], float64(greatest))
			}
		})
	}
	for j := range d {
		if low[j] > high[j] { // there are no points
			low[j], high[j] = 0, 0
		}
		if !(max(-low[j], high[j]) <= maxFeature) {
			b.err = cmp.Or(b.err, ErrRange)
		}
	}
	return low, high
}

// eachBlock reads a stripe's features, until the lattice is full. A vertex relays
// values even if nothing is splatted on it, so absent points must make none: they
// take a present one's features, and a block that has none is passed over.
func (b *builder) eachBlock(s int, visit func(features []float32, block int)) {
	features := pool.Get[float32](b.points.Dimension * lanes)
	defer pool.Put(features)
	for block, end := StripeBlocks(s, b.blocks); block < end && !b.full(); block++ {
		present := 0
		if b.points.Valid != nil {
			present = slices.Index(b.points.Valid[block*lanes:min((block+1)*lanes, b.points.Count)], true)
		}
		if present < 0 {
			continue
		}
		b.points.Read(features, block)
		b.eachAbsent(block, func(j int) {
			for row := range slices.Chunk(features, lanes) {
				row[j] = row[present]
			}
		})
		visit(features, block)
	}
}

// embed gives a stripe's corners their weights, and hands on their keys.
func embed[K key](b *builder, s int, embedder embedder[K], take func(words []uint32, keys []K)) {
	keys := pool.Get[K](b.corners * lanes)
	defer pool.Put(keys)
	if b.points.Valid != nil {
		clear(b.simplicesOf(StripeBlocks(s, b.blocks)))
	}
	b.eachBlock(s, func(features []float32, block int) {
		words := b.simplicesOf(block, block+1)
		vec.Prefetch(words)
		toGridBasis(features)
		embedder(words, keys, features)
		b.eachAbsent(block, func(j int) {
			for corner := range b.corners {
				words[(j/vec.Cell*b.corners+corner)*vec.Cell+j%vec.Cell] = 0
			}
		})
		take(words, keys)
	})
}

// graphBuilder builds a lattice that is no raster.
type graphBuilder[K key] struct {
	*builder
	// latest is how many vertices the last stripe to finish had. It only sizes tables.
	latest      atomic.Int64
	newEmbedder func(vec.Format) embedder[K]
}

func (b *graphBuilder[K]) build() {
	parts := make([][]K, len(b.stripes))
	b.found.Store(firstSlot)
	if b.each(len(parts), func(s int) { parts[s] = b.number(s) }); b.full() {
		b.err = ErrTooManyVertices
	}
	if b.err == nil {
		for s, keys := range parts {
			b.stripes[s] = b.nextStripe(len(keys))
		}
		b.graph = new(graph)
		b.join(parts)
	}
	for _, keys := range parts {
		pool.Put(keys)
	}
}

// number gives a stripe's vertices their slots, and returns their keys.
func (b *graphBuilder[K]) number(s int) []K {
	simplices := b.simplicesOf(StripeBlocks(s, b.blocks))
	vertices, counted := table[K]{count: 1}, 0
	defer vertices.release()
	embed(b.builder, s, b.newEmbedder(b.format), func(words []uint32, keys []K) {
		if count := int(vertices.count); !vertices.hasRoom(len(keys)) { // a small table stays in cache, and many lattices need no more
			done := cap(simplices) - cap(words)
			expected := max(4096, int(b.latest.Load()), min(count*len(simplices)/(done+1), 16*count))
			vertices.resize(max(2*count, min(expected, count+len(simplices)-done, b.points.MaxSlots/len(b.stripes))) + len(keys))
		}
		// Cores would fight over a count that changed at every block.
		if vertices.insert(words, keys); int(vertices.count) > counted+1024 {
			b.found.Add(int64(int(vertices.count) - 1 - counted))
			counted = int(vertices.count) - 1
		}
	})
	if b.found.Add(int64(wholeLines(int(vertices.count)-1) - counted)); b.full() || vertices.count == 1 {
		return nil
	}
	b.latest.Store(int64(vertices.count))
	return vertices.rank(simplices, b.format)
}

// wholeLines rounds slots up to the end of a cache line. A stripe with no points
// still has a line, for its absent ones to name.
func wholeLines(slots int) int { return (max(1, slots) + slotsPerLine - 1) &^ (slotsPerLine - 1) }

// nextStripe takes slots for a stripe.
func (b *builder) nextStripe(slots int) stripe {
	next := stripe{first: b.slots, used: slots, slots: wholeLines(slots)}
	b.slots += next.slots
	return next
}

// eachAbsent calls do for the lanes of a block that are padding or not valid.
func (b *builder) eachAbsent(block int, do func(j int)) {
	valid, start := b.points.Valid, block*lanes
	if valid == nil && start+lanes <= b.points.Count {
		return
	}
	for j := range lanes {
		if start+j >= b.points.Count || valid != nil && !valid[start+j] {
			do(j)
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
