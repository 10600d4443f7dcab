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
// no shared writes, and sums come out the same on any number of threads. One
// stripe owns each vertex; the other stripes' slots for it are its ghosts.
package lattice

import (
	"math"
	"slices"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

const (
	lanes = vec.Lanes
	quad  = vec.Quad
)

// Lattice is the structure that one set of features gives.
//
// Slot 0 is always zero, and stands for a vertex that does not exist.
type Lattice struct {
	corners int // of a simplex: one more than the features' dimension
	blocks  int
	stripes []stripe
	slots   int
	bands   []int // runs of slabs: band i is [bands[i], bands[i+1])
	// A lattice on a raster has runs, by direction, in place of bands and neighbours.
	// No neighbour's number is further off than reach.
	runs  [][]run
	reach int

	// simplices is laid out as [vec.Corners] says. Its places count from the
	// stripe's first slot.
	simplices []uint32
	format    vec.Format
	// Each pixel's weights are multiplied by these. Nil stands for ones.
	splatNorms, sliceNorms []float32
}

// stripe is a run of slots: first those that it owns, then its ghosts.
type stripe struct {
	first, owned, slots int
	// Its own slots in slab i are [cuts[i], cuts[i+1]).
	cuts []int
	// neighbours holds the places before each slot that it owns, then those after,
	// for one blur direction after another.
	neighbours []vec.Place
	// owners has the place that each of its ghosts stands for.
	owners []vec.Place
	// haunts pairs its own places with their ghosts in other stripes.
	haunts struct{ owners, ghosts []vec.Place }
}

func (s *stripe) cut(slab int) int { return s.cuts[max(0, min(slab, len(s.cuts)-1))] }

func (s *stripe) along(direction int) (before, after []vec.Place) {
	pair := s.neighbours[2*direction*s.owned:]
	return pair[:s.owned], pair[s.owned : 2*s.owned]
}

// Stripes returns the number of stripes that so many blocks are cut into. More
// stripes can use more cores and keep more bits for weights, but have more ghosts.
func Stripes(blocks int) int {
	const longest = 700
	return max(1<<max(0, int(math.Log2(float64(blocks))/2-1.9)), blocks/longest&^1)
}

// StripeBlocks returns the blocks [start, end) of a stripe.
func StripeBlocks(stripe, blocks int) (start, end int) {
	stripes := Stripes(blocks)
	return stripe * blocks / stripes, (stripe + 1) * blocks / stripes
}

// StripeCells appends the numbers of a stripe's cells to a list.
func StripeCells(list []uint32, stripe, blocks int) []uint32 {
	start, end := StripeBlocks(stripe, blocks)
	list = slices.Grow(list, (end-start)*vec.CellsPerRow)
	for cell := start * vec.CellsPerRow; cell < end*vec.CellsPerRow; cell++ {
		list = append(list, uint32(cell))
	}
	return list
}

// Slots returns the number of vertices, ghosts included.
func (l *Lattice) Slots() int { return l.slots }

// Bytes returns about how much memory the lattice holds.
func (l *Lattice) Bytes() int {
	words := len(l.simplices) + l.blocks*lanes
	for _, s := range l.stripes {
		words += len(s.neighbours) + 3*len(s.owners)
	}
	return 4 * words
}

// Footprint returns the most bytes that a lattice takes at once for each point and
// each slot, while it is built or has one filter of so many panels.
func Footprint(dimension, panels int) (perPoint, perSlot float64) {
	const rounding = 1.5 // the most that the pool adds to a buffer
	corners := float64(dimension + 1)
	// Each stripe's table as it doubles, its list, the slabs' tables and places, and
	// a list for each direction. Normalize's filter then reuses some of that.
	building := 48 + 16 + 32 + 4*corners
	// A spare buffer and each panel's, and with a thread for each stripe, as much
	// scratch again for all panels but the first.
	filtering := float64(4 * quad * 2 * panels)
	return rounding * 4 * (corners + 1), rounding * (8*corners + max(building, filtering))
}

// Release recycles the lattice's memory. It must not be used again.
func (l *Lattice) Release() {
	if l.splatNorms == nil {
		pool.Put(l.sliceNorms)
	}
	pool.Put(l.splatNorms)
	pool.Put(l.simplices)
	for _, s := range l.stripes {
		pool.Put(s.neighbours)
	}
	*l = Lattice{}
}

// simplicesOf returns the corners of the blocks [start, end).
func (l *Lattice) simplicesOf(start, end int) []uint32 {
	return l.simplices[start*l.corners*lanes : end*l.corners*lanes]
}
