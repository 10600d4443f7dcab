package picture

import (
	"image/color"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/swatch"
)

// RGB is a colour of 8 bits a channel.
type RGB = [3]uint8

// hasSpareColors tells a dataset's palette from one that an optimiser made for
// these pixels, which is at most padded with black.
func hasSpareColors(p swatch.Palette, indices []uint8) bool {
	used := min(len(p), int(slices.Max(indices))+1)
	return slices.ContainsFunc(p[used:], func(c RGB) bool { return c != RGB{} })
}

func paletteOf(colors color.Palette) swatch.Palette {
	palette := make(swatch.Palette, len(colors))
	for id, entry := range colors {
		c, _ := color.NRGBAModel.Convert(entry).(color.NRGBA)
		palette[id] = RGB{c.R, c.G, c.B}
	}
	return palette
}

// Paint returns the colours that an (H, W) array of indices stands for: (H, W)
// if they are all grey, and otherwise (H, W, 3).
func Paint(p swatch.Palette, indices field.Array) field.Array {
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
