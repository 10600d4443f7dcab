package lattice

import (
	"math"
	"sync"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Filter holds the values that pass through a lattice, in panels of up to four channels.
//
// A pass over the stripes may slice the last pass's values while it splats the
// next. It starts with Begin, each stripe ends with Finish, and the pass with Blur.
// A panel on which nothing was splatted costs neither time nor memory.
type Filter struct {
	lattice   *Lattice
	widest    vec.Slot
	transpose bool
	// in and out are the simplices, with the norms for splatting and for slicing.
	in, out vec.Corners
	panels  []panel
	// spare is the other buffer of each blur. Between blurs it takes the splats of panel 0.
	// Those of further panels wait in scratch, until their stripe has
	// been sliced, so that a panel needs only one buffer.
	spare   []float32
	workers []worker
}

type worker struct {
	scratch [][]float32 // by panel
	shares  []float32
}

// cachedValues is about how many float32s fit a second-level cache.
const cachedValues = 1 << 18

type panel struct {
	values   []float32
	allocate *sync.Once
	splatted []bool // by stripe, in this pass
	// slot is the size for this pass, and filtered that of the last pass's result, or 0 if there is none.
	slot, filtered vec.Slot
}

// NewFilter returns a filter for slots up to some size, or the transposed filter.
func (l *Lattice) NewFilter(widest vec.Slot, threads int, transpose bool) *Filter {
	f := &Filter{lattice: l, widest: widest, transpose: transpose, workers: make([]worker, parallel.Workers(threads, len(l.stripes)))}
	f.spare = f.newValues()
	f.in = vec.Corners{Words: l.simplices, Count: l.corners, Format: l.format, Norms: l.splatNorms}
	f.out = f.in
	if f.out.Norms = l.sliceNorms; transpose {
		f.in, f.out = f.out, f.in
	}
	for w := range f.workers {
		f.workers[w].shares = pool.Get[float32](l.corners * vec.Cell)
	}
	return f
}

// Gain returns what the scales of a sliced panel have to be multiplied by.
func (l *Lattice) Gain() float32 {
	return float32(1/(1+math.Pow(2, float64(1-l.corners)))) / l.format.One() / l.format.One()
}

func (f *Filter) newValues() []float32 {
	values := pool.Get[float32](int(f.widest) * f.lattice.slots)
	clear(values[:firstSlot])
	return values
}

// Release recycles the filter's memory.
func (f *Filter) Release() {
	pool.Put(f.spare)
	for p := range f.panels {
		pool.Put(f.panels[p].values)
	}
	for _, w := range f.workers {
		for _, buffer := range append(w.scratch, w.shares) {
			pool.Put(buffer)
		}
	}
	*f = Filter{}
}

// of returns a stripe's part of a buffer.
func (s stripe) of(values []float32, slot vec.Slot) []float32 {
	return values[int(slot)*s.first:][:int(slot)*s.slots]
}

// Begin starts a pass that splats on these panels. Only the first may change the size of its
// slots: in the others, a finished stripe would overwrite what another has yet to slice.
func (f *Filter) Begin(panels []vec.Panel) {
	for len(f.panels) < len(panels) {
		f.panels = append(f.panels, panel{allocate: new(sync.Once), splatted: make([]bool, len(f.lattice.stripes))})
		for w := range f.workers {
			f.workers[w].scratch = append(f.workers[w].scratch, nil)
		}
	}
	for i := range panels {
		f.panels[i].slot = panels[i].Slot
	}
}

// Live reports whether the last pass left anything in a panel to slice.
func (f *Filter) Live(p int) bool { return p < len(f.panels) && f.panels[p].filtered != 0 }

// Fetch asks for a stripe's filtered values, much of which are in other cores' caches.
func (f *Filter) Fetch(stripe int) {
	room := cachedValues
	for i := range f.panels {
		if p := &f.panels[i]; p.filtered != 0 {
			if values := f.lattice.stripes[stripe].of(p.values, p.filtered); len(values) <= room {
				vec.Prefetch(values)
				room -= len(values)
			}
		}
	}
}

// Slice adds a live panel's filtered values to its rows of a block. Those stand for
// the first cells of a rising list from one stripe.
func (f *Filter) Slice(p, stripe int, cells []uint32, block []float32, rows *vec.Panel) {
	rows.Slice(block, f.lattice.stripes[stripe].of(f.panels[p].values, rows.Slot), &f.out, cells)
}

// Splat adds packed rows to a panel, with cells as in Slice.
func (f *Filter) Splat(worker, p, stripe int, cells []uint32, packed *vec.Packed) {
	target := f.target(worker, p, stripe)
	if splatted := &f.panels[p].splatted[stripe]; !*splatted {
		clear(target)
		*splatted = true
	}
	f.panels[p].slot.Splat(target, f.workers[worker].shares, packed, &f.in, cells)
}

func (f *Filter) target(worker, p, stripe int) []float32 {
	s, slot := f.lattice.stripes[stripe], f.panels[p].slot
	if p == 0 {
		return s.of(f.spare, slot)
	}
	buffer, size := &f.workers[worker].scratch[p], int(slot)*s.slots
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
			copy(f.lattice.stripes[stripe].of(f.valuesOf(p), f.panels[p].slot), f.target(worker, p, stripe))
		}
	}
}

func (f *Filter) valuesOf(p int) []float32 {
	panel := &f.panels[p]
	panel.allocate.Do(func() { panel.values = f.newValues() })
	return panel.values
}

// Discard forgets what this pass has splatted on a panel.
func (f *Filter) Discard(p int) { clear(f.panels[p].splatted) }
