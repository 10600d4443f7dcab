package dense_test

import (
	"fmt"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

var photoSize = field.Shape{375, 500}

func reportPerPixel(b *testing.B) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*photoSize.Pixels()), "ns/pixel")
}

func BenchmarkNewKernel(b *testing.B) {
	image := photo(seeded(1), photoSize)
	for _, c := range []struct {
		name     string
		features dense.Features
	}{
		{"spatial-1", dense.Spatial(photoSize, 1)}, {"spatial-3", dense.Spatial(photoSize, 3)},
		{"bilateral-67-3", dense.Bilateral(image, 67, 3)}, {"bilateral-80-13", dense.Bilateral(image, 80, 13)},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				kernelOf(b, c.features, dense.NormalizeSymmetric).Release()
			}
			reportPerPixel(b)
		})
	}
}

// BenchmarkSweep times one iteration's filtering by two kernels, with every label
// alive, or with all but three of them faint.
func BenchmarkSweep(b *testing.B) {
	image := photo(seeded(1), photoSize)
	for _, c := range []struct{ labels, alive int }{{2, 2}, {21, 3}, {21, 21}} {
		b.Run(fmt.Sprintf("%d-of-%d", c.alive, c.labels), func(b *testing.B) {
			x := field.New(photoSize, c.labels)
			copy(x.Data, uniform(seeded(0), photoSize, c.alive, 1/float32(c.alive), 1/float32(c.alive)).Data)
			operator := photoModel(b, image, c.labels, 0, dense.Potts(3), dense.Potts(4)).Operator(field.OperatorOptions{SumsToOne: true})
			defer operator.Close()
			scratch := field.New(field.Shape{c.labels * field.BlockSize}, operator.Workers())
			for b.Loop() {
				err := operator.Sweep(b.Context(), func(worker, block int, _ []float32) []float32 {
					x.ReadBlock(scratch.Plane(worker), block)
					return scratch.Plane(worker)
				})
				if err != nil {
					b.Fatal(err)
				}
			}
			reportPerPixel(b)
		})
	}
}
