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

// wholeLines rounds slots up to the end of a cache line. A stripe with no points
// still has a line, for its absent ones to name.
func wholeLines(slots int) int { return (max(1, slots) + slotsPerLine - 1) &^ (slotsPerLine - 1) }

// nextStripe takes slots for a stripe.
func (b *builder) nextStripe(slots int) stripe {
	next := stripe{first: b.slots, used: slots, slots: wholeLines(slots)}
	b.slots += next.slots
	return next
}
