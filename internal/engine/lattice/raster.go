package lattice

import (
	"bytes"
	"sort"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Axis is one axis of a grid of points: point i along it has the feature
// First + i·Step.
type Axis struct {
	Points      int
	First, Step float64
}

func (a Axis) at(point int) float64 { return a.First + float64(point)*a.Step }

// raster is a lattice whose points fill their box. It needs no set of keys and no
// table of neighbours: a stripe's slots are a range of the keys, and a neighbour is
// a fixed step away. One stripe owns each vertex, and others' slots for it are its ghosts.
type raster struct {
	// Stripe s touches the keys [starts[s], ends[s]), and owns those before starts[s+1].
	starts, ends []int
	reach        int
	haunts       []haunt
	runs         [][]run // by direction
}

// haunt is a row of ghosts, whose owners are a row too.
type haunt struct{ ghost, owner, length int }

// run is a row of vertices whose neighbours are rows too.
type run struct{ key, own, before, after, length int }

// newRaster returns nil if the points are too far apart to fill their box.
func (b *builder) newRaster() *raster {
	grid, n := b.points.Grid, b.numbering
	if grid == nil || n.span > float64(b.corners*b.points.Count) {
		return nil
	}
	// bound is for all points that share one's place on the last axis.
	bound := func(point, side int) int {
		var features []float64
		for _, axis := range grid[:len(grid)-1] {
			features, point = append(features, axis.at((axis.Points-1)*max(side, 0))), point/axis.Points
		}
		return int(n.bound(append(features, grid[len(grid)-1].at(point)), float64(side)))
	}
	r := &raster{reach: int(n.reach)}
	for s := range b.stripes {
		first, last := StripeBlocks(s, b.blocks)
		start, end := bound(first*lanes, -1), bound(min(last*lanes, b.points.Count)-1, 1)
		if s == 0 {
			start -= r.reach
		}
		if s == len(b.stripes)-1 {
			end += r.reach
		}
		if !b.format.Holds(end - start) {
			return nil
		}
		r.starts, r.ends = append(r.starts, start), append(r.ends, end)
	}
	r.starts = append(r.starts, r.ends[len(r.ends)-1])
	return r
}

// slotOf returns the slot that owns a key, and how many follow it in that stripe.
func (l *Lattice) slotOf(key int) (slot, following int) {
	starts := l.raster.starts
	s := sort.SearchInts(starts, key+1) - 1
	return l.stripes[s].first + key - starts[s], starts[s+1] - key
}

// buildRaster is Build for points that fill a raster.
func (b *builder) buildRaster(r *raster) {
	b.raster = r
	for s := range b.stripes {
		b.stripes[s] = b.nextStripe(max(r.starts[s+1], r.ends[s]) - r.starts[s])
	}
	if b.slots > b.points.MaxSlots {
		b.err = ErrTooManyVertices
		return
	}
	touched := pool.Zeros[uint8](b.slots)
	defer pool.Put(touched)
	b.each(len(b.stripes), func(s int) {
		start, touched := uint32(r.starts[s]), touched[b.stripes[s].first:][:b.stripes[s].slots]
		embed(b, s, b.numbering.shortKeys(b.format), func(words, keys []uint32) { place(words, keys, start, touched) })
	})
	for s, stripe := range b.stripes {
		for key := r.starts[s+1]; key < r.ends[s]; {
			owner, following := b.slotOf(key)
			h := haunt{stripe.first + key - r.starts[s], owner, min(following, r.ends[s]-key)}
			for i, exists := range touched[h.ghost:][:h.length] {
				touched[owner+i] |= exists
			}
			r.haunts, key = append(r.haunts, h), key+h.length
		}
	}
	r.runs, b.threads = make([][]run, b.corners), parallel.Workers(b.threads, 1+b.slots/leastShared)
	b.each(b.corners, func(direction int) { r.runs[direction] = b.listRuns(int(b.numbering.steps[direction]), touched) })
}

func place(words, keys []uint32, start uint32, touched []uint8) {
	for i, key := range keys[:len(words)] {
		words[i], touched[key-start] = words[i]|placesPerSlot*(key-start), 1
	}
}

// listRuns covers the vertices that exist. The others' slots stay zero.
func (b *builder) listRuns(step int, touched []uint8) (runs []run) {
	r := b.raster
	for s, stripe := range b.stripes {
		own := touched[stripe.first:][:r.starts[s+1]-r.starts[s]]
		for i := 0; ; {
			gap := bytes.IndexByte(own[i:], 1)
			if gap < 0 {
				break
			}
			i += gap
			length := bytes.IndexByte(own[i:], 0)
			if length < 0 {
				length = len(own) - i
			}
			key := r.starts[s] + i
			before, beforeLeft := b.slotOf(key - step)
			after, afterLeft := b.slotOf(key + step)
			length = min(length, beforeLeft, afterLeft, longestRun)
			runs, i = append(runs, run{key, stripe.first + i, before, after, length}), i+length
		}
	}
	return runs
}

// longestRun bounds how far a run goes past the end of a band.
const longestRun = 1024

// blurRaster is blurGraph for a raster.
func (b *blurrer) blurRaster() {
	r, size := b.lattice.raster, int(b.slot)
	rows := func(h haunt) (ghosts, owners []float32) {
		return b.from[size*h.ghost:][:size*h.length], b.from[size*h.owner:][:size*h.length]
	}
	for _, h := range r.haunts {
		ghosts, owners := rows(h)
		vec.Add(owners, owners, ghosts)
	}
	// Nothing writes to the slots between the runs, and the blur reads them.
	end := 0
	for _, run := range r.runs[0] {
		if end < run.own {
			clear(b.to[size*end : size*run.own])
		}
		end = run.own + run.length
	}
	clear(b.to[size*end : size*b.lattice.slots])
	lag, buffers := r.reach+longestRun, [2][]float32{b.from, b.to}
	band := max(2*slotsPerBand*quad/size, 4*lag)
	for start := r.starts[0]; start-(len(r.runs)-1)*lag < r.ends[len(r.ends)-1]; start += band {
		for step := range r.runs {
			runs, from, to := r.runs[b.direction(step)], buffers[step%2], buffers[1-step%2]
			find := func(key int) int {
				return sort.Search(len(runs), func(i int) bool { return runs[i].key >= key })
			}
			b.share(find(start-step*lag), find(start+band-step*lag), func(start, end int) {
				for _, run := range runs[start:end] {
					vec.BlurRow(to[size*run.own:][:size*run.length], from[size*run.own:], from[size*run.before:], from[size*run.after:])
				}
			})
		}
	}
	b.from, b.to = buffers[len(r.runs)%2], buffers[1-len(r.runs)%2]
	for _, h := range r.haunts {
		copy(rows(h))
	}
}
