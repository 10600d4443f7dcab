package dense_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

// Each kernel is released before the next is made, and must not be taken for it.
func TestReleasedKernelServesOnlyTheSameFeatures(t *testing.T) {
	shape := field.Shape{20, 30}
	x, valid := uniform(seeded(1), shape, 1, 0, 1), slices.Repeat([]bool{true, false}, 300)
	features := []dense.Features{
		dense.Spatial(shape, 2), dense.Spatial(shape, 2.001), dense.Spatial(shape, 2, 3), dense.Spatial(field.Shape{30, 20}, 2),
		dense.Spatial(field.Shape{600}, 2), offGrid(dense.Spatial(shape, 2)), {Shape: shape, AxisSigma: []float64{2}, Valid: valid},
		dense.Bilateral(photo(seeded(2), shape), 2, 9), dense.Bilateral(photo(seeded(3), shape), 2, 9),
	}
	sides := []dense.Normalization{dense.NormalizeSymmetric, dense.NormalizeNone}
	all := func(between func()) (results [][]float32) {
		for _, f := range features {
			for _, side := range sides {
				between()
				kernel := kernelOf(t, f, side)
				results = append(results, filtered(t, kernel, x, false).Data)
				kernel.Release()
			}
		}
		return results
	}
	want := all(dense.DropSpares)
	for range 2 {
		if !slices.EqualFunc(all(func() {}), want, slices.Equal) {
			t.Error("a kernel that was kept differs from a new one")
		}
	}
}

func TestReleasingTwiceLeavesTheNextOwnerAlone(t *testing.T) {
	f, x := dense.Spatial(oneStripe, 2), uniform(seeded(4), oneStripe, 1, 0, 1)
	first := kernelOf(t, f, dense.NormalizeSymmetric)
	want := filtered(t, first, x, false)
	first.Release()
	second := kernelOf(t, f, dense.NormalizeSymmetric)
	first.Release()
	kernelOf(t, f, dense.NormalizeSymmetric).Release()
	dense.DropSpares()
	kernelOf(t, dense.Spatial(oneStripe, 5), dense.NormalizeSymmetric)
	if !slices.Equal(filtered(t, second, x, false).Data, want.Data) {
		t.Error("the second kernel's memory was given away")
	}
}

func TestKeptKernelsStayWithinTheirLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("builds over 100 MiB of kernels")
	}
	held := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc >> 20)
	}
	dense.DropSpares()
	before := held()
	for extra := range 16 {
		kernelOf(t, dense.Spatial(field.Shape{500, 500 + extra}, 1), dense.NormalizeSymmetric).Release()
	}
	if kept := held() - before; kept < 16 || kept > 64 {
		t.Errorf("%d MiB are kept; want up to 64", kept)
	}
	if dense.DropSpares(); held() > before+1 {
		t.Error("DropSpares left some behind")
	}
}
