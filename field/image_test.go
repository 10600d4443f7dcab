package field

import (
	"math"
	"slices"
	"testing"
)

func imageOf(t *testing.T, bandsFirst Array, o Options) (*Image, error) {
	t.Helper()
	s, err := findScaling(t.Context(), bandsFirst, nil, o)
	if err != nil {
		return nil, err
	}
	return newImage(t.Context(), bandsFirst, nil, nil, s, o)
}

func mustImage(t *testing.T, bandsFirst Array, o Options) *Image {
	t.Helper()
	im, err := imageOf(t, bandsFirst, o)
	if err != nil {
		t.Fatal(err)
	}
	return im
}

func converted[T uint8 | uint16 | int16 | int64 | float64](f *Field, gain, offset float64) Array {
	values := make([]T, len(f.Data))
	for i, v := range f.Data {
		values[i] = T(gain*float64(v) + offset)
	}
	return FromSlice(values, append([]int{f.Channels}, f.Shape...)...)
}

func levels(shape Shape, bands int, low, high float32) *Field {
	return mapped(randomField(1, shape, bands, low, high+0.99), func(v float32) float32 { return float32(int(v)) })
}

func TestUsualRangesEqualTheir8BitForm(t *testing.T) {
	for _, picture := range []*Field{levels(grid, 3, 20, 200), levels(grid, 1, 0, 255), levels(grid, 16, 0, 255), levels(Shape{300, 400}, 4, 0, 255)} {
		for _, form := range []Array{
			converted[uint8](picture, 1, 0), converted[int64](picture, 1, 0), picture.Array(),
			converted[float64](picture, 1.0/255, 0), converted[uint16](picture, 257, 0),
		} {
			wantClose(t, mustImage(t, form, Options{}).Data, picture.Data, 1e-4)
		}
	}
	dark := levels(grid, 3, 0, 9)
	wantClose(t, mustImage(t, dark.Array(), Options{}).Data, dark.Data, 0)
}

func TestOtherRangesAreStretched(t *testing.T) {
	picture := levels(Shape{100, 100}, 3, 0, 255)
	for name, form := range map[string]Array{
		"12-bit":      converted[uint16](picture, 16, 0),
		"CT":          converted[int16](picture, 8, -1024),
		"normalised":  converted[float64](picture, 1/58.0, -2.1),
		"reflectance": converted[float64](picture, 1.3/255, 0),
	} {
		t.Run(name, func(t *testing.T) { wantClose(t, mustImage(t, form, Options{}).Data, picture.Data, 1e-3) })
	}
	hot := mapped(picture, func(v float32) float32 { return 16 * v })
	hot.Data[0] = 1e9
	im := mustImage(t, hot.Array(), Options{})
	wantClose(t, im.Data, append([]float32{510}, picture.Data[1:]...), 1e-3)

	im = mustImage(t, FromSlice([]int16{-160, 40, 240}, 1, 1, 3), Options{IntensityRange: []float64{-160, 240}})
	wantClose(t, im.Data, []float32{0, 127.5, 255}, 1e-4)
	im = mustImage(t, FromSlice([]int16{-900, -900}, 1, 1, 2), Options{})
	wantClose(t, im.Data, []float32{0, 0}, 0)
}

func TestAlphaIsNotAColour(t *testing.T) {
	for name, c := range map[string]struct {
		last    func(i int) float32
		options Options
		alpha   bool
	}{
		"opaque":        {func(int) float32 { return 255 }, Options{}, true},
		"cut out":       {func(i int) float32 { return float32(i % 5 / 4 * 255) }, Options{}, true},
		"near infrared": {func(i int) float32 { return float32(i % 256) }, Options{}, false},
		"named alpha":   {func(i int) float32 { return float32(i % 256) }, Options{Alpha: "last"}, true},
		"named band":    {func(int) float32 { return 255 }, Options{Alpha: "none"}, false},
	} {
		for _, bands := range []int{2, 4} {
			picture := levels(grid, bands, 0, 255)
			for i := range grid.Pixels() {
				picture.Plane(bands - 1)[i] = c.last(i)
			}
			im := mustImage(t, converted[uint8](picture, 1, 0), c.options)
			if (im.Channels < bands) != c.alpha || !slices.Equal(im.Data, picture.Data[:len(im.Data)]) {
				t.Errorf("%s: %d of %d bands were kept", name, im.Channels, bands)
			}
		}
	}
}

func TestNoDataIsLeftOutOfTheRange(t *testing.T) {
	for _, missing := range []float64{-9999, math.NaN()} {
		m := float32(missing)
		im := mustImage(t, FromSlice([]float32{1000, m, 3000, 500, m, 600}, 2, 1, 3), Options{NoData: &missing})
		wantClose(t, im.Data, []float32{0, 0, 255, 0, 0, 255}, 1e-4)
		if !slices.Equal(im.Valid, []bool{true, false, true}) {
			t.Errorf("valid is %v", im.Valid)
		}
	}
	if im := mustImage(t, FromSlice([]uint8{0, 9, 7, 0}, 2, 1, 2), Options{NoData: new(0.0)}); im.Valid != nil {
		t.Errorf("pixels with one band of 0 have no data: %v", im.Valid)
	}
	_, err := imageOf(t, FromSlice([]float32{1, 2, 3, nan}, 1, 2, 2), Options{})
	wantBadInput(t, err, "NaN", "row 1, column 1", "nodata")
}

func TestASampleGivesTheScalingOfTheWhole(t *testing.T) {
	whole := randomField(1, Shape{40, 70, 90}, 2, -500, 900).Array()
	want, _ := findScaling(t.Context(), whole, nil, Options{})
	got, _ := findScaling(t.Context(), whole.Every(SampleStep(whole.Shape[1:], SamplePixels)), nil, Options{})
	if !slices.Equal(got.Low, want.Low) || !slices.Equal(got.High, want.High) {
		t.Errorf("got %v, want %v", got, want)
	}
}
