package tiling

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/window"
)

func jobOf(grid field.Shape, sigma float64, budget int64) Job {
	kernel := Kernel{Sigma: slices.Repeat([]float64{sigma}, len(grid)), Bands: 3}
	return Job{Layout: field.Layout{Grid: grid, Coarse: grid, Bands: 3, Channels: 4}, Labels: 4, Vectors: 1, Kernels: []Kernel{kernel}, Budget: budget}
}

func TestTilesCoverTheGridWithinCapacity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		grid := field.Shape(rapid.SliceOfN(rapid.IntRange(1, 3000), 2, 3).Draw(t, "grid"))
		job := jobOf(grid, rapid.Float64Range(1, 90).Draw(t, "sigma"), 0)
		counts, most := cut(grid, job.margin(), grid.Pixels()/rapid.IntRange(1, 200).Draw(t, "parts"))
		covered := 0
		for _, core := range divide(grid.All(), counts) {
			padded := job.Pad(core)
			if covered += core.Shape.Pixels(); padded.Shape.Pixels() > most || !window.Within(padded, grid) || !window.Within(window.In(core, padded), padded.Shape) {
				t.Fatalf("core %v in %v, of at most %d pixels", core, padded, most)
			}
		}
		if covered != grid.Pixels() {
			t.Fatalf("cores cover %d pixels", covered)
		}
	})
}

func TestNoiseIsCoveredWithinTheBudgetOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		grid := field.Shape(rapid.SliceOfN(rapid.IntRange(50, 2000), 2, 2).Draw(t, "grid"))
		job := jobOf(grid, rapid.Float64Range(1, 90).Draw(t, "sigma"), rapid.Int64Range(20, 400).Draw(t, "MiB")<<20)
		cores, err := job.Cut()
		if err != nil && !errors.Is(err, ErrMemory) {
			t.Fatal(err)
		}
		for _, core := range cores {
			covered, work := 0, 0
			err := job.Cover(core, func(piece field.Window) error {
				if job.bytes(job.Pad(piece).Shape.Pixels(), noise) > job.Budget {
					return dense.ErrTooManyVertices
				}
				covered, work = covered+piece.Shape.Pixels(), work+job.Pad(piece).Shape.Pixels()
				return nil
			})
			if !errors.Is(err, ErrMemory) && (err != nil || covered != core.Shape.Pixels()) || work > 5*maxOverlap*core.Shape.Pixels() {
				t.Fatalf("pieces cover %d pixels of %v: %v", covered, core, err)
			}
		}
	})
}
