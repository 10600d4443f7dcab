package lattice

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/crfine/crfine/internal/engine/vec"
)

// Package dense tests what the filter computes. These tests are of slabs and
// bands, which must change only the order of the work.

const cloudBlocks = 70 // enough for two stripes and several slabs

// cloud returns random points about a centre, which spread most along one axis.
func cloud(dimension, axis int, centre, spread float32) (Points, []float32) {
	random, blocks := rand.New(rand.NewPCG(uint64(dimension), uint64(axis))), make([]float32, cloudBlocks*dimension*lanes)
	for i := range blocks {
		if blocks[i] = random.Float32(); i/lanes%dimension == axis {
			blocks[i] = centre + spread*(blocks[i]-0.5)
		}
	}
	read := func(features []float32, block int) { copy(features, blocks[block*dimension*lanes:]) }
	return Points{Count: cloudBlocks * lanes, Dimension: dimension, Read: read}, blocks
}

func build(t *testing.T, points Points) *Lattice {
	t.Helper()
	l, err := Build(t.Context(), points, 0)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func slabsOf(l *Lattice) int { return len(l.stripes[0].cuts) - 1 }

// rowSums filters a vector of ones, with the blur shared among so many threads.
func rowSums(t *testing.T, l *Lattice, threads int, transpose bool) []float32 {
	t.Helper()
	filter := l.NewFilter(vec.Quad, 1, 1, transpose)
	defer filter.Release()
	var packed vec.Packed
	packed.Pack(&vec.Panel{ones, ones, ones, ones}, 0, new(vec.Peaks))
	for s := range l.stripes {
		for cells := StripeCells(nil, s, l.blocks); len(cells) > 0; cells = cells[vec.CellsPerRow:] {
			filter.Splat(0, 0, s, cells, &packed)
		}
		filter.Finish(0, s)
	}
	b := blurrer{Filter: filter, ctx: t.Context(), threads: threads}
	if b.finish(0); b.err != nil {
		t.Fatal(b.err)
	}
	sums, unused := make([]float32, l.blocks*lanes), make([]float32, lanes)
	for s := range l.stripes {
		for cells := StripeCells(nil, s, l.blocks); len(cells) > 0; cells = cells[vec.CellsPerRow:] {
			filter.Slice(0, s, cells, &vec.Panel{sums[cells[0]*vec.Cell:], unused, unused, unused}, [quad]float32{1})
		}
	}
	return sums
}

// slabAt returns the slab of a place that some stripe owns.
func slabAt(l *Lattice, place vec.Place) int {
	slot := int(place / placesPerSlot)
	s := l.stripes[sort.Search(len(l.stripes), func(s int) bool { return l.stripes[s].first > slot })-1]
	return sort.SearchInts(s.cuts, slot-s.first+1) - 1
}

func TestNeighboursLieInTheSameSlabOrTheNext(t *testing.T) {
	for _, c := range []struct {
		dimension, axis int
		centre, spread  float32
	}{
		{1, 0, 0, 9000}, {2, 0, -70000, 300}, {2, 1, 70000, 8}, {5, 2, 0, 6}, {5, 4, 31, 200},
	} {
		points, _ := cloud(c.dimension, c.axis, c.centre, c.spread)
		l, crossings := build(t, points), 0
		for _, s := range l.stripes {
			for direction := range l.corners {
				before, after := s.along(direction)
				for i, place := range slices.Concat(before, after) {
					if place == 0 {
						continue
					}
					apart := slabAt(l, place) - slabAt(l, vec.Place(placesPerSlot*(s.first+i%s.owned)))
					if crossings += apart * apart; apart*apart > 1 {
						t.Fatalf("%+v: neighbours are %d slabs apart", c, apart)
					}
				}
			}
		}
		if slabsOf(l) < 4 || crossings == 0 {
			t.Errorf("%+v gives only %d slabs and %d links between them", c, slabsOf(l), crossings)
		}
	}
}

// A point that the slabs cannot reach makes Build start again without them. If it
// is far from all others, their sums stay the same.
func TestOutlierChangesNoOtherPoint(t *testing.T) {
	const outlier = 7*lanes + 5 // in no block that is sampled
	points, blocks := cloud(3, 0, 0, 400)
	points.Valid = slices.Repeat([]bool{true}, points.Count)
	points.Valid[outlier] = false
	want := rowSums(t, build(t, points), 1, false)
	points.Valid = nil
	// 2¹⁶ units on, a vertex would have the same 16 bits as one of the cloud's.
	for distance, slabbed := range map[float32]bool{5000: true, -5000: true, -30000: false, float32(1 << 16 / unitsPerSigma(0)): false} {
		blocks[outlier/lanes*3*lanes+outlier%lanes] = distance
		l := build(t, points)
		if slabsOf(l) > 1 != slabbed {
			t.Errorf("an outlier at %v leaves %d slabs", distance, slabsOf(l))
		}
		for i, sum := range rowSums(t, l, 1, false) {
			if i != outlier && !(math.Abs(float64(sum/want[i]-1)) < 1e-5) {
				t.Fatalf("with an outlier at %v, point %d sums to %v, want %v", distance, i, sum, want[i])
			}
		}
	}
}

func TestBandsAndThreadsChangeNoBit(t *testing.T) {
	for _, dimension := range []int{1, 2, 5} {
		points, _ := cloud(dimension, dimension/2, 0, 30)
		// Slabs follow the number of points, and threads share only eight or more.
		read := points.Read
		points.Count, points.Read = 3*points.Count, func(features []float32, block int) { read(features, block%cloudBlocks) }
		l := build(t, points)
		slabs := slabsOf(l)
		if slabs < 12 {
			t.Fatalf("%d slabs are too few to share", slabs)
		}
		for _, transpose := range []bool{false, true} {
			l.bands = []int{0, slabs + l.corners}
			want := rowSums(t, l, 1, transpose)
			for _, width := range []int{1, 3, 9, slabs} {
				l.bands = nil
				for start := 0; start < slabs; start += width {
					l.bands = append(l.bands, start)
				}
				l.bands = append(l.bands, slabs+l.corners)
				if !slices.Equal(rowSums(t, l, 3, transpose), want) {
					t.Errorf("in %d dimensions, bands of %d slabs change the result", dimension, width)
				}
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
