package lattice

import (
	"slices"
	"sort"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

const (
	placesPerSlot = vec.PlacesPerSlot
	// slotsPerLine of the smaller slots fill a cache line, on which each stripe starts.
	slotsPerLine = 8
	// slotsPerBand is about how many slots go through every blur direction
	// before the next ones start, and should fit the last-level cache.
	slotsPerBand = 1 << 17
)

// slab holds the vertices of one slab, from all stripes.
type slab struct {
	vertices *table
	firsts   []uint32    // the numbers that stripe s owns are [firsts[s], firsts[s+1])
	places   []vec.Place // by number
}

// merge gives each vertex of a slab to the first stripe that has it.
func (b *builder) merge(index int) {
	total := 0
	for _, p := range b.parts {
		total += p.cuts[index+1] - p.cuts[index]
	}
	s := slab{vertices: newTable(total), firsts: make([]uint32, 1, len(b.parts)+1)}
	s.firsts[0] = s.vertices.count
	for _, p := range b.parts {
		start, end := p.cuts[index], p.cuts[index+1]
		s.vertices.insert(p.merged[start:end], p.low[start:end], p.high[start:end])
		s.firsts = append(s.firsts, s.vertices.count)
	}
	b.slabs[index] = s
}

// layOut gives each stripe its slots, and groups the slabs into bands.
func (b *builder) layOut() {
	for s, p := range b.parts {
		stripe := b.nextStripe(len(p.merged))
		stripe.cuts = make([]int, 1, len(b.slabs)+1)
		for _, slab := range b.slabs {
			stripe.owned += int(slab.firsts[s+1] - slab.firsts[s])
			stripe.cuts = append(stripe.cuts, stripe.owned)
		}
		stripe.neighbours = pool.Get[vec.Place](2 * b.corners * stripe.owned)
		b.stripes[s] = stripe
	}
	b.bands = []int{0}
	inBand := 0
	for index, slab := range b.slabs {
		if inBand >= slotsPerBand {
			b.bands, inBand = append(b.bands, index), 0
		}
		inBand += int(slab.vertices.count)
	}
	// Each direction lags a slab behind the last, and has to reach the end.
	b.bands = append(b.bands, len(b.slabs)+b.corners)
}

// place finds the slots of a slab's vertices.
func (b *builder) place(index int) {
	slab := &b.slabs[index]
	slab.places = pool.Get[vec.Place](int(slab.vertices.count))
	slab.places[0] = 0
	for s := range b.stripes {
		first, places := b.stripes[s].first+b.stripes[s].cuts[index], slab.places[slab.firsts[s]:slab.firsts[s+1]]
		for i := range places {
			places[i] = vec.Place(placesPerSlot * (first + i))
		}
	}
}

// renumber puts a stripe's ghosts after its own slots, and points its corners at them.
func (b *builder) renumber(s int) {
	stripe, p := &b.stripes[s], &b.parts[s]
	places := pool.Get[vec.Place](len(p.merged) + 1) // by the stripe's own numbers
	defer pool.Put(places)
	owners, ghosts := make([]vec.Place, len(places)-stripe.owned), uint32(0)
	first, firstGhost := uint32(placesPerSlot*stripe.first), uint32(placesPerSlot*stripe.owned)
	for index, slab := range b.slabs {
		for i := p.cuts[index]; i < p.cuts[index+1]; i++ {
			place := slab.places[p.merged[i]]
			ghost := bit(place < first)
			owners[ghosts] = place
			places[p.numbers[i]] = (place-first)&(ghost-1) | (firstGhost+placesPerSlot*ghosts)&-ghost
			ghosts += ghost
		}
	}
	stripe.owners = owners[:ghosts]
	weight, renamed := b.format[1], uncheck(places)
	for four := range slices.Chunk(b.simplicesOf(StripeBlocks(s, b.blocks)), 4) {
		c := (*[4]uint32)(four)
		c[0], c[1] = c[0]&weight|*renamed.at(c[0] &^ weight), c[1]&weight|*renamed.at(c[1] &^ weight)
		c[2], c[3] = c[2]&weight|*renamed.at(c[2] &^ weight), c[3]&weight|*renamed.at(c[3] &^ weight)
	}
}

// lookAhead finds the vertex one step on, in each direction, from those of a slab.
func (b *builder) lookAhead(index int) {
	slab := &b.slabs[index]
	var search search
	search.from, search.width = b.slabbing.span(index)
	for direction := range b.corners {
		search.stepLow, search.stepHigh = b.steps.low[direction], b.steps.high[direction]
		next := index + max(-1, min(1, int(int16(search.stepHigh))))
		search.slabs = [2]slabView{b.slabs[max(0, min(next, len(b.slabs)-1))].view(), slab.view()}
		for s := range b.stripes {
			_, after := b.stripes[s].along(direction)
			keys, after := slab.vertices.keys[slab.firsts[s]:slab.firsts[s+1]], after[b.stripes[s].cuts[index]:]
			for start := 0; start < len(keys); start += batch {
				search.run(after[start:], keys[start:min(start+batch, len(keys))])
			}
		}
	}
}

// search looks for the vertices one step on from those of a slab. They are in
// slabs[1] if their g stays within so many of from, and otherwise in slabs[0].
type search struct {
	stepLow, stepHigh, width uint32
	from                     uint16
	slabs                    [2]slabView
	pending                  [batch]uint32
}

type slabView struct {
	cells, places unchecked[uint32]
	keys          unchecked[key]
	mask          uint32
}

func (s *slab) view() slabView {
	return slabView{uncheck(s.vertices.cells), uncheck(s.places), uncheck(s.vertices.keys), uint32(len(s.vertices.cells) - 1)}
}

// run sets the places for a batch of keys, with 0 where there is no vertex. It goes in rounds, as a table does.
func (s *search) run(found []vec.Place, keys []key) {
	pending, count := uncheck(s.pending[:]), uint32(0)
	found = found[:len(keys)]
	for i, k := range keys {
		low, high := uint32(k)+s.stepLow, uint32(k>>32)+s.stepHigh
		in := &s.slabs[bit(uint32(uint16(high)-s.from) < s.width)&1]
		number := *in.cells.at(low & in.mask)
		found[i], *pending.at(count) = *in.places.at(number), uint32(i)
		count += bit(*in.keys.at(number) != keyOf(low, high)) & bit(number != 0)
	}
	for round := uint32(1); count > 0; round++ {
		list := s.pending[:count]
		count = 0
		for _, i := range list {
			low, high := uint32(keys[i])+s.stepLow, uint32(keys[i]>>32)+s.stepHigh
			in := &s.slabs[bit(uint32(uint16(high)-s.from) < s.width)&1]
			number := *in.cells.at((low + round*stride(high)) & in.mask)
			found[i], *pending.at(count) = *in.places.at(number), i
			count += bit(*in.keys.at(number) != keyOf(low, high)) & bit(number != 0)
		}
	}
}

// lookBack inverts lookAhead, so that each pair of neighbours is sought once.
func (b *builder) lookBack(direction int) {
	bySlot := pool.Zeros[vec.Place](b.slots)
	defer pool.Put(bySlot)
	for s := range b.stripes {
		_, after := b.stripes[s].along(direction)
		first := b.stripes[s].first
		for i, next := range after {
			bySlot[next/placesPerSlot] = vec.Place(placesPerSlot * (first + i))
		}
	}
	for s := range b.stripes {
		before, _ := b.stripes[s].along(direction)
		copy(before, bySlot[b.stripes[s].first:])
	}
}

// listHaunts tells each stripe where the ghosts of its vertices are.
func (b *builder) listHaunts() {
	for s := range b.stripes {
		stripe := &b.stripes[s]
		for i, place := range stripe.owners {
			owner := s - 1 // as it is for most
			if slot := int(place / placesPerSlot); slot < b.stripes[owner].first {
				owner = sort.Search(owner, func(o int) bool { return b.stripes[o].first > slot }) - 1
			}
			haunts := &b.stripes[owner].haunts
			haunts.owners = append(haunts.owners, place)
			haunts.ghosts = append(haunts.ghosts, vec.Place(placesPerSlot*(stripe.first+stripe.owned+i)))
		}
	}
}
