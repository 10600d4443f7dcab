package lattice

import "math/rand/v2"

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

func newSteps(d int, slabs slabbing) steps {
	random := rand.New(rand.NewPCG(1, 2))
	s := steps{make([]uint32, d+1), make([]uint32, d+1)}
	for axis := range d {
		s.low[axis], s.high[axis] = random.Uint32(), random.Uint32()<<16+uint32(slabs.step(axis))
	}
	for axis := range d {
		s.low[d] -= s.low[axis]
		s.high[d] -= s.high[axis]
	}
	return s
}
