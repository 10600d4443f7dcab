package dense_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/tiling"
)

// pictures differ in how many vertices they have, and in where.
func pictures() map[string]dense.Features {
	framed := uniform(seeded(1), fourStripes, 3, 0, 255)
	for i := range framed.Data {
		if row := i % fourStripes.Pixels() / fourStripes[1]; row > 20 && row < fourStripes[0]-20 {
			framed.Data[i] = 128
		}
	}
	return map[string]dense.Features{
		"photo":           dense.Bilateral(photo(seeded(2), fourStripes), 10, 5),
		"noise":           dense.Bilateral(uniform(seeded(3), fourStripes, 3, 0, 255), 10, 5),
		"noisy frame":     dense.Bilateral(framed, 10, 5),
		"16 bands":        dense.Bilateral(uniform(seeded(4), field.Shape{110, 120}, 16, 0, 255), 10, 5),
		"grid":            dense.Spatial(fourStripes, 0.8),
		"isolated pixels": dense.Spatial(fourStripes, 0.1),
	}
}

// settled returns the heap's statistics once nothing is left to recycle.
func settled() (stats runtime.MemStats) {
	pool.Trim()
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func allocatedBy(do func()) float64 {
	before := settled()
	do()
	return float64(settled().TotalAlloc - before.TotalAlloc)
}

func footprintOf(f dense.Features, labels, vertices int) float64 {
	const scratch = 1 << 20 // what threads take, whatever the picture
	perPixel, perVertex := tiling.KernelFootprint(len(coordinates(f, 0)), labels)
	return scratch + perPixel*float64(f.Shape.Pixels()) + perVertex*float64(vertices)
}

func TestMaxVerticesIsExactOnAnyThreads(t *testing.T) {
	for name, f := range pictures() {
		vertices := kernelOf(t, f, dense.NormalizeSymmetric).Vertices()
		for _, threads := range []int{1, 4} {
			kernel, err := dense.NewKernel(t.Context(), f, dense.KernelOptions{Threads: threads, MaxVertices: vertices})
			if err != nil || kernel.Vertices() != vertices {
				t.Fatalf("%s does not fit its own %d vertices: %v", name, vertices, err)
			}
			kernel.Release()
			_, err = dense.NewKernel(t.Context(), f, dense.KernelOptions{Threads: threads, MaxVertices: vertices - 1})
			if !errors.Is(err, dense.ErrTooManyVertices) {
				t.Errorf("%s with a vertex too many gives the error %v", name, err)
			}
		}
	}
}

func TestRefusedKernelTakesOnlyItsShare(t *testing.T) {
	const limit = 5000
	for name, f := range pictures() {
		var err error
		got := allocatedBy(func() { _, err = dense.NewKernel(t.Context(), f, dense.KernelOptions{Threads: 2, MaxVertices: limit}) })
		if want := footprintOf(f, 1, limit); !errors.Is(err, dense.ErrTooManyVertices) || got > want {
			t.Errorf("%s took %.0f bytes and gave the error %v; want at most %.0f", name, got, err, want)
		}
	}
}

func TestFootprintBoundsWhatAKernelTakes(t *testing.T) {
	const labels, threads = 21, 4
	for name, f := range pictures() {
		f = offGrid(f) // so that no kernel is at hand
		x, before := uniform(seeded(5), f.Shape, labels, 0, 1), settled()
		var kernel *dense.Kernel
		building := allocatedBy(func() { kernel = must(dense.NewKernel(t.Context(), f, dense.KernelOptions{Threads: threads})) })
		model := must(dense.NewModel(f.Shape.Pixels(), labels, dense.Term{Kernel: kernel, Compatibility: dense.Potts(1)}))
		operator, blocks := model.Operator(field.OperatorOptions{Threads: threads}), make([]float32, threads*labels*field.BlockSize)
		err := operator.Sweep(t.Context(), func(worker, block int, _ []float32) []float32 {
			own := blocks[worker*labels*field.BlockSize:][:labels*field.BlockSize]
			x.ReadBlock(own, block)
			return own
		})
		filtering := float64(settled().HeapAlloc) - float64(before.HeapAlloc)
		operator.Close()
		runtime.KeepAlive(x)
		forOne, forAll := footprintOf(f, 1, kernel.Vertices()), footprintOf(f, labels, kernel.Vertices())
		t.Logf("%s, %d vertices: building takes %.2f of its footprint, and filtering %.2f", name, kernel.Vertices(), building/forOne, filtering/forAll)
		if err != nil || building > forOne || filtering > forAll || filtering < forAll/4 {
			t.Errorf("%s is far from its footprint, or gave the error %v", name, err)
		}
	}
}
