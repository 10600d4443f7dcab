package lattice

import (
	"slices"

	"github.com/crfine/crfine/internal/engine/vec"
)

// link finds each vertex's neighbours.
func (b *graphBuilder[K]) link(keys []K) {
	const keysPerTask = 1 << 15
	tasks := (len(keys) + keysPerTask - 1) / keysPerTask
	b.each(tasks*b.corners, func(task int) {
		part, direction := task/b.corners, task%b.corners
		before, after := b.graph.along(direction)
		m := matching[K]{keys: keys, step: K(b.numbering.steps[direction]), before: before[firstSlot:], after: after[firstSlot:]}
		// The task has the keys [from, to), where a to of 0 is the end.
		var from, to K
		if part > 0 {
			from = keys[part*keysPerTask]
		}
		if part+1 < tasks {
			to = keys[(part+1)*keysPerTask]
		}
		if wrap := -m.step; from < wrap && (wrap < to || to == 0) {
			m.match(from, wrap)
			from = wrap
		}
		m.match(from, to)
	})
}

// matching pairs each key with the one that is a step on, by merging the keys with themselves.
type matching[K key] struct {
	keys          []K
	step          K
	before, after []vec.Place
}

// span is a merge under way: of the keys [i, iEnd), a step on, with [j, jEnd).
type span struct{ i, iEnd, j, jEnd uint32 }

func (s *span) rounds() uint32 { return min(s.iEnd-s.i, s.jEnd-s.j) }

func (m *matching[K]) spanOf(from, to K) span {
	end := func(key K) uint32 {
		if key == 0 {
			return uint32(len(m.keys))
		}
		return uint32(below(m.keys, key))
	}
	return span{uint32(below(m.keys, from)), end(to), uint32(below(m.keys, from+m.step)), end(to + m.step)}
}

// match takes a range of keys in which adding the step does not wrap around. Each
// round of a merge waits for the last, so it runs two at a time.
func (m *matching[K]) match(from, to K) {
	whole := m.spanOf(from, to)
	first, second := whole, span{}
	if whole.iEnd-whole.i > 1 {
		middle := m.keys[(whole.i+whole.iEnd)/2]
		first, second = m.spanOf(from, middle), m.spanOf(middle, to)
	}
	for min(first.rounds(), second.rounds()) > 0 {
		m.mergeBoth(&first, &second, min(first.rounds(), second.rounds()))
	}
	for _, s := range []span{first, second} {
		// What is left of one goes on with a copy of itself.
		for twin := s; s.rounds() > 0; twin = s {
			m.mergeBoth(&s, &twin, s.rounds())
		}
		clear(m.after[s.i:s.iEnd])
	}
	clear(m.before[whole.j:whole.jEnd])
	m.invert(whole)
}

//go:noinline
func (m *matching[K]) mergeBoth(s, t *span, rounds uint32) {
	keys, after, step := uncheck(m.keys), uncheck(m.after), m.step
	i, j, k, l := s.i, s.j, t.i, t.j
	for ; rounds > 0; rounds-- {
		a, b := *keys.at(i)+step, *keys.at(j)
		*after.at(i) = placesPerSlot * (j + firstSlot) & -bit(a == b)
		i, j = i+bit(a <= b), j+bit(b <= a)
		a, b = *keys.at(k)+step, *keys.at(l)
		*after.at(k) = placesPerSlot * (l + firstSlot) & -bit(a == b)
		k, l = k+bit(a <= b), l+bit(b <= a)
	}
	s.i, s.j, t.i, t.j = i, j, k, l
}

// invert sets the places before, from those after.
func (m *matching[K]) invert(s span) {
	if s.j == s.jEnd {
		return
	}
	// A vertex with no neighbour writes to the first place, which is mended last.
	before, first := uncheck(m.before), vec.Place(0)
	for i, place := range m.after[s.i:s.iEnd] {
		*before.at(max(place/placesPerSlot, s.j+firstSlot) - firstSlot) = placesPerSlot * (s.i + uint32(i) + firstSlot)
	}
	if i, found := slices.BinarySearch(m.keys, m.keys[s.j]-m.step); found {
		first = vec.Place(placesPerSlot * (i + firstSlot))
	}
	m.before[s.j] = first
}
