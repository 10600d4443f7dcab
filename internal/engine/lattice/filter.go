package lattice

import (
	"math"
	"slices"
	"sync"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Filter holds the values that pass through a lattice, in panels of two or four channels.
//
// A pass over the stripes may slice the last pass's values while it splats the
// next. Each stripe ends with Finish, and each pass with Blur. A panel on which
// nothing was splatted costs neither time nor memory.
type Filter struct {
	lattice   *Lattice
	slot      vec.Slot
	transpose bool
	gain      float32
	// in and out are the simplices, with the norms for splatting and for slicing.
	in, out vec.Corners
	panels  []panel
	// spare is the other buffer of each blur. Between blurs it takes panel 0's
	// splats. Those of further panels wait in scratch, by worker and panel, until
	// their stripe has been sliced, so that a panel needs only one buffer.
	spare   []float32
	scratch [][][]float32
}

// cachedValues is about how many float32s fit a second-level cache.
const cachedValues = 1 << 18

type panel struct {
	values   []float32
	allocate sync.Once
	splatted []bool // by stripe, in this pass
	live     bool   // whether values holds the last pass's result
}

// NewFilter returns a filter for so many panels, or for the transposed filter.
func (l *Lattice) NewFilter(slot vec.Slot, panels, threads int, transpose bool) *Filter {
	return l.newFilter(slot, panels, threads, transpose, l.newValues())
}

// Successor returns a filter with other panels, to take the next pass's splats
// while f is sliced for the last time.
func (f *Filter) Successor(slot vec.Slot, panels int) *Filter {
	spare := f.spare
	f.spare = nil
	return f.lattice.newFilter(slot, panels, len(f.scratch), f.transpose, spare)
}

func (l *Lattice) newFilter(slot vec.Slot, panels, threads int, transpose bool, spare []float32) *Filter {
	f := &Filter{
		spare:   spare,
		lattice: l, slot: slot, transpose: transpose,
		gain:    float32(1/(1+math.Pow(2, float64(1-l.corners)))) / l.format.One() / l.format.One(),
		panels:  make([]panel, panels),
		scratch: make([][][]float32, parallel.Workers(threads, len(l.stripes))),
	}
	f.in = vec.Corners{Words: l.simplices, Count: l.corners, Format: l.format, Norms: l.splatNorms}
	f.out = f.in
	if f.out.Norms = l.sliceNorms; transpose {
		f.in, f.out = f.out, f.in
	}
	for p := range f.panels {
		f.panels[p].splatted = make([]bool, len(l.stripes))
	}
	for w := range f.scratch {
		f.scratch[w] = make([][]float32, panels)
	}
	return f
}

// newValues returns a buffer that serves slots of either size, so that filters can
// pass it on. Pairs never touch the pages of its second half.
func (l *Lattice) newValues() []float32 {
	values := pool.Get[float32](quad * l.slots)
	clear(values[:quad])
	return values
}

// Release recycles the filter's memory.
func (f *Filter) Release() {
	pool.Put(f.spare)
	for p := range f.panels {
		pool.Put(f.panels[p].values)
	}
	for _, buffer := range slices.Concat(f.scratch...) {
		pool.Put(buffer)
	}
	*f = Filter{}
}

// of returns a stripe's part of a buffer.
func (f *Filter) of(stripe int, values []float32) []float32 {
	s := &f.lattice.stripes[stripe]
	return values[int(f.slot)*s.first:][:int(f.slot)*s.slots]
}

// Slot returns the number of channels in a panel.
func (f *Filter) Slot() vec.Slot { return f.slot }

// Live reports whether the last pass left anything in a panel to slice.
func (f *Filter) Live(p int) bool { return f.panels[p].live }

// Fetch asks for a stripe's filtered values, much of which are in other cores' caches.
func (f *Filter) Fetch(stripe int) {
	s, room := &f.lattice.stripes[stripe], cachedValues
	for p := range f.panels {
		if f.panels[p].live {
			if room -= int(f.slot) * s.slots; room >= 0 {
				vec.Prefetch(f.of(stripe, f.panels[p].values))
			}
		}
	}
}

// Slice adds a live panel's filtered values, times scales, to rows. Those stand for
// the first cells of a rising list from one stripe.
func (f *Filter) Slice(p, stripe int, cells []uint32, rows *vec.Panel, scales [quad]float32) {
	for c := range scales {
		scales[c] *= f.gain
	}
	f.slot.Slice(rows, &scales, f.of(stripe, f.panels[p].values), &f.out, cells)
}

// Splat adds packed rows to a panel, with cells as in Slice.
func (f *Filter) Splat(worker, p, stripe int, cells []uint32, packed *vec.Packed) {
	target := f.target(worker, p, stripe)
	if splatted := &f.panels[p].splatted[stripe]; !*splatted {
		clear(target)
		*splatted = true
	}
	f.slot.Splat(target, packed, &f.in, cells)
}

func (f *Filter) target(worker, p, stripe int) []float32 {
	if p == 0 {
		return f.of(stripe, f.spare)
	}
	buffer, size := &f.scratch[worker][p], int(f.slot)*f.lattice.stripes[stripe].slots
	if cap(*buffer) < size {
		pool.Put(*buffer)
		*buffer = pool.Get[float32](size)
	}
	return (*buffer)[:size]
}

// Finish ends a worker's pass over a stripe.
func (f *Filter) Finish(worker, stripe int) {
	for p := 1; p < len(f.panels); p++ {
		if f.panels[p].splatted[stripe] {
			copy(f.of(stripe, f.valuesOf(p)), f.target(worker, p, stripe))
		}
	}
}

func (f *Filter) valuesOf(p int) []float32 {
	panel := &f.panels[p]
	panel.allocate.Do(func() { panel.values = f.lattice.newValues() })
	return panel.values
}

// Discard forgets what this pass has splatted on a panel.
func (f *Filter) Discard(p int) { clear(f.panels[p].splatted) }
