package lattice

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/crfine/crfine/internal/engine/parallel"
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
		b := blurrer{Filter: filters[i], ctx: ctx, threads: inner}
		for p := range b.panels {
			b.finish(p)
		}
		failures[i+1] = b.err
	})
	return cmp.Or(failures...)
}

type blurrer struct {
	*Filter
	ctx     context.Context
	threads int
	err     error
}

func (b *blurrer) each(tasks int, do func(task int)) {
	if b.err == nil {
		b.err = parallel.For(b.ctx, b.threads, tasks, func(_, task int) { do(task) })
	}
}

func (b *blurrer) direction(step int) int {
	if b.transpose {
		return b.lattice.corners - 1 - step
	}
	return step
}

func (b *blurrer) finish(index int) {
	p, stripes := &b.panels[index], b.lattice.stripes
	if p.live = slices.Contains(p.splatted, true); !p.live {
		return
	}
	if index == 0 {
		spare := b.valuesOf(0)
		p.values, b.spare = b.spare, spare
	}
	if slices.Contains(p.splatted, false) {
		b.each(len(stripes), func(s int) {
			if !p.splatted[s] {
				clear(b.of(s, p.values))
			}
		})
	}
	clear(p.splatted)
	b.each(len(stripes), func(s int) { b.slot.AddLinks(p.values, stripes[s].haunts.owners, stripes[s].haunts.ghosts) })
	buffers := [2][]float32{p.values, b.spare}
	if b.lattice.runs != nil {
		b.blurRaster(buffers)
	} else {
		b.blur(buffers)
	}
	p.values, b.spare = buffers[b.lattice.corners%2], buffers[1-b.lattice.corners%2]
	b.each(len(stripes), func(s int) {
		b.slot.Gather(b.of(s, p.values)[int(b.slot)*stripes[s].owned:], p.values, stripes[s].owners)
	})
}

// blur takes a band through every direction while it is in cache. Each direction
// stops a slab short of the one before, whose results there it would need.
func (b *blurrer) blur(buffers [2][]float32) {
	l := b.lattice
	for band := range len(l.bands) - 1 {
		for step := range l.corners {
			direction, from, to := b.direction(step), buffers[step%2], buffers[1-step%2]
			parts := l.share(l.bands[band]-step, l.bands[band+1]-step, b.threads)
			b.each((len(parts)-1)*len(l.stripes), func(task int) {
				part, s := task/len(l.stripes), &l.stripes[task%len(l.stripes)]
				start, end := s.cut(parts[part]), s.cut(parts[part+1])
				before, after := s.along(direction)
				first := int(b.slot) * (s.first + start)
				b.slot.Blur(to[first:], from[first:], from, before[start:end], after[start:end])
			})
		}
	}
}

// share cuts the slabs [start, end) into a run for each thread, if there are enough.
// Far fewer neighbours lie across such cuts than across stripes, and each of those
// is fetched from another core.
func (l *Lattice) share(start, end, threads int) []int {
	below := func(slab int) (slots int) {
		for s := range l.stripes {
			slots += l.stripes[s].cut(slab)
		}
		return slots
	}
	parts := max(1, min(threads, (min(end, len(l.stripes[0].cuts))-start)/4))
	cuts, low, high := []int{start}, below(start), below(end)
	for part := 1; part < parts; part++ {
		cuts = append(cuts, start+sort.Search(end-start, func(i int) bool { return below(start+i) >= low+part*(high-low)/parts }))
	}
	return append(cuts, end)
}
