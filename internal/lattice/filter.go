package lattice

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/crfine/crfine/internal/parallel"
	"github.com/crfine/crfine/internal/pool"
	"github.com/crfine/crfine/internal/vec"
)

// Filter holds the values that pass through a lattice, in panels of four channels.
//
// A pass over the stripes may slice the last pass's values while it splats the
// next. Each stripe ends with Finish, and each pass with Blur. A panel on which
// nothing was splatted costs neither time nor memory.
type Filter struct {
	lattice   *Lattice
	transpose bool
	threads   int
	gain      float32
	panels    []panel
	// spare is the other buffer of each blur. Between blurs it takes panel 0's
	// splats. Those of further panels wait in scratch, by worker and panel, until
	// their stripe has been sliced, so that a panel needs only one buffer.
	spare   []float32
	scratch [][][]float32
}

type panel struct {
	values   []float32
	allocate sync.Once
	splatted []bool // by stripe, in this pass
	live     bool   // whether values holds the last pass's result
}

// NewFilter returns a filter for so many panels, or for the transposed filter.
func (l *Lattice) NewFilter(panels, threads int, transpose bool) *Filter {
	f := &Filter{
		lattice: l, transpose: transpose, threads: threads,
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
	corners := f.corners(true, block)
	vec.Slice(rows, &scales, f.lattice.stripes[stripe].of(f.panels[p].values), &corners)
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

// Blur ends a pass, and makes what it splatted ready to slice.
func (f *Filter) Blur(ctx context.Context) error {
	for p := range f.panels {
		panel := &f.panels[p]
		if panel.live = slices.Contains(panel.splatted, true); !panel.live {
			continue
		}
		if p == 0 {
			panel.values, f.spare = f.spare, panel.values
		}
		if err := f.blur(ctx, panel); err != nil {
			return err
		}
		clear(panel.splatted)
	}
	return nil
}

func (f *Filter) blur(ctx context.Context, p *panel) (err error) {
	l := f.lattice
	eachStripe := func(do func(s *stripe, splatted bool)) {
		if err == nil {
			err = parallel.For(ctx, f.threads, len(l.stripes), func(_, s int) { do(&l.stripes[s], p.splatted[s]) })
		}
	}
	if slices.Contains(p.splatted, false) {
		eachStripe(func(s *stripe, splatted bool) {
			if !splatted {
				clear(s.of(p.values))
			}
		})
	}
	eachStripe(func(s *stripe, _ bool) { vec.AddLinks(p.values, s.haunts.owners, s.haunts.ghosts) })
	// A band goes through every direction while it is in cache. Each direction stops
	// a slab short of the one before, whose results there it would need.
	buffers := [2][]float32{p.values, f.spare}
	for band := range len(l.bands) - 1 {
		for step := range l.corners {
			direction, from, to := step, buffers[step%2], buffers[1-step%2]
			if f.transpose {
				direction = l.corners - 1 - step
			}
			eachStripe(func(s *stripe, _ bool) {
				start, end := s.cut(l.bands[band]-step), s.cut(l.bands[band+1]-step)
				before, after := s.along(direction)
				vec.Blur(s.of(to)[quad*start:], s.of(from)[quad*start:], from, before[start:end], after[start:end])
			})
		}
	}
	p.values, f.spare = buffers[l.corners%2], buffers[1-l.corners%2]
	eachStripe(func(s *stripe, _ bool) { vec.Gather(s.of(p.values)[quad*s.owned:], p.values, s.owners) })
	return err
}
