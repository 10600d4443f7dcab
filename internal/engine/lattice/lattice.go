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
// no shared writes, and sums come out the same on any number of threads. A blur
// first sums the slots of each vertex, and hands its result back to them all.
package lattice

import (
	"math"
	"slices"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

const (
	lanes         = vec.Lanes
	quad          = vec.Quad
	placesPerSlot = vec.PlacesPerSlot
	// slotsPerLine of the smallest slots fill a cache line, on which each stripe starts.
	slotsPerLine = 16
	// The slots before firstSlot are always zero, and stand for a vertex that does not exist.
	firstSlot = slotsPerLine
)

// Lattice is the structure that one set of features gives.
type Lattice struct {
	corners int // of a simplex: one more than the features' dimension
	blocks  int
	stripes []stripe
	slots   int
	// One of these says which slots are the same vertex, and which are neighbours.
	graph  *graph
	raster *raster

	// simplices is laid out as [vec.Corners] says. Its places count from the
	// stripe's first slot.
	simplices []uint32
	format    vec.Format
	// Each pixel's weights are multiplied by these. Nil stands for ones.
	splatNorms, sliceNorms []float32
}

// stripe is a run of slots, of which the last few are not used.
type stripe struct{ first, used, slots int }

// Stripes returns the number of stripes that so many blocks are cut into. More
// stripes can use more cores and keep more bits for weights, but repeat more vertices.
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

// Slots returns the number of vertices, counting each once for every stripe that has it.
func (l *Lattice) Slots() int { return l.slots }

// Bytes returns about how much memory the lattice holds.
func (l *Lattice) Bytes() int {
	words := len(l.simplices) + l.blocks*lanes
	if l.graph != nil {
		words += len(l.graph.neighbours) + l.slots
	}
	return 4 * words
}

// Footprint returns the most bytes that a lattice takes at once for each point and
// each slot, while it is built or has one filter of so many panels.
func Footprint(dimension, panels int) (perPoint, perSlot float64) {
	const rounding = 1.5 // the most that the pool adds to a buffer
	corners := float64(dimension + 1)
	// Each stripe's table as it doubles, the two lists of its sort, and the keys at
	// three stages. Normalize's filter then reuses some of that.
	const building = 48 + 16 + 24
	// A spare buffer and each panel's, one more where faint labels are set apart, and with a
	// thread for each stripe, as much scratch again for all panels but the first.
	filtering := float64(4 * quad * (2*panels + 1))
	return rounding * 4 * (corners + 1), rounding * (8*corners + 4 + max(building, filtering))
}

// Release recycles the lattice's memory. It must not be used again.
func (l *Lattice) Release() {
	if l.splatNorms == nil {
		pool.Put(l.sliceNorms)
	}
	pool.Put(l.splatNorms)
	pool.Put(l.simplices)
	if l.graph != nil {
		l.graph.release()
	}
	*l = Lattice{}
}

// simplicesOf returns the corners of the blocks [start, end).
func (l *Lattice) simplicesOf(start, end int) []uint32 {
	return l.simplices[start*l.corners*lanes : end*l.corners*lanes]
}
