package field

import (
	"encoding/binary"
	"image"
	"image/color"
	"io"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/x448/float16"
	"pgregory.net/rapid"
)

// store writes one element the slow, obvious way.
func store(a Array, offset int, v float32) {
	bits := uint64(int64(v))
	switch a.DType {
	case Float16:
		bits = uint64(float16.Fromfloat32(v).Bits())
	case Float32:
		bits = uint64(math.Float32bits(v))
	case Float64:
		bits = math.Float64bits(float64(v))
	}
	element := binary.LittleEndian.AppendUint64(nil, bits)[:a.DType.Size()]
	if a.BigEndian {
		slices.Reverse(element)
	}
	copy(a.Data[offset:], element)
}

func TestAnyLayoutGivesTheSameValues(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		a := Array{
			DType:     DType(rapid.IntRange(int(Bool), int(Float64)).Draw(t, "type")),
			BigEndian: rapid.Bool().Draw(t, "big-endian"),
			Shape:     rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 7, 45}), 1, 3).Draw(t, "shape"),
			Offset:    rapid.IntRange(0, 5).Draw(t, "offset"),
		}
		a.Strides = make([]int, len(a.Shape))
		step := a.DType.Size()
		for _, axis := range rapid.Permutation([]int{0, 1, 2}[:len(a.Shape)]).Draw(t, "order") {
			step *= rapid.IntRange(1, 3).Draw(t, "gap")
			if a.Strides[axis] = step; rapid.Bool().Draw(t, "reversed") {
				a.Strides[axis], a.Offset = -step, a.Offset+step*(a.Shape[axis]-1)
			}
			step *= a.Shape[axis]
		}
		a.Data = make([]byte, step+5)
		want := make([]float32, Shape(a.Shape).Pixels())
		for i := range want {
			switch want[i] = float32(i % 101); a.DType {
			case Bool:
				want[i] = float32(i % 3 % 2)
			case Int8, Int16, Int32, Int64, Float16, Float32, Float64:
				want[i] -= 50
			}
			offset, rest := a.Offset, i
			for axis, extent := range slices.Backward(a.Shape) {
				offset, rest = offset+rest%extent*a.Strides[axis], rest/extent
			}
			store(a, offset, want[i])
		}
		for _, form := range []Array{a, inFile(a), a.Clone()} {
			if got, err := form.Float32(ctx, 2); err != nil || !slices.Equal(got, want) {
				t.Fatalf("wrong values, error %v", err)
			}
		}
	})
}

func TestSlopeAndInterceptApply(t *testing.T) {
	a := FromSlice([]float32{1, 2}, 2)
	a.Slope, a.Intercept = 2, -1024
	got, _ := a.Float32(t.Context(), 1)
	wantClose(t, got, []float32{-1022, -1020}, 0)
}

func TestMalformedArraysAreRefused(t *testing.T) {
	data := make([]byte, 24)
	for phrase, a := range map[string]Array{
		"missing":      {},
		"empty":        {DType: Uint8, Shape: []int{0, 3}, Data: data},
		"limit":        {DType: Uint8, Shape: []int{1 << 40, 1 << 40}, Data: data},
		"but has 24":   {DType: Float32, Shape: []int{7}, Data: data},
		"bytes -1":     {DType: Uint8, Shape: []int{2}, Strides: []int{-1}, Data: data},
		"one per axis": {DType: Uint8, Shape: []int{2, 2}, Strides: []int{1}, Data: data},
		"out of range": {DType: Uint8, Shape: []int{5}, Strides: []int{math.MinInt / 2}, Data: data},
		"truncated":    inFile(Array{DType: Float32, Shape: []int{7}, Data: data}),
	} {
		_, err := a.Float32(t.Context(), 1)
		wantBadInput(t, err, phrase)
	}
}

type countingFile struct {
	io.ReaderAt
	read atomic.Int64
}

func (c *countingFile) ReadAt(p []byte, offset int64) (int, error) {
	c.read.Add(int64(len(p)))
	return c.ReaderAt.ReadAt(p, offset)
}

func TestACropReadsOnlyItsPartOfAFile(t *testing.T) {
	f := randomField(1, Shape{100, 3000}, 2, 0, 1)
	a := inFile(f.Array())
	file := &countingFile{ReaderAt: a.File}
	a.File = file
	got, err := a.Crop([]int{10, 2000}, Shape{20, 50}).Float32(t.Context(), 2)
	if err != nil || got[len(got)-1] != f.Plane(1)[29*3000+2049] || file.read.Load() != 4*2*20*50 {
		t.Errorf("read %d bytes, error %v", file.read.Load(), err)
	}
}

func TestGoImagesLoseTheirAlphaAndPalette(t *testing.T) {
	box, orange := image.Rect(3, 5, 6, 7), color.NRGBA{255, 128, 0, 255}
	translucent, opaque, cmyk := image.NewNRGBA(box), image.NewRGBA(box), image.NewCMYK(box)
	for i := range 6 {
		translucent.SetNRGBA(3+i%3, 5+i/3, color.NRGBA{255, 128, 0, uint8(i)})
		opaque.Set(3+i%3, 5+i/3, orange)
		cmyk.Set(3+i%3, 5+i/3, orange)
	}
	for _, img := range []image.Image{translucent, opaque, cmyk, image.NewPaletted(box, color.Palette{orange})} {
		got, err := FromImage(img).Float32(t.Context(), 1)
		if err != nil {
			t.Fatal(err)
		}
		wantClose(t, got, slices.Repeat([]float32{255, 128, 0}, 6), 0)
	}
	deep := image.NewGray16(box)
	deep.SetGray16(5, 6, color.Gray16{Y: 258})
	got, _ := FromImage(deep.SubImage(image.Rect(4, 6, 6, 7))).Float32(t.Context(), 1)
	wantClose(t, got, []float32{0, 258}, 0)
}
