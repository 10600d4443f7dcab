package lattice

import (
	"math"
	"slices"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// eachBlock reads a stripe's features, until the lattice is full. A vertex relays
// values even if nothing is splatted on it, so absent points must make none: they
// take a present one's features, and a block that has none is passed over.
func (b *builder) eachBlock(s int, visit func(features []float32, block int)) {
	features := pool.Get[float32](b.points.Dimension * lanes)
	defer pool.Put(features)
	for block, end := StripeBlocks(s, b.blocks); block < end && !b.full(); block++ {
		present := 0
		if b.points.Valid != nil {
			present = slices.Index(b.points.Valid[block*lanes:min((block+1)*lanes, b.points.Count)], true)
		}
		if present < 0 {
			continue
		}
		b.points.Read(features, block)
		b.eachAbsent(block, func(j int) {
			for row := range slices.Chunk(features, lanes) {
				row[j] = row[present]
			}
		})
		visit(features, block)
	}
}

// embed gives a stripe's corners their weights, and hands on their keys.
func embed[K key](b *builder, s int, embedder embedder[K], take func(words []uint32, keys []K)) {
	keys := pool.Get[K](b.corners * lanes)
	defer pool.Put(keys)
	if b.points.Valid != nil {
		clear(b.simplicesOf(StripeBlocks(s, b.blocks)))
	}
	b.eachBlock(s, func(features []float32, block int) {
		words := b.simplicesOf(block, block+1)
		vec.Prefetch(words)
		toGridBasis(features)
		embedder(words, keys, features)
		b.eachAbsent(block, func(j int) {
			for corner := range b.corners {
				words[(j/vec.Cell*b.corners+corner)*vec.Cell+j%vec.Cell] = 0
			}
		})
		take(words, keys)
	})
}

// eachAbsent calls do for the lanes of a block that are padding or not valid.
func (b *builder) eachAbsent(block int, do func(j int)) {
	valid, start := b.points.Valid, block*lanes
	if valid == nil && start+lanes <= b.points.Count {
		return
	}
	for j := range lanes {
		if start+j >= b.points.Count || valid != nil && !valid[start+j] {
			do(j)
		}
	}
}

// toGridBasis lifts d features to the plane of d+1 coordinates e that sum to 0,
// at the scale where the filter has unit variance, and replaces feature j with
// (e[j] − e[d])/(d+1).
func toGridBasis(features []float32) {
	d := len(features) / lanes
	var above [lanes]float32 // −e[d]/(d+1), plus the scaled features from j on
	scale := func(i int) float32 { return float32(math.Sqrt(2. / 3 / float64((i+1)*(i+2)))) }
	vec.Scale(above[:], float32(d)*scale(d-1), vec.Row(features, d-1))
	for j := d - 1; j >= 0; j-- {
		row := vec.Row(features, j)
		vec.Axpy(above[:], scale(j), row)
		if j == 0 {
			copy(row, above[:])
		} else {
			vec.Axpby(row, 1, above[:], -float32(j)*scale(j-1), vec.Row(features, j-1))
		}
	}
}
