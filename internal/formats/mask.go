package formats

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/picture"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/metric"
)

// idMap is a map of ids, as its file stores them. Negative ids become [metric.Void].
type idMap struct {
	Shape field.Shape
	// IDs may be given to pool.Put after use.
	IDs []field.Label
}

// Array returns the ids as an array that shares their memory.
func (m *idMap) Array() field.Array { return field.FromSlice(m.IDs, m.Shape...) }

// mask reads the file as a map of ids. The colours of an RGB picture are looked
// up in key, which may be nil. Errors name the file.
func (f *file) mask(ctx context.Context, key swatch.Palette) (mask *idMap, err error) {
	switch {
	case f.Picture != nil && f.Picture.Lossy:
		err = errors.New("it is a JPEG, whose compression alters ids; save the mask as PNG from its source")
	case f.isRGB():
		mask, err = maskFromColors(ctx, f.Array, key)
	default:
		mask, err = maskFromIDs(ctx, f.Array, f.Grid != nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	return mask, nil
}

// isRGB reports whether the file is a picture of three bands of whole numbers.
func (f *file) isRGB() bool {
	return f.Picture != nil && len(f.Array.Shape) == 3 && f.Array.Shape[2] == 3 && !f.Array.DType.IsFloat()
}

// eachSlab visits an array's values in order, in pieces cut along its first
// axis, so that a huge mask is never held as floats.
func eachSlab(ctx context.Context, a field.Array, visit func(start int, values []float32) error) error {
	slabSize := field.Shape(a.Shape[1:]).Pixels()
	thickness := max(1, (1<<20)/slabSize)
	origin, shape := make([]int, len(a.Shape)), slices.Clone(a.Shape)
	for ; origin[0] < a.Shape[0]; origin[0] += thickness {
		shape[0] = min(thickness, a.Shape[0]-origin[0])
		values, err := a.Crop(origin, shape).Float32(ctx, 1)
		if err != nil {
			return err
		}
		if err := visit(origin[0]*slabSize, values); err != nil {
			return err
		}
	}
	return nil
}

func maskFromIDs(ctx context.Context, a field.Array, volume bool) (*idMap, error) {
	stored, least := field.Shape(a.Shape), 2
	if volume {
		least = 3
	}
	for len(a.Shape) > least && a.Shape[0] == 1 {
		a.Shape, a.Strides = a.Shape[1:], fileio.Strides(a)[1:]
	}
	for len(a.Shape) > least && a.Shape[len(a.Shape)-1] == 1 && !volume {
		a.Shape, a.Strides = a.Shape[:len(a.Shape)-1], fileio.Strides(a)[:len(a.Shape)-1]
	}
	if len(a.Shape) < 2 || len(a.Shape) > 3 {
		return nil, fmt.Errorf("its shape is %v, and a mask has one id for each pixel or voxel; take the argmax of scores first, or for a mask of each channel set multilabel (--multilabel)", stored)
	}
	mask := &idMap{Shape: a.Shape, IDs: pool.Get[field.Label](field.Shape(a.Shape).Pixels())}
	if strides := fileio.Strides(a); len(strides) == 2 && strides[1] == 1 && a.DType == field.Uint8 && a.Data != nil && a.Slope == 0 {
		// Nearly every mask is rows of bytes.
		width, ids := a.Shape[1], mask.Array().Data
		for y := range a.Shape[0] {
			row, wide := a.Data[a.Offset+y*strides[0]:][:width], ids[2*y*width:][:2*width]
			if y > 0 && bytes.Equal(row, a.Data[a.Offset+(y-1)*strides[0]:][:width]) {
				copy(wide, ids[2*(y-1)*width:])
			} else {
				widen(wide, row)
			}
		}
		return mask, nil
	}
	return mask, eachSlab(ctx, a, func(start int, values []float32) error {
		ids := mask.IDs[start:][:len(values)]
		for i, value := range values {
			if ids[i] = field.Label(int32(value)); float32(ids[i]) == value {
				continue
			}
			// A NIfTI header's scaling leaves ids a little off.
			whole := math.Round(float64(value))
			if !(math.Abs(whole-float64(value)) <= 0.01 && whole <= math.MaxUint16) {
				return fmt.Errorf("it holds the value %g, and a mask holds whole ids up to 65535; take the argmax of scores first", value)
			}
			if ids[i] = metric.Void; whole >= 0 {
				ids[i] = field.Label(whole)
			}
		}
		return nil
	})
}

// widen turns bytes into 16-bit ids, and is fastest on background, which masks mostly are.
func widen(ids, row []byte) {
	order := binary.NativeEndian
	clear(ids)
	for ; len(row) >= 16 && len(ids) >= 32; row, ids = row[16:], ids[32:] {
		if order.Uint64(row)|order.Uint64(row[8:]) == 0 {
			continue
		}
		for x := 0; x < 16; x += 4 {
			four := uint64(order.Uint32(row[x:]))
			four = (four | four<<16) & 0x0000ffff0000ffff
			order.PutUint64(ids[2*x:], (four|four<<8)&0x00ff00ff00ff00ff)
		}
	}
	for x, id := range row {
		order.PutUint16(ids[2*x:], uint16(id))
	}
}

// maskFromColors takes grey for ids when there is no key. No colour is guessed
// at, since many datasets use VOC's colours for other classes.
func maskFromColors(ctx context.Context, a field.Array, key swatch.Palette) (*idMap, error) {
	idOf := map[picture.RGB]field.Label{}
	for id, c := range slices.Backward(key) {
		idOf[c] = field.Label(id)
	}
	mask := &idMap{Shape: a.Shape[:2], IDs: make([]field.Label, a.Shape[0]*a.Shape[1])}
	err := eachSlab(ctx, a, func(start int, values []float32) error {
		for i := start / 3; len(values) > 0; i, values = i+1, values[3:] {
			c := [3]float32(values)
			if key == nil && c[0] == c[1] && c[1] == c[2] {
				mask.IDs[i] = field.Label(c[0])
				continue
			}
			id, found := idOf[picture.RGB{uint8(c[0]), uint8(c[1]), uint8(c[2])}]
			if !found || a.DType != field.Uint8 {
				return unknownColor(c, i/a.Shape[1], i%a.Shape[1], key)
			}
			mask.IDs[i] = id
		}
		return nil
	})
	const vocCar = 128 // the one class of VOC whose colour is a grey
	if err == nil && key == nil && slices.Contains(mask.IDs, vocCar) && !slices.ContainsFunc(mask.IDs, func(id field.Label) bool { return id != 0 && id != vocCar }) {
		err = errors.New("it is an RGB picture in black and grey 128, which may be an id or VOC's colour for label 7; pass --palette voc, or save it with one channel")
	}
	return mask, err
}

func unknownColor(c [3]float32, row, column int, key swatch.Palette) error {
	found := fmt.Sprintf("RGB colour (%g, %g, %g) at row %d, column %d", c[0], c[1], c[2], row, column)
	if key == nil {
		return fmt.Errorf("it has the %s, and a mask holds ids; save it as a palette or grey PNG, or say what the colours stand for with --palette voc or --palette SOME_PALETTE.png", found)
	}
	return fmt.Errorf("the %s is not in the palette; was the mask resized or drawn with smoothing?", found)
}

// ReadPalette returns VOC's palette for "voc", that of the picture at any other
// path, and nil for "".
func ReadPalette(name string) (swatch.Palette, error) {
	switch name {
	case "":
		return nil, nil
	case "voc":
		return swatch.VOC, nil
	}
	f, err := open(name, openOptions{})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.palette() == nil {
		return nil, fmt.Errorf("%s has no palette; expected voc or a palette PNG", name)
	}
	return f.palette(), nil
}
