package lattice

import (
	"bytes"
	"context"
	"math"
	"slices"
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

// raster numbers all the vertices of a box in raster order, for points that fill
// it. Such a lattice needs no hashing and no table of neighbours: a stripe's slots
// are a range of the numbers, and a neighbour's number is a fixed step away.
//
// With each axis's g as in [slabbing], and the later ones fixed, g[j] moves by j+2
// at a time, and the last by 1. The number is Σ stride[j]·g[j], for strides that
// make the steps whole.
type raster struct {
	axes    []Axis
	strides []float64
	steps   []int // along each blur direction
	reach   int   // the longest of them
	// Stripe s touches the numbers [starts[s], ends[s]), and owns those before starts[s+1].
	starts, ends []int
}

// run is a row of vertices whose neighbours are rows too.
type run struct{ number, own, before, after, length int }

// newRaster returns nil if the points are too far apart to fill their box.
func (l *Lattice) newRaster(points Points) *raster {
	d := len(points.Grid)
	if d == 0 {
		return nil
	}
	r := &raster{axes: points.Grid, strides: make([]float64, d), steps: make([]int, d+1)}
	stride, span := 0.0, 1.0
	for j, axis := range r.axes {
		index, move := float64(j), float64(j+2)
		if j == d-1 {
			move = 1
		}
		difference := math.Ceil(span - index*stride)
		stride = (difference + index*stride) / move
		// Simplices reach j+1 past each end, and a step from there must not wrap around.
		span = stride * (float64(axis.Points)*axis.Step*unitsPerSigma(j) + 3*(index+2))
		if r.strides[j] = stride; span > float64((d+1)*points.Count) || math.Abs(axis.First)+float64(axis.Points)*axis.Step > 1<<18 {
			return nil
		}
		for i := range j + 1 {
			r.steps[i] += int(difference)
		}
	}
	for _, step := range r.steps[:d] {
		r.steps[d] -= step
	}
	r.reach = max(slices.Max(r.steps), -slices.Min(r.steps))
	for s := range l.stripes {
		first, last := StripeBlocks(s, l.blocks)
		start, end := r.bound(first*lanes, -1), r.bound(min(last*lanes, points.Count)-1, 1)
		if s == 0 {
			start -= r.reach
		}
		if s == len(l.stripes)-1 {
			end += r.reach
		}
		if !l.format.Holds(end - start) {
			return nil
		}
		r.starts, r.ends = append(r.starts, start), append(r.ends, end)
	}
	r.starts = append(r.starts, r.ends[len(r.ends)-1])
	return r
}

// bound returns a number below (side −1) or above (side 1) those of all vertices
// of the points that share a point's place on the last axis.
func (r *raster) bound(point int, side float64) int {
	number := side
	for j, axis := range r.axes {
		along := float64(axis.Points-1) * max(side, 0)
		if j == len(r.axes)-1 {
			along = float64(point)
		}
		number += r.strides[j] * ((axis.First+along*axis.Step)*unitsPerSigma(j) + side*(float64(j)+1.5))
		point /= axis.Points
	}
	return int(math.Floor(number))
}

// slotOf returns the slot that owns a number, and how many follow it in that stripe.
func (r *raster) slotOf(l *Lattice, number int) (stripe, slot, following int) {
	s := sort.SearchInts(r.starts, number+1) - 1
	return s, l.stripes[s].first + number - r.starts[s], r.starts[s+1] - number
}

// buildRaster is Build for points that fill a raster.
func (b *builder) buildRaster(ctx context.Context, r *raster, threads int) error {
	b.steps = steps{make([]uint32, b.corners), make([]uint32, b.corners)}
	for direction, step := range r.steps {
		b.steps.low[direction] = uint32(step)
	}
	for s := range b.stripes {
		owned := r.starts[s+1] - r.starts[s]
		b.stripes[s] = b.nextStripe(max(owned, r.ends[s]-r.starts[s]))
		b.stripes[s].owned = owned
	}
	if b.slots > b.points.MaxSlots {
		return ErrTooManyVertices
	}
	touched := pool.Zeros[uint8](b.slots)
	defer pool.Put(touched)
	err := parallel.For(ctx, threads, len(b.stripes), func(_, s int) {
		start, touched := uint32(r.starts[s]), touched[b.stripes[s].first:][:b.stripes[s].slots]
		b.embed(s, func(corners, low, _ []uint32, block int) {
			// Absent points share a present one's slot, or failing that mark none.
			present := b.anyPresent(block)
			if present < 0 {
				clear(corners)
				return
			}
			b.eachAbsent(block, len(low), func(i int) { low[i] = low[present] })
			for i, number := range low[:len(corners)] {
				corners[i], touched[number-start] = placesPerSlot*(number-start), 1
			}
		})
	})
	if err != nil {
		return err
	}
	b.haunt(r, touched)
	b.reach, b.runs = r.reach, make([][]run, b.corners)
	return parallel.For(ctx, 1+min(b.slots/leastShared, parallel.Workers(threads, b.corners)-1), b.corners, func(_, direction int) {
		b.runs[direction] = b.listRuns(r, r.steps[direction], touched)
	})
}

// anyPresent returns a point of a block that is not absent, or −1.
func (b *builder) anyPresent(block int) int {
	if b.points.Valid == nil {
		return 0
	}
	return slices.Index(b.points.Valid[block*lanes:min((block+1)*lanes, b.points.Count)], true)
}

// haunt links each stripe's ghosts to their owners, which lie in later stripes.
func (b *builder) haunt(r *raster, touched []uint8) {
	for s := range b.stripes {
		stripe := &b.stripes[s]
		stripe.owners = make([]vec.Place, max(0, r.ends[s]-r.starts[s+1]))
		for i := 0; i < len(stripe.owners); {
			owner, slot, following := r.slotOf(b.Lattice, r.starts[s+1]+i)
			haunts := &b.stripes[owner].haunts
			for end := min(i+following, len(stripe.owners)); i < end; i, slot = i+1, slot+1 {
				// An untouched ghost is left standing for slot 0.
				if ghost := stripe.first + stripe.owned + i; touched[ghost] != 0 {
					stripe.owners[i], touched[slot] = vec.Place(placesPerSlot*slot), 1
					haunts.owners, haunts.ghosts = append(haunts.owners, stripe.owners[i]), append(haunts.ghosts, vec.Place(placesPerSlot*ghost))
				}
			}
		}
	}
}

// listRuns covers the vertices that exist. The others' slots stay zero.
func (b *builder) listRuns(r *raster, step int, touched []uint8) (runs []run) {
	for s, stripe := range b.stripes {
		own := touched[stripe.first:][:stripe.owned]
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
			number := r.starts[s] + i
			_, before, beforeLeft := r.slotOf(b.Lattice, number-step)
			_, after, afterLeft := r.slotOf(b.Lattice, number+step)
			length = min(length, beforeLeft, afterLeft, longestRun)
			runs, i = append(runs, run{number, stripe.first + i, before, after, length}), i+length
		}
	}
	return runs
}

// longestRun bounds how far a run goes past the end of a band.
const longestRun = 1024

// blurRaster is blur for a lattice of runs.
func (b *blurrer) blurRaster(buffers [2][]float32) {
	l, size := b.lattice, int(b.slot)
	// Nothing writes to the slots between the runs, and the blur reads them.
	end := 0
	for _, r := range l.runs[0] {
		if end < r.own {
			clear(buffers[1][size*end : size*r.own])
		}
		end = r.own + r.length
	}
	if clear(buffers[1][size*end : size*l.slots]); len(l.runs[0]) == 0 {
		return
	}
	lag, first, last := l.reach+longestRun, l.runs[0][0].number, l.runs[0][len(l.runs[0])-1].number+longestRun
	band := max(2*slotsPerBand, 4*lag)
	for start := first; start-(l.corners-1)*lag <= last; start += band {
		for step := range l.corners {
			runs, from, to := l.runs[b.direction(step)], buffers[step%2], buffers[1-step%2]
			find := func(number int) int {
				return sort.Search(len(runs), func(i int) bool { return runs[i].number >= number })
			}
			runs = runs[find(start-step*lag):find(start+band-step*lag)]
			parts := min(len(runs), 4*parallel.Workers(b.threads, len(runs)))
			b.each(parts, func(part int) {
				for _, r := range runs[part*len(runs)/parts : (part+1)*len(runs)/parts] {
					vec.BlurRow(to[size*r.own:][:size*r.length], from[size*r.own:], from[size*r.before:], from[size*r.after:])
				}
			})
		}
	}
}
