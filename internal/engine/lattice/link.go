package lattice

import (
	"sort"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

const (
	placesPerSlot = vec.PlacesPerSlot
	// slotsPerLine slots fill a cache line, on which each stripe starts.
	slotsPerLine = 4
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
		stripe := b.nextStripe(s, len(p.merged))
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
	b.format.Redirect(b.simplicesOf(StripeBlocks(s, b.blocks)), places)
}

// lookAhead finds the vertex one step on, in each direction, from those of a slab.
func (b *builder) lookAhead(index int) {
	slab := &b.slabs[index]
	var within, beyond search
	from, width := b.slabbing.span(index)
	for direction := range b.corners {
		stepLow, stepHigh := b.steps.low[direction], b.steps.high[direction]
		next := index + max(-1, min(1, int(int16(stepHigh))))
		for s := range b.stripes {
			_, after := b.stripes[s].along(direction)
			keys, after := slab.vertices.keys[slab.firsts[s]:slab.firsts[s+1]], after[b.stripes[s].cuts[index]:]
			for start := 0; start < len(keys); start += batch {
				some, found := keys[start:min(start+batch, len(keys))], after[start:]
				divide(some, keyOf(stepLow, stepHigh), from, width, &within, &beyond)
				within.run(slab, found)
				if beyond.count > 0 {
					beyond.run(&b.slabs[max(0, min(next, len(b.slabs)-1))], found)
				}
			}
		}
	}
}

// search is a batch of keys to look for in one slab.
type search struct {
	low, high, origins, numbers [batch]uint32
	count                       int
}

// divide moves keys by a step, and sorts them into those that stay in a span of g and the rest.
func divide(keys []key, step key, from uint16, width uint32, within, beyond *search) {
	stepLow, stepHigh := step.halves()
	stay, leave := uint32(0), uint32(0)
	for i, k := range keys {
		low, high := k.halves()
		low, high = low+stepLow, high+stepHigh
		within.low[stay], within.high[stay], within.origins[stay] = low, high, uint32(i)
		beyond.low[leave], beyond.high[leave], beyond.origins[leave] = low, high, uint32(i)
		stays := bit(uint32(uint16(high)-from) < width)
		stay, leave = stay+stays, leave+1-stays
	}
	within.count, beyond.count = int(stay), int(leave)
}

func (s *search) run(in *slab, found []vec.Place) {
	numbers, places := s.numbers[:s.count], in.places
	in.vertices.find(numbers, s.low[:], s.high[:])
	for i, number := range numbers {
		found[s.origins[i]] = places[number]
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
