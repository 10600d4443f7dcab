package lattice

import (
	"math"
	"slices"
	"sync/atomic"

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

// graphBuilder builds a lattice that is no raster.
type graphBuilder[K key] struct {
	*builder
	// latest is how many vertices the last stripe to finish had. It only sizes tables.
	latest      atomic.Int64
	newEmbedder func(vec.Format) embedder[K]
}

func (b *graphBuilder[K]) build() {
	parts := make([][]K, len(b.stripes))
	b.found.Store(firstSlot)
	if b.each(len(parts), func(s int) { parts[s] = b.number(s) }); b.full() {
		b.err = ErrTooManyVertices
	}
	if b.err == nil {
		for s, keys := range parts {
			b.stripes[s] = b.nextStripe(len(keys))
		}
		b.graph = new(graph)
		b.join(parts)
	}
	for _, keys := range parts {
		pool.Put(keys)
	}
}

// number gives a stripe's vertices their slots, and returns their keys.
func (b *graphBuilder[K]) number(s int) []K {
	simplices := b.simplicesOf(StripeBlocks(s, b.blocks))
	vertices, counted := table[K]{count: 1}, 0
	defer vertices.release()
	embed(b.builder, s, b.newEmbedder(b.format), func(words []uint32, keys []K) {
		if count := int(vertices.count); !vertices.hasRoom(len(keys)) { // a small table stays in cache, and many lattices need no more
			done := cap(simplices) - cap(words)
			expected := max(4096, int(b.latest.Load()), min(count*len(simplices)/(done+1), 16*count))
			vertices.resize(max(2*count, min(expected, count+len(simplices)-done, b.points.MaxSlots/len(b.stripes))) + len(keys))
		}
		// Cores would fight over a count that changed at every block.
		if vertices.insert(words, keys); int(vertices.count) > counted+1024 {
			b.found.Add(int64(int(vertices.count) - 1 - counted))
			counted = int(vertices.count) - 1
		}
	})
	if b.found.Add(int64(wholeLines(int(vertices.count)-1) - counted)); b.full() || vertices.count == 1 {
		return nil
	}
	b.latest.Store(int64(vertices.count))
	return vertices.rank(simplices, b.format)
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
