// Package lattice filters values by a Gaussian over any features, on the
// permutohedral lattice of Adams, Baek and Davis (2010).
//
// In the basis of its own blur directions, that lattice is the integer grid, cut
// into simplices along the diagonal (1, …, 1). So a pixel's simplex follows from
// a floor and a sort, and a vertex's neighbours are one step away along an axis
// or along the diagonal.
//
// Pixels are cut into stripes, which depend on their number alone. A stripe has
// its own slot for each vertex that it touches, so stripes run in parallel with
// no shared writes, and sums come out the same on any number of threads. The
// first stripe to touch a vertex owns it; the other stripes' slots are its ghosts.
package lattice

import (
	"math"

	"github.com/crfine/crfine/internal/pool"
	"github.com/crfine/crfine/internal/vec"
)

const (
	lanes = vec.Lanes
	quad  = vec.Quad
)

// Lattice is the structure that one set of features gives.
//
// A slot is named by its offset in a buffer of values: quad times its number.
// Slot 0 is always zero, and stands for a vertex that does not exist.
type Lattice struct {
	corners int // of a simplex: one more than the features' dimension
	blocks  int
	stripes []stripe
	slots   int

	// These have, for each block, a row for each corner. Offsets count from
	// the stripe's first slot.
	offsets      []uint32
	splatWeights []float32
	sliceWeights []float32

	// before and after hold each slot's neighbours, one blur direction after another.
	before, after []uint32
}

// stripe is a run of slots: first those that it owns, then its ghosts.
type stripe struct {
	first, owned, slots int
	// ghosts are its own ghosts, and haunts are the ghosts of vertices that it owns.
	ghosts, haunts []link
}

// link ties a ghost to its vertex's own slot.
type link struct{ ghost, owner uint32 }

// Stripes returns the number of stripes that so many blocks are cut into. More
// stripes can use more cores, but have more ghosts.
func Stripes(blocks int) int {
	return 1 << max(0, int(math.Log2(float64(blocks))/2-1.9))
}

// StripeBlocks returns the blocks [start, end) of a stripe.
func StripeBlocks(stripe, blocks int) (start, end int) {
	stripes := Stripes(blocks)
	return stripe * blocks / stripes, (stripe + 1) * blocks / stripes
}

// Slots returns the number of vertices, ghosts included.
func (l *Lattice) Slots() int { return l.slots }

// Release recycles the lattice's memory. It must not be used again.
func (l *Lattice) Release() {
	if !l.sharesWeights() {
		pool.Put(l.sliceWeights)
	}
	pool.Put(l.splatWeights)
	pool.Put(l.offsets)
	pool.Put(l.before)
	pool.Put(l.after)
	*l = Lattice{}
}

func (l *Lattice) sharesWeights() bool {
	return len(l.splatWeights) == 0 || &l.splatWeights[0] == &l.sliceWeights[0]
}

// ofBlock returns one block's part of a table with a row for each corner.
func ofBlock[T any](l *Lattice, table []T, block int) []T {
	size := l.corners * lanes
	return table[block*size : (block+1)*size]
}
