package lattice

import (
	"math"
	"sort"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// slabbing cuts the vertices across one feature, so that a vertex's neighbours lie
// in its own slab or the next. A few slabs fit the cache where a lattice does not.
//
// The feature is read from a key. For coordinates c, the integer
// g = c[0] + … + c[axis] − (axis+1)·c[axis+1] is a multiple of it, and the steps
// are chosen so that the last 16 bits of a key's high half are g's.
type slabbing struct {
	count, axis int
	centre      int32 // the g that is midway through the slabs
	perUnit     int64 // slabs per unit of g, times 2¹⁶
}

// unitsPerSigma is how much g grows as an axis's feature grows by 1.
func unitsPerSigma(axis int) float64 { return math.Sqrt(2. / 3 * float64((axis+1)*(axis+2))) }

// step returns how g changes along a blur direction.
func (s slabbing) step(direction int) int32 {
	switch {
	case direction <= s.axis:
		return 1
	case direction == s.axis+1:
		return -int32(s.axis + 1)
	}
	return 0
}

func (s slabbing) of(high uint32) int {
	fromCentre := int64(int16(int32(high) - s.centre))
	return min(max(int((fromCentre*s.perUnit+int64(s.count)<<15)>>16), 0), s.count-1)
}

// span returns the values of g, in 16 bits, that a slab has: so many from the first.
func (s slabbing) span(index int) (first uint16, count uint32) {
	start := func(index int) int {
		return sort.Search(1<<16, func(g int) bool { return s.of(uint32(int32(g+math.MinInt16)+s.centre)) >= index })
	}
	return uint16(int32(start(index)+math.MinInt16) + s.centre), uint32(start(index+1) - start(index))
}

// covers reports whether 16 bits are enough for the g of a block's vertices.
func (s slabbing) covers(features []float32) bool {
	row, units := vec.Row(features, s.axis), unitsPerSigma(s.axis)
	const reach = math.MaxInt16 - 8*1024 // a vertex may be some way from its points
	return s.count == 1 || max(float64(vec.Max(row))*units-float64(s.centre), float64(s.centre)-float64(vec.Min(row))*units) < reach
}

// chooseSlabs takes the feature that varies most within a stripe, so that every
// stripe has a share of every slab.
func (b *builder) chooseSlabs() slabbing {
	const pointsPerSlab = 2048
	best, most := slabbing{count: 1}, min(b.points.Count/pointsPerSlab, 128)
	if most < 4 {
		return best
	}
	low, high := b.sampleRange(StripeBlocks(len(b.stripes)/2, b.blocks))
	widest := 0.0
	for axis := range low {
		if width := (high[axis] - low[axis]) * unitsPerSigma(axis) / float64(axis+1); width > widest {
			best.axis, widest = axis, width
		}
	}
	low, high = b.sampleRange(0, b.blocks)
	from, to := low[best.axis]*unitsPerSigma(best.axis), high[best.axis]*unitsPerSigma(best.axis)
	if !(max(-from, to) < math.MaxInt32/2) {
		return best
	}
	width := max(float64(best.axis+1), (to-from)/float64(most))
	best.count, best.centre, best.perUnit = 1+int((to-from)/width), int32((from+to)/2), int64(1<<16/width)
	return best
}

// sampleRange returns each feature's range in a few of the blocks [start, end).
func (b *builder) sampleRange(start, end int) (low, high []float64) {
	const samples = 16
	features := pool.Get[float32](b.points.Dimension * lanes)
	defer pool.Put(features)
	for sample := range samples {
		b.read(features, start+sample*(end-start)/samples)
		for axis := range b.points.Dimension {
			least, greatest := float64(vec.Min(vec.Row(features, axis))), float64(vec.Max(vec.Row(features, axis)))
			if sample == 0 {
				low, high = append(low, least), append(high, greatest)
			}
			low[axis], high[axis] = min(low[axis], least), max(high[axis], greatest)
		}
	}
	return low, high
}
