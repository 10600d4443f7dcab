package dense_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

var normalizations = map[string]dense.Normalization{
	"symmetric": dense.NormalizeSymmetric, "before": dense.NormalizeBefore, "after": dense.NormalizeAfter, "none": dense.NormalizeNone,
}

// Threads share a grid out in stripes. These give one, and four with a ragged last block.
var oneStripe, fourStripes = field.Shape{31, 37}, field.Shape{203, 223}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 7)) }

// unlessShort returns the cases that always run, and more if there is time.
func unlessShort[T any](cases []T, more ...T) []T {
	if testing.Short() {
		return cases
	}
	return append(cases, more...)
}

func uniform(random *rand.Rand, shape field.Shape, channels int, low, high float32) *field.Field {
	f := field.New(shape, channels)
	for i := range f.Data {
		f.Data[i] = low + (high-low)*random.Float32()
	}
	return f
}

// regionOf cuts a picture into slanted patches, numbered from 0 to count−1.
func regionOf(shape field.Shape, pixel, count int) int {
	width := shape[len(shape)-1]
	y, x := pixel/width, pixel%width
	return ((x+y/3)/17 + 3*((y+x/5)/13)) % count
}

// photo returns patches of five colours, with noise.
func photo(random *rand.Rand, shape field.Shape) *field.Field {
	image, palette := uniform(random, shape, 3, 0, 20), uniform(random, field.Shape{5}, 3, 0, 230)
	for c := range 3 {
		for i := range image.Plane(c) {
			image.Plane(c)[i] += palette.Plane(c)[regionOf(shape, i, 5)]
		}
	}
	return image
}

// offGrid moves a grid away from the origin. A pixel on the face between two
// simplices may take either, and which vertices exist changes the filter; so only
// features without such ties can be compared between two implementations.
func offGrid(f dense.Features) dense.Features {
	f.Origin = []int{3, 5, 7}[:len(f.Shape)]
	return f
}

func kernelOf(t testing.TB, f dense.Features, normalization dense.Normalization) *dense.Kernel {
	t.Helper()
	kernel, err := dense.NewKernel(t.Context(), f, dense.KernelOptions{Normalization: normalization})
	if err != nil {
		t.Fatal(err)
	}
	return kernel
}

// photoModel has a smoothing and an edge-aware term.
func photoModel(t testing.TB, image *field.Field, labels, threads int, near, far dense.Compatibility) *dense.Model {
	options := dense.KernelOptions{Threads: threads}
	return must(dense.NewModel(image.Shape.Pixels(), labels,
		dense.Term{Kernel: must(dense.NewKernel(t.Context(), dense.Spatial(image.Shape, 3), options)), Compatibility: near},
		dense.Term{Kernel: must(dense.NewKernel(t.Context(), dense.Bilateral(image, 40, 13), options)), Compatibility: far},
	))
}

func productOf(t testing.TB, model *dense.Model, x *field.Field, options field.OperatorOptions) *field.Field {
	t.Helper()
	product := field.New(x.Shape, x.Channels)
	if err := model.Product(t.Context(), product, x, options); err != nil {
		t.Fatal(err)
	}
	return product
}

// filtered returns Kx, or Kᵀx.
func filtered(t testing.TB, kernel *dense.Kernel, x *field.Field, transpose bool) *field.Field {
	t.Helper()
	model := must(dense.NewModel(x.Shape.Pixels(), x.Channels, dense.Term{Kernel: kernel, Compatibility: dense.Potts(-1)}))
	return productOf(t, model, x, field.OperatorOptions{Transpose: transpose})
}

func inner(x, y *field.Field) (sum float64) {
	for i, v := range x.Data {
		sum += float64(v) * float64(y.Data[i])
	}
	return sum
}

// distance returns the root mean square and the greatest of the differences.
func distance(got, want *field.Field) (rms, worst float64) {
	for i, v := range want.Data {
		difference := math.Abs(float64(got.Data[i]) - float64(v))
		rms, worst = rms+difference*difference, max(worst, difference)
	}
	return math.Sqrt(rms / float64(len(want.Data))), worst
}

// checkClose compares two fields, in units of the wanted one's root mean square.
// A single value may be further off, as rounding can put a pixel in the next simplex.
func checkClose(t *testing.T, what string, got, want *field.Field, tolerance float64) {
	t.Helper()
	rms, worst := distance(got, want)
	size := math.Sqrt(inner(want, want) / float64(len(want.Data)))
	if !(rms <= tolerance*size && worst <= 100*tolerance*size) {
		t.Errorf("%s is off by %.1e, and at worst by %.1e; want %g", what, rms/size, worst/size, tolerance)
	}
}
