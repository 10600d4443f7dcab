package lattice

import (
	"math"
	"slices"
	"sync"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Filter holds the values that pass through a lattice, in panels of four channels.
//
// A pass over the stripes may slice the last pass's values while it splats the
// next. Each stripe ends with Finish, and each pass with Blur. A panel on which
// nothing was splatted costs neither time nor memory.
type Filter struct {
	lattice   *Lattice
	transpose bool
	gain      float32
	panels    []panel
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
func (l *Lattice) NewFilter(panels, threads int, transpose bool) *Filter {
	f := &Filter{
		lattice: l, transpose: transpose,
		gain:    float32(1/(1+math.Pow(2, float64(1-l.corners)))) / l.format.One() / l.format.One(),
		panels:  make([]panel, panels),
		spare:   l.newValues(),
		scratch: make([][][]float32, parallel.Workers(threads, len(l.stripes))),
	}
	for p := range f.panels {
		f.panels[p].splatted = make([]bool, len(l.stripes))
	}
	for w := range f.scratch {
		f.scratch[w] = make([][]float32, panels)
	}
	return f
}

func (l *Lattice) newValues() []float32 {
	values := pool.Get[float32](quad * l.slots)
	clear(values[:quad])
	// Nothing writes to the slots between a raster's runs, and blurs read them.
	if l.runs != nil {
		end := 0
		for _, r := range l.runs[0] {
			clear(values[quad*end : quad*r.own])
			end = r.own + r.length
		}
		clear(values[quad*end:])
	}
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
func (s *stripe) of(values []float32) []float32 { return values[quad*s.first : quad*(s.first+s.slots)] }

func (f *Filter) corners(slicing bool, block int) vec.Corners {
	l := f.lattice
	c := vec.Corners{Rows: l.simplicesOf(block, block+1), Format: &l.format, Norms: ones}
	norms := l.splatNorms
	if slicing != f.transpose {
		norms = l.sliceNorms
	}
	if norms != nil {
		c.Norms = vec.Row(norms, block)
	}
	return c
}

// Live reports whether the last pass left anything in a panel to slice.
func (f *Filter) Live(p int) bool { return f.panels[p].live }

// Slice adds a block of a live panel's filtered values, times scales, to rows.
func (f *Filter) Slice(p, stripe, block int, rows *vec.Panel, scales [quad]float32) {
	for c := range scales {
		scales[c] *= f.gain
	}
	corners, values := f.corners(true, block), f.lattice.stripes[stripe].of(f.panels[p].values)
	if block == f.lattice.stripes[stripe].firstBlock && len(values) <= cachedValues {
		vec.Prefetch(values) // much of it is in other cores' caches
	}
	vec.Slice(rows, &scales, values, &corners)
}

// Splat adds a block to a panel.
func (f *Filter) Splat(worker, p, stripe, block int, packed *vec.Packed) {
	target := f.target(worker, p, stripe)
	if splatted := &f.panels[p].splatted[stripe]; !*splatted {
		clear(target)
		*splatted = true
	}
	corners := f.corners(false, block)
	packed.Splat(target, &corners)
}

func (f *Filter) target(worker, p, stripe int) []float32 {
	s := &f.lattice.stripes[stripe]
	if p == 0 {
		return s.of(f.spare)
	}
	buffer := &f.scratch[worker][p]
	if cap(*buffer) < quad*s.slots {
		pool.Put(*buffer)
		*buffer = pool.Get[float32](quad * s.slots)
	}
	return (*buffer)[:quad*s.slots]
}

// Finish ends a worker's pass over a stripe.
func (f *Filter) Finish(worker, stripe int) {
	for p := range f.panels {
		if panel := &f.panels[p]; panel.splatted[stripe] {
			panel.allocate.Do(func() { panel.values = f.lattice.newValues() })
			if p > 0 {
				copy(f.lattice.stripes[stripe].of(panel.values), f.target(worker, p, stripe))
			}
		}
	}
}

// Discard forgets what this pass has splatted on a panel.
func (f *Filter) Discard(p int) { clear(f.panels[p].splatted) }
