package lattice

import (
	"math"
	"math/rand/v2"
)

// key names a vertex: the sum of its coordinates, each times a fixed random step,
// taken twice over in 32 bits. So a key has one size in any dimension, is its own
// hash, and gives a neighbour's key by one addition. Two vertices share a key only
// if they lie in one plane of a [slabbing] and 48 random bits agree. With a million
// vertices in a hundred planes, one image in 50,000 has such a pair, at the cost of
// a few pixels' votes.
type key uint64

func keyOf(low, high uint32) key { return key(high)<<32 | key(low) }

func (k key) halves() (low, high uint32) { return uint32(k), uint32(k >> 32) }

// steps holds the step along each axis and, last, back along the diagonal.
type steps struct{ low, high []uint32 }

func newSteps(points Points, slabs slabbing) steps {
	d, random := points.Dimension, rand.New(rand.NewPCG(1, 2))
	s := steps{make([]uint32, d+1), make([]uint32, d+1)}
	for axis := range d {
		s.low[axis], s.high[axis] = random.Uint32(), random.Uint32()<<16+uint32(slabs.step(axis))
	}
	if points.Extents != nil {
		rasterSteps(s.low[:d], points.Extents, points.Count)
	}
	for axis := range d {
		s.low[d] -= s.low[axis]
		s.high[d] -= s.high[axis]
	}
	return s
}

// rasterSteps makes the half that is hashed count a box's vertices in raster
// order, so that a table is walked from end to end with no collisions. It leaves
// the steps alone if the points are too far apart to fill the box.
//
// With each axis's g as in [slabbing], and the later ones fixed, g[j] moves by j+2
// at a time, and the last by 1. The count is Σ stride[j]·g[j], for strides that give
// whole steps.
func rasterSteps(steps []uint32, extents []float64, points int) {
	const margin = 4 // moves, for the simplices and the neighbours at the edge
	differences := make([]float64, len(steps))
	stride, span := 0.0, 1.0
	for j, extent := range extents {
		index, move := float64(j), float64(j+2)
		if j == len(steps)-1 {
			move = 1
		}
		differences[j] = math.Ceil(span - index*stride)
		stride = (differences[j] + index*stride) / move
		span = stride * (extent*unitsPerSigma(j) + margin*(index+2))
	}
	if span > 8*float64(points) {
		return
	}
	step := 0.0
	for j := len(steps) - 1; j >= 0; j-- {
		step += differences[j]
		steps[j] = uint32(int64(step))
	}
}
