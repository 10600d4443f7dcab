package picture

import (
	"image/color"
	"slices"

	"github.com/crfine/crfine/field"
)

// RGB is a colour of 8 bits a channel.
type RGB = [3]uint8

// Palette gives a colour to each of up to 256 ids.
type Palette []RGB

// VOC is the palette of PASCAL VOC, which most segmentation tools use.
var VOC = func() Palette {
	palette := make(Palette, 256)
	for id := range palette {
		palette[id] = ColorOf(field.Label(id))
	}
	return palette
}()

// ColorOf extends [VOC] to any id: its bits are dealt out to red, green and
// blue in turn, from the most significant place down.
func ColorOf(id field.Label) (c RGB) {
	for bit := range 16 {
		c[bit%3] |= uint8(id>>bit&1) << (7 - bit/3)
	}
	return c
}

// Color returns an id's colour, or VOC's for an id past the palette's end.
func (p Palette) Color(id field.Label) RGB {
	if int(id) < len(p) {
		return p[id]
	}
	return ColorOf(id)
}

// IsGrey reports whether the palette has no colour in it.
func (p Palette) IsGrey() bool {
	return !slices.ContainsFunc(p, func(c RGB) bool { return c[0] != c[1] || c[1] != c[2] })
}

// hasSpareColors tells a dataset's palette from one that an optimiser made for
// these pixels, which is at most padded with black.
func (p Palette) hasSpareColors(indices []uint8) bool {
	used := min(len(p), int(slices.Max(indices))+1)
	return slices.ContainsFunc(p[used:], func(c RGB) bool { return c != RGB{} })
}

func paletteOf(colors color.Palette) Palette {
	palette := make(Palette, len(colors))
	for id, entry := range colors {
		c, _ := color.NRGBAModel.Convert(entry).(color.NRGBA)
		palette[id] = RGB{c.R, c.G, c.B}
	}
	return palette
}

// Paint returns the colours that an (H, W) array of indices stands for: (H, W)
// if they are all grey, and otherwise (H, W, 3).
func (p Palette) Paint(indices field.Array) field.Array {
	height, width := indices.Shape[0], indices.Shape[1]
	var table [256]RGB
	copy(table[:], p)
	rgb := make([]uint8, height*width*3)
	for y := range height {
		for x, id := range indices.Data[y*indices.Strides[0]:][:width] {
			*(*RGB)(rgb[3*(y*width+x):]) = table[id]
		}
	}
	colors := field.FromSlice(rgb, height, width, 3)
	if p.IsGrey() {
		return GreyBand(colors)
	}
	return colors
}
