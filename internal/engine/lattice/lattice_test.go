package lattice

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/crfine/crfine/internal/engine/vec"
)

// Package dense tests what the filter computes. These tests are of the kinds of
// key, and of how the work is cut up, which must change only its order.

// cloud returns random points in a cube of some side.
func cloud(dimension, blocks int, centre, side float32) (Points, []float32) {
	random, features := rand.New(rand.NewPCG(uint64(dimension), 1)), make([]float32, blocks*dimension*lanes)
	for i := range features {
		features[i] = centre + side*(random.Float32()-0.5)
	}
	read := func(dst []float32, block int) { copy(dst, features[block*dimension*lanes:]) }
	return Points{Count: blocks * lanes, Dimension: dimension, Read: read}, features
}

func build(t *testing.T, points Points) *Lattice {
	t.Helper()
	l, err := Build(t.Context(), points, 0)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// rowSums filters a vector of ones in one pass for each number of channels, and returns the last result.
func rowSums(t *testing.T, l *Lattice, threads int, transpose bool, channels ...int) []float32 {
	t.Helper()
	filter, block := l.NewFilter(quad, 1, transpose), slices.Repeat(ones, quad)
	defer filter.Release()
	var panels []vec.Panel
	for _, count := range channels {
		panels = []vec.Panel{vec.NewPanel([]int{0, 1, 2, 3}[:count]...)}
		filter.Begin(panels)
		var packed vec.Packed
		packed.Pack(block, &panels[0], 0, new(vec.Peaks))
		for s := range l.stripes {
			for cells := StripeCells(nil, s, l.blocks); len(cells) > 0; cells = cells[vec.CellsPerRow:] {
				filter.Splat(0, 0, s, cells, &packed)
			}
			filter.Finish(0, s)
		}
		b := blurrer{Filter: filter, crew: crew{ctx: t.Context(), threads: threads}}
		if b.finish(0); b.err != nil {
			t.Fatal(b.err)
		}
	}
	var sums []float32
	for s := range l.stripes {
		for cells := StripeCells(nil, s, l.blocks); len(cells) > 0; cells = cells[vec.CellsPerRow:] {
			clear(block)
			filter.Slice(0, s, cells, block, &panels[0])
			sums = append(sums, block[:lanes]...)
		}
	}
	return sums
}

func firstApart(got, want []float32, except int) int {
	for i := range want {
		if i != except && !(math.Abs(float64(got[i]/want[i]-1)) < 1e-5) {
			return i
		}
	}
	return -1
}

// A far point makes the box so large that it needs long keys, or random steps.
func TestOutlierChangesNoOtherPoint(t *testing.T) {
	const dimension, outlier = 4, 7*lanes + 5
	points, features := cloud(dimension, 70, -3, 14)
	points.Valid = slices.Repeat([]bool{true}, points.Count)
	points.Valid[outlier] = false
	want := rowSums(t, build(t, points), 1, false, 1)
	points.Valid = nil
	for distance, span := range map[float32][2]float64{100: {0, 1 << 31}, -5000: {1 << 32, 1 << 62}, 1e6: {1 << 62, math.Inf(1)}} {
		for axis := range dimension {
			features[(outlier/lanes*dimension+axis)*lanes+outlier%lanes] = distance
		}
		low, high := slices.Repeat([]float64{min(-10, float64(distance))}, dimension), slices.Repeat([]float64{max(4, float64(distance))}, dimension)
		if got := newNumbering(low, high).span; got < span[0] || got > span[1] {
			t.Errorf("an outlier at %v gives %g keys", distance, got)
		}
		if i := firstApart(rowSums(t, build(t, points), 1, false, 1), want, outlier); i >= 0 {
			t.Errorf("an outlier at %v changes the sum of point %d", distance, i)
		}
	}
}

// Each corner of each point, and each of its neighbours, must have a key of its own.
func TestKeysTellAllVerticesOfABoxApart(t *testing.T) {
	for dimension := 1; dimension <= 5; dimension++ {
		for _, centre := range []float32{0, -70, 4e6} {
			_, features := cloud(dimension, 10, centre, 2)
			low, high := slices.Repeat([]float64{float64(centre - 1)}, dimension), slices.Repeat([]float64{float64(centre + 1)}, dimension)
			numberings := []*numbering{newNumbering(low, high), randomNumbering(dimension)}
			vertexOf := map[uint64]uint64{}
			for block := range slices.Chunk(features, dimension*lanes) {
				var keys [2][]uint64
				toGridBasis(block)
				for i, n := range numberings {
					keys[i] = make([]uint64, len(block)+lanes)
					n.longKeys(vec.NewFormat(1))(make([]uint32, len(keys[i])), keys[i], slices.Clone(block))
				}
				for i, key := range keys[0] {
					if float64(key) >= numberings[0].span {
						t.Fatalf("in %d dimensions about %v, key %d is outside the box", dimension, centre, int64(key))
					}
					vertexOf[key] = keys[1][i]
				}
			}
			for key, vertex := range vertexOf {
				for direction, step := range numberings[0].steps {
					if next, exists := vertexOf[key+step]; exists && next != vertex+numberings[1].steps[direction] {
						t.Fatalf("in %d dimensions about %v, a step wraps around", dimension, centre)
					}
				}
			}
		}
	}
}

func checkRanks[K key](t *testing.T, random *rand.Rand, bits int) {
	t.Helper()
	keys, offset := make([]K, 1+random.IntN(3000)), K(random.Uint64())
	for i := range keys {
		if keys[i] = offset + K(random.Uint64()>>(64-bits)); i%3 == 2 {
			keys[i] = keys[i/2]
		}
	}
	places := make([]vec.Place, len(keys))
	distinct := rankKeys(places, keys)
	if !slices.Equal(distinct, slices.Compact(slices.Sorted(slices.Values(keys)))) {
		t.Fatalf("keys of %d bits are not sorted", bits)
	}
	for i, place := range places {
		if distinct[place/placesPerSlot] != keys[i] {
			t.Fatalf("a key of %d bits has another's place", bits)
		}
	}
}

func TestRanksFollowTheOrderOfKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for bits := range 65 {
		checkRanks[uint32](t, random, min(bits, 32))
		checkRanks[uint64](t, random, bits)
	}
}

func TestNeighboursAreOneStepApart(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, count := range []int{1, 2, 9, 70_000} {
		keys := make([]uint32, count)
		for i := range keys { // on both sides of where keys wrap around
			keys[i] = random.Uint32N(uint32(2*count)) - uint32(count)
		}
		keys = slices.Compact(slices.Sorted(slices.Values(keys)))
		steps := []uint64{1, uint64(count), uint64(-count / 3), 1 << 31}
		g := &graph{vertices: firstSlot + len(keys), neighbours: slices.Repeat([]vec.Place{1}, 2*len(steps)*(firstSlot+len(keys)))}
		b := builder{Lattice: &Lattice{corners: len(steps), graph: g}, crew: crew{ctx: t.Context()}, numbering: &numbering{steps: steps}}
		(&graphBuilder[uint32]{builder: &b}).link(keys)
		placeOf := func(key uint32) vec.Place {
			i, found := slices.BinarySearch(keys, key)
			return vec.Place(placesPerSlot*(firstSlot+i)) * bit(found)
		}
		for direction, step := range steps {
			before, after := g.along(direction)
			for i, key := range keys {
				if before[firstSlot+i] != placeOf(key-uint32(step)) || after[firstSlot+i] != placeOf(key+uint32(step)) {
					t.Fatalf("among %d keys, %d has wrong neighbours at a step of %d", len(keys), key, int32(step))
				}
			}
		}
	}
}

func TestBandsThreadsAndSlotsKeepTheResult(t *testing.T) {
	points, _ := cloud(3, 700, 0, 90)
	l := build(t, points)
	bands := l.graph.bands
	if len(bands[0]) < 4 {
		t.Fatalf("%d vertices are too few for bands", l.graph.vertices)
	}
	for _, transpose := range []bool{false, true} {
		l.graph.bands = slices.Repeat([][]int{{firstSlot, l.graph.vertices}}, l.corners)
		want := rowSums(t, l, 1, transpose, 4)
		if l.graph.bands = bands; !slices.Equal(rowSums(t, l, 3, transpose, 4), want) {
			t.Errorf("bands and threads change the result")
		}
		for _, channels := range [][]int{{4, 1}, {1, 2}, {2, 1, 3}} {
			if i := firstApart(rowSums(t, l, 2, transpose, channels...), want, -1); i >= 0 {
				t.Errorf("passes with %v channels change the sum of point %d", channels, i)
			}
		}
	}
}

func TestStripesCoverEveryBlockOnce(t *testing.T) {
	for blocks := 1; blocks < 1<<23; blocks += 1 + blocks/7 {
		next := 0
		for s := range Stripes(blocks) {
			start, end := StripeBlocks(s, blocks)
			if start != next || end <= start {
				t.Fatalf("stripe %d of %d blocks is [%d, %d)", s, blocks, start, end)
			}
			next = end
		}
		if next != blocks {
			t.Fatalf("the stripes of %d blocks end at %d", blocks, next)
		}
	}
}
