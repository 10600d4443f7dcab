package lattice

import (
	"cmp"
	"context"
	"slices"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/vec"
)

// leastShared is the fewest slots that are worth blurring on several cores, which
// must wait for each other after every direction.
const leastShared = 48_000

// Blur ends a pass of some filters, and makes what it splatted ready to slice.
func Blur(ctx context.Context, threads int, filters ...*Filter) error {
	outer, inner := threads, 1
	if slices.ContainsFunc(filters, func(f *Filter) bool { return f.lattice.slots >= leastShared }) {
		outer, inner = 1, threads
	} else if len(filters) > 0 && len(filters[0].lattice.stripes) == 1 {
		outer = 1
	}
	failures := make([]error, len(filters)+1)
	failures[0] = parallel.For(ctx, outer, len(filters), func(_, i int) {
		b := blurrer{Filter: filters[i], crew: crew{ctx: ctx, threads: inner}}
		for p := range b.panels {
			b.finish(p)
		}
		failures[i+1] = b.err
	})
	return cmp.Or(failures...)
}

type blurrer struct {
	*Filter
	crew
	slot vec.Slot
	// from has a panel's values at each stage, and to is free.
	from, to []float32
}

// share cuts [start, end) into a few runs for each thread.
func (b *blurrer) share(start, end int, do func(start, end int)) {
	parts := 2 * parallel.Workers(b.threads, end-start)
	b.each(parts, func(part int) { do(start+part*(end-start)/parts, start+(part+1)*(end-start)/parts) })
}

func (b *blurrer) direction(step int) int {
	if b.transpose {
		return b.lattice.corners - 1 - step
	}
	return step
}

func (b *blurrer) finish(index int) {
	p, stripes := &b.panels[index], b.lattice.stripes
	if p.filtered = 0; !slices.Contains(p.splatted, true) {
		return
	}
	b.slot, b.from, b.to = p.slot, b.valuesOf(index), b.spare
	if index == 0 {
		b.from, b.to = b.to, b.from
	}
	if b.lattice.raster == nil {
		b.blurGraph(p.splatted)
	} else {
		if slices.Contains(p.splatted, false) {
			b.each(len(stripes), func(s int) {
				if !p.splatted[s] {
					clear(stripes[s].of(b.from, b.slot))
				}
			})
		}
		b.blurRaster()
	}
	clear(p.splatted)
	p.values, p.filtered, b.spare = b.from, p.slot, b.to
}

// blurGraph sums the slots of each vertex, blurs the sums, and hands them back.
func (b *blurrer) blurGraph(splatted []bool) {
	g, size := b.lattice.graph, int(b.slot)
	b.each(len(g.slabs), func(i int) {
		slab := &g.slabs[i]
		sums, places := b.to[size*slab.first:][:size*slab.vertices], slab.places
		clear(sums)
		for s, count := range slab.counts {
			if splatted[s] {
				b.slot.Scatter(sums, b.from[size*slab.slots[s]:], places[:count])
			}
			places = places[count:]
		}
	})
	buffers := [2][]float32{b.to, b.from}
	last, together := len(g.bands[0])-1, quad/size
	for band := 0; band < last; band += together {
		for step, cuts := range g.bands {
			from, to := buffers[step%2], buffers[1-step%2]
			before, after := g.along(b.direction(step))
			b.share(cuts[band], cuts[min(band+together, last)], func(start, end int) {
				b.slot.Blur(to[size*start:], from[size*start:], from, before[start:end], after[start:end])
			})
		}
	}
	b.to, b.from = buffers[len(g.bands)%2], buffers[1-len(g.bands)%2]
	b.each(len(g.slabs), func(i int) {
		slab := &g.slabs[i]
		places := slab.places
		for s, count := range slab.counts {
			b.slot.Gather(b.from[size*slab.slots[s]:], b.to[size*slab.first:], places[:count])
			places = places[count:]
		}
	})
	for _, s := range b.lattice.stripes {
		clear(s.of(b.from, b.slot)[size*s.used:])
	}
}
