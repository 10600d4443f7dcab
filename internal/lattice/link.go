package lattice

import (
	"sort"

	"github.com/crfine/crfine/internal/pool"
	"github.com/crfine/crfine/internal/vec"
)

const placesPerSlot = vec.PlacesPerSlot

// slotsPerLine slots fill a cache line, on which each stripe starts.
const slotsPerLine = 4

// halvesOf splits a batch of keys, and moves each by a step.
func halvesOf(keys []key, step key, low, high *[batch]uint32) ([]uint32, []uint32) {
	stepLow, stepHigh := step.halves()
	for i, k := range keys[:min(len(keys), batch)] {
		l, h := k.halves()
		low[i], high[i] = l+stepLow, h+stepHigh
	}
	return low[:min(len(keys), batch)], high[:min(len(keys), batch)]
}

// merge gives each vertex to the first stripe that has it, and lays out the slots.
func (b *builder) merge() {
	total := 0
	for _, p := range b.parts {
		total += len(p.vertices.keys) + slotsPerLine
	}
	b.vertices = newTable(total)
	b.vertices.count = slotsPerLine
	var lowMemory, highMemory [batch]uint32
	for s := range b.parts {
		p, first := &b.parts[s], int(b.vertices.count)
		keys := p.vertices.keys
		p.slots = pool.Get[uint32](len(keys))
		for start := 1; start < len(keys); start += batch {
			low, high := halvesOf(keys[start:], 0, &lowMemory, &highMemory)
			b.vertices.insert(p.slots[start:], low, high)
		}
		slots := (len(keys) - 1 + slotsPerLine - 1) &^ (slotsPerLine - 1)
		b.stripes[s] = stripe{first: first, owned: int(b.vertices.count) - first, slots: slots}
		b.vertices.count = uint32(first + slots)
		p.vertices.release()
	}
	b.slots = int(b.vertices.count)
}

// renumber puts a stripe's ghosts after its own slots, and points its corners at them.
func (b *builder) renumber(s int) {
	stripe, places := &b.stripes[s], b.parts[s].slots
	owners, ghosts := make([]vec.Place, len(places)-stripe.owned), uint32(0)
	first, owned := uint32(stripe.first), uint32(stripe.owned)
	for number := 1; number < len(places); number++ {
		slot := places[number]
		ghost := bit(slot < first)
		owners[ghosts] = placesPerSlot * slot
		places[number] = placesPerSlot * ((slot-first)&(ghost-1) | (owned+ghosts)&-ghost)
		ghosts += ghost
	}
	stripe.owners = owners[:ghosts]

	corners, format := b.simplicesOf(StripeBlocks(s, b.blocks)), b.format
	for i, corner := range corners {
		number := format.Place(corner)
		corners[i] = corner ^ number | places[number]
	}
	pool.Put(places)
}

// lookAhead finds the vertex one step on, in each direction, from those that a stripe owns.
func (b *builder) lookAhead(s int) {
	stripe := &b.stripes[s]
	stripe.neighbours = pool.Get[vec.Place](2 * b.corners * stripe.owned)
	own := b.vertices.keys[stripe.first:][:stripe.owned]
	var lowMemory, highMemory [batch]uint32
	for direction := range b.corners {
		_, after := stripe.along(direction)
		for start := 0; start < len(own); start += batch {
			low, high := halvesOf(own[start:], keyOf(b.steps.low[direction], b.steps.high[direction]), &lowMemory, &highMemory)
			found := after[start : start+len(low)]
			b.vertices.find(found, low, high)
			for i := range found {
				found[i] *= placesPerSlot
			}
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
	// Most ghosts are owned in the stripe before, and the search starts there.
	for s := range b.stripes {
		stripe := &b.stripes[s]
		for i, place := range stripe.owners {
			owner := s - 1
			if slot := int(place / placesPerSlot); slot < b.stripes[owner].first {
				owner = sort.Search(owner, func(o int) bool { return b.stripes[o].first > slot }) - 1
			}
			haunts := &b.stripes[owner].haunts
			haunts.owners = append(haunts.owners, place)
			haunts.ghosts = append(haunts.ghosts, vec.Place(placesPerSlot*(stripe.first+stripe.owned+i)))
		}
	}
}
