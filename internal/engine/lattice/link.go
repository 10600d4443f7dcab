package lattice

import (
	"math"
	"slices"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

const (
	// slotsPerSlab is about how many slots are joined, or summed, in one task.
	slotsPerSlab = 1 << 13
	// slotsPerBand is about how many quads go through every blur direction
	// before the next ones start, and should fit the last-level cache.
	slotsPerBand = 1 << 17
)

// graph is the vertices of all stripes, in the order of their keys. They count from
// firstSlot, and 0 stands for one that does not exist.
type graph struct {
	vertices int
	slabs    []slab
	// neighbours holds the place before each vertex, then that after, for one blur direction after another.
	neighbours []vec.Place
	// In step s of a blur, band i is the vertices [bands[s][i], bands[s][i+1]).
	bands [][]int
}

// slab is the vertices in one range of keys.
type slab struct {
	first, vertices int
	// Stripe s has them in the slots [slots[s], slots[s]+counts[s]).
	slots, counts []int
	// places has the vertex of each of those slots, stripe after stripe, counting from first.
	places []vec.Place
}

func (g *graph) along(direction int) (before, after []vec.Place) {
	pair := g.neighbours[2*direction*g.vertices:]
	return pair[:g.vertices], pair[g.vertices : 2*g.vertices]
}

func (g *graph) release() {
	pool.Put(g.neighbours)
	for _, s := range g.slabs {
		pool.Put(s.places)
	}
}

// below returns how many sorted keys are less than one.
func below[K key](keys []K, bound K) int {
	count, _ := slices.BinarySearch(keys, bound)
	return count
}

// slabKeys returns the first key of each slab, from the stripes' sorted keys.
func slabKeys[K key](parts [][]K) (firsts []K) {
	const sampleStep = 256
	var sample []K
	for _, keys := range parts {
		for i := 0; i < len(keys); i += sampleStep {
			sample = append(sample, keys[i])
		}
	}
	slices.Sort(sample)
	for i := 0; i < len(sample); i += max(slotsPerSlab/sampleStep, len(parts)) {
		firsts = append(firsts, sample[i])
	}
	return slices.Compact(firsts)
}

// join makes the graph from the stripes' sorted keys.
func (b *graphBuilder[K]) join(parts [][]K) {
	g, firsts := b.graph, slabKeys(parts)
	g.slabs, g.vertices = make([]slab, len(firsts)), firstSlot
	joined := make([][]K, len(firsts))
	b.each(len(firsts), func(i int) { joined[i] = b.joinSlab(&g.slabs[i], parts, firsts[i:]) })
	for i := range g.slabs {
		g.slabs[i].first = g.vertices
		g.vertices += g.slabs[i].vertices
	}
	keys := pool.Get[K](g.vertices - firstSlot)
	defer pool.Put(keys)
	b.each(len(firsts), func(i int) {
		copy(keys[g.slabs[i].first-firstSlot:], joined[i])
		pool.Put(joined[i])
	})
	g.neighbours = pool.Get[vec.Place](2 * b.corners * g.vertices)
	b.link(keys)
	b.band(keys)
}

// joinSlab returns the keys from firsts[0] up to firsts[1], if there is one.
func (b *graphBuilder[K]) joinSlab(s *slab, parts [][]K, firsts []K) []K {
	parts, total := slices.Clone(parts), 0
	for stripe, keys := range parts {
		if len(firsts) > 1 {
			keys = keys[:below(keys, firsts[1])]
		}
		start := below(keys, firsts[0])
		parts[stripe], total = keys[start:], total+len(keys)-start
		s.slots, s.counts = append(s.slots, b.stripes[stripe].first+start), append(s.counts, len(keys)-start)
	}
	all := pool.Get[K](total)[:0]
	defer pool.Put(all)
	for _, keys := range parts {
		all = append(all, keys...)
	}
	s.places = pool.Get[vec.Place](total)
	joined := rankKeys(s.places, all)
	s.vertices = len(joined)
	return joined
}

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

func (m *matching[K]) invert(s span) {
	if s.j == s.jEnd {
		return
	}
	// Going down, a vertex with no neighbour writes to the first place, which is mended last.
	before, first := uncheck(m.before), vec.Place(0)
	for i, place := range m.after[s.i:s.iEnd] {
		*before.at(max(place/placesPerSlot, s.j+firstSlot) - firstSlot) = placesPerSlot * (s.i + uint32(i) + firstSlot)
	}
	if i, found := slices.BinarySearch(m.keys, m.keys[s.j]-m.step); found {
		first = vec.Place(placesPerSlot * (i + firstSlot))
	}
	m.before[s.j] = first
}

// band lets each step of a blur stop one reach short of the step before, whose results there it would need.
func (b *graphBuilder[K]) band(keys []K) {
	b.graph.bands = make([][]int, b.corners)
	for step := range b.graph.bands {
		cuts := []int{firstSlot}
		for i := slotsPerBand; i+slotsPerBand/2 < len(keys) && !math.IsInf(b.numbering.span, 1); i += slotsPerBand {
			key := keys[i]
			for range step {
				key -= min(key, K(b.numbering.reach))
			}
			cuts = append(cuts, firstSlot+below(keys, key))
		}
		b.graph.bands[step] = append(cuts, b.graph.vertices)
	}
}
