package dense_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

// weightError allows for barycentric weights that are kept in fixed point.
const weightError = 2e-4

func checkAgainstTextbook(t *testing.T, f dense.Features, channels int, normalizations ...dense.Normalization) {
	t.Helper()
	x, reference := uniform(seeded(channels), f.Shape, channels, -0.5, 1), newTextbook(f)
	for _, normalization := range normalizations {
		kernel := kernelOf(t, f, normalization)
		for _, transpose := range []bool{false, true} {
			what := fmt.Sprintf("normalisation %d, transpose %v", normalization, transpose)
			checkClose(t, what, filtered(t, kernel, x, transpose), reference.apply(x, normalization, transpose), weightError)
		}
		kernel.Release()
	}
}

func TestFilterEqualsTextbookInEachDimension(t *testing.T) {
	for d := 1; d <= mostDimensions; d++ {
		if testing.Short() && d > 6 && d < mostDimensions {
			continue
		}
		t.Run(fmt.Sprint(d), func(t *testing.T) {
			// The cloud shrinks as d grows, so that points still have neighbours.
			reach := 12 / float32(d)
			points := uniform(seeded(d), field.Shape{450}, d, -reach, reach)
			checkAgainstTextbook(t, dense.Points(points), 1+d%9, dense.NormalizeNone, dense.NormalizeSymmetric)
		})
	}
}

func TestEachNormalizationEqualsTextbook(t *testing.T) {
	f := offGrid(dense.Bilateral(photo(seeded(1), oneStripe), 9, 11))
	checkAgainstTextbook(t, f, 5, dense.NormalizeSymmetric, dense.NormalizeBefore, dense.NormalizeAfter, dense.NormalizeNone)
}

// withOutliers moves a few points far from the rest, where a sample of them would not look.
func withOutliers(points *field.Field) *field.Field {
	for c := range points.Channels {
		for i := range 3 {
			points.Plane(c)[len(points.Plane(c))/3+i] = float32(1-c%2*2) * (400 + float32(i)/3)
		}
	}
	return points
}

// geometries returns features of every kind, at sizes that need one stripe and several.
func geometries() map[string]dense.Features {
	random, volume, cloud := seeded(2), field.Shape{19, 23, 31}, field.Shape{13001}
	all := map[string]dense.Features{
		"one pixel":        offGrid(dense.Bilateral(photo(random, field.Shape{1, 1}), 3, 5)),
		"one row":          offGrid(dense.Spatial(field.Shape{1, 500}, 2.3)),
		"one column":       offGrid(dense.Spatial(field.Shape{500, 1}, 2.3)),
		"a whole block":    offGrid(dense.Spatial(field.Shape{field.BlockSize}, 1.7)),
		"a pixel more":     offGrid(dense.Spatial(field.Shape{field.BlockSize + 1}, 1.7)),
		"narrow spatial":   offGrid(dense.Spatial(field.Shape{120, 101}, 0.9)),
		"isolated pixels":  offGrid(dense.Spatial(oneStripe, 0.11)),
		"wide spatial":     offGrid(dense.Spatial(fourStripes, 71, 13)),
		"negative origin":  {Shape: oneStripe, AxisSigma: []float64{2.3}, Origin: []int{-170, -40}},
		"bilateral":        offGrid(dense.Bilateral(photo(random, fourStripes), 23, 13)),
		"tall bilateral":   offGrid(dense.Bilateral(photo(random, field.Shape{1500, 9}), 7, 13)),
		"flat image":       offGrid(dense.Bilateral(uniform(random, field.Shape{110, 120}, 3, 77, 77), 9, 13)),
		"colour alone":     {Shape: oneStripe, Values: photo(random, oneStripe), ValueSigma: []float64{5, 9, 20}},
		"spatial volume":   offGrid(dense.Spatial(volume, 0.8, 1.9, 3.1)),
		"bilateral volume": offGrid(dense.Features{Shape: volume, AxisSigma: []float64{2, 5, 7}, Values: uniform(random, volume, 1, -60, 60), ValueSigma: []float64{25}}),
		"shuffled points":  dense.Points(uniform(random, cloud, 3, -14, 14)),
		"outliers":         dense.Points(withOutliers(uniform(random, cloud, 2, -50, 50))),
	}
	if testing.Short() {
		maps.DeleteFunc(all, func(name string, f dense.Features) bool { return f.Shape.Pixels() > 2000 && name != "tall bilateral" })
	}
	return all
}

func TestFilterEqualsTextbookOnEachGeometry(t *testing.T) {
	for name, f := range geometries() {
		t.Run(name, func(t *testing.T) { checkAgainstTextbook(t, f, 5, dense.NormalizeSymmetric) })
	}
}

func TestTransposeIsAdjoint(t *testing.T) {
	for name, f := range geometries() {
		x, y := uniform(seeded(3), f.Shape, 2, -1, 1), uniform(seeded(4), f.Shape, 2, -1, 1)
		for side, normalization := range normalizations {
			kernel := kernelOf(t, f, normalization)
			kx := filtered(t, kernel, x, false)
			left, right := inner(kx, y), inner(x, filtered(t, kernel, y, true))
			// With random signs, an inner product is about as large as ‖Kx‖.
			if !(math.Abs(left-right) <= 2e-5*math.Sqrt(inner(kx, kx))) {
				t.Errorf("%s, %s: ⟨Kx, y⟩ = %v, but ⟨x, Kᵀy⟩ = %v", name, side, left, right)
			}
			kernel.Release()
		}
	}
}

// The lattice only approximates a Gaussian. It must be near the one that was asked
// for, and nearer to it than to a narrower or a wider one.
func TestFilterApproximatesGaussian(t *testing.T) {
	random := seeded(5)
	for name, f := range map[string]dense.Features{
		"line":      dense.Spatial(field.Shape{600}, 6),
		"image":     dense.Spatial(oneStripe, 2, 4),
		"volume":    dense.Spatial(field.Shape{9, 10, 11}, 1.5),
		"bilateral": dense.Bilateral(uniform(random, oneStripe, 3, 0, 40), 12, 15),
		"points":    dense.Points(uniform(random, field.Shape{1000}, 3, -3, 3)),
	} {
		if testing.Short() && name != "line" {
			continue
		}
		x := field.New(f.Shape, 1)
		for i := range x.Data {
			for _, coordinate := range coordinates(f, i) {
				x.Data[i] += float32(math.Cos(coordinate))
			}
		}
		got := filtered(t, kernelOf(t, f, dense.NormalizeAfter), x, false)
		off := func(width float64) float64 {
			rms, _ := distance(got, gaussianMeans(f, width, x))
			return rms / math.Sqrt(inner(x, x)/float64(len(x.Data)))
		}
		narrow, right, wide := off(0.8), off(1), off(1.2)
		t.Logf("%s: off by %.3f, between %.3f and %.3f", name, right, narrow, wide)
		if !(right < 0.05 && right < narrow && right < wide) {
			t.Errorf("%s is not near the Gaussian of its σ", name)
		}
	}
}

func TestNormalizingAfterKeepsConstants(t *testing.T) {
	f := dense.Bilateral(photo(seeded(6), fourStripes), 20, 5)
	ones := uniform(seeded(0), f.Shape, 1, 1, 1)
	checkClose(t, "D⁻¹K·1", filtered(t, kernelOf(t, f, dense.NormalizeAfter), ones, false), ones, 1e-6)
}

func TestTileAtItsOriginIsPartOfTheWhole(t *testing.T) {
	const top, left, height, width = 41, 67, 50, 60
	tileShape := field.Shape{height, width}
	inWhole := func(i int) int { return (top+i/width)*fourStripes[1] + left + i%width }
	crop := func(f *field.Field) *field.Field {
		tile := field.New(tileShape, f.Channels)
		for i := range tile.Data {
			tile.Data[i] = f.Plane(i / (height * width))[inWhole(i%(height*width))]
		}
		return tile
	}
	image, x := photo(seeded(7), fourStripes), uniform(seeded(8), fourStripes, 3, -0.5, 1)
	valid := make([]bool, fourStripes.Pixels())
	for i := range height * width {
		valid[inWhole(i)] = true
	}
	for name, pair := range map[string][2]dense.Features{
		"spatial":   {dense.Spatial(fourStripes, 3), dense.Spatial(tileShape, 3)},
		"bilateral": {dense.Bilateral(image, 9, 13), dense.Bilateral(crop(image), 9, 13)},
	} {
		whole, tile := pair[0], pair[1]
		whole.Valid, tile.Origin = valid, []int{top, left}
		want := crop(filtered(t, kernelOf(t, whole, dense.NormalizeSymmetric), x, false))
		checkClose(t, name, filtered(t, kernelOf(t, tile, dense.NormalizeSymmetric), crop(x), false), want, weightError)
	}
}

func TestInvalidPixelsNeitherVoteNorAreVotedOn(t *testing.T) {
	shape := field.Shape{110, 120}
	n, random := shape.Pixels(), seeded(9)
	for name, isValid := range map[string]func(pixel int) bool{
		"scattered":      func(int) bool { return random.IntN(3) > 0 },
		"the first half": func(pixel int) bool { return pixel < n/2-300 },
		"the last half":  func(pixel int) bool { return pixel > n/2+300 },
		"one":            func(pixel int) bool { return pixel == 777 },
		"none":           func(int) bool { return false },
	} {
		if testing.Short() && name != "the last half" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			f, x := offGrid(dense.Bilateral(photo(seeded(10), shape), 9, 13)), uniform(seeded(11), shape, 1, 0, 1)
			f.Valid = make([]bool, n)
			loud := &field.Field{Shape: shape, Channels: 1, Data: slices.Clone(x.Data)}
			for i := range n {
				if f.Valid[i] = isValid(i); !f.Valid[i] {
					f.Values.Plane(i % 3)[i], loud.Data[i] = float32([]float64{math.NaN(), math.Inf(1)}[i%2]), 1e6
				}
			}
			reference := newTextbook(f)
			for side, normalization := range normalizations {
				kernel := kernelOf(t, f, normalization)
				got := filtered(t, kernel, x, false)
				checkClose(t, side, got, reference.apply(x, normalization, false), weightError)
				if !slices.Equal(filtered(t, kernel, loud, false).Data, got.Data) {
					t.Errorf("%s: an invalid pixel voted", side)
				}
				for i, v := range got.Data {
					if !f.Valid[i] && v != 0 {
						t.Fatalf("%s: invalid pixel %d received %v", side, i, v)
					}
				}
			}
		})
	}
}

func TestHugeSigmaAveragesEverything(t *testing.T) {
	x := uniform(seeded(12), oneStripe, 1, 0, 1)
	mean := float32(inner(x, uniform(seeded(0), oneStripe, 1, 1, 1)) / float64(len(x.Data)))
	for _, sigma := range []float64{1e7, 1e300} {
		got := filtered(t, kernelOf(t, dense.Spatial(oneStripe, sigma), dense.NormalizeSymmetric), x, false)
		checkClose(t, fmt.Sprint("σ = ", sigma), got, uniform(seeded(0), oneStripe, 1, mean, mean), weightError)
	}
}

func TestTinySigmaLeavesEachPixelAlone(t *testing.T) {
	x, image := uniform(seeded(13), fourStripes, 1, 0, 1), uniform(seeded(14), fourStripes, 3, 0, 255)
	for _, sigma := range []float64{1e-6, 1e-300} {
		for name, f := range map[string]dense.Features{
			"spatial": dense.Spatial(fourStripes, sigma), "position": dense.Bilateral(image, sigma, 50), "colour": dense.Bilateral(image, 50, sigma),
		} {
			checkClose(t, fmt.Sprint(name, " σ = ", sigma), filtered(t, kernelOf(t, f, dense.NormalizeSymmetric), x, false), x, weightError)
		}
	}
}

func TestGreatestDimensionKeepsClustersApart(t *testing.T) {
	shape := field.Shape{6}
	points, x := field.New(shape, 256), &field.Field{Shape: shape, Channels: 1, Data: []float32{1, 10, 2, 20, 3, 30}}
	for i := range points.Data {
		points.Data[i] = 0.1 + float32(i%2)
	}
	want := &field.Field{Shape: shape, Channels: 1, Data: []float32{2, 20, 2, 20, 2, 20}}
	checkClose(t, "the means", filtered(t, kernelOf(t, dense.Points(points), dense.NormalizeSymmetric), x, false), want, weightError)
}
