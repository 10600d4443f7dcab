// Package swatch holds the colours in which masks and pictures are shown.
package swatch

import (
	"slices"

	"github.com/crfine/crfine/field"
)

// Palette gives a colour to each of up to 256 ids.
type Palette [][3]uint8

// VOC is the palette of PASCAL VOC, which most segmentation tools use.
var VOC = func() Palette {
	palette := make(Palette, 256)
	for id := range palette {
		palette[id] = vocColor(field.Label(id))
	}
	return palette
}()

// vocColor extends [VOC] to any id: its bits are dealt out to red, green and
// blue in turn, from the most significant place down.
func vocColor(id field.Label) (c [3]uint8) {
	for bit := range 16 {
		c[bit%3] |= uint8(id>>bit&1) << (7 - bit/3)
	}
	return c
}

// Color returns an id's colour, or VOC's for an id past the palette's end.
func (p Palette) Color(id field.Label) [3]uint8 {
	if int(id) < len(p) {
		return p[id]
	}
	return vocColor(id)
}

// IsGrey reports whether the palette has no colour in it.
func (p Palette) IsGrey() bool {
	return !slices.ContainsFunc(p, func(c [3]uint8) bool { return c[0] != c[1] || c[1] != c[2] })
}

// RGB returns the planes that show a picture: its first three, or if it has fewer, its first as grey.
func RGB(f *field.Field) [3][]float32 {
	if f.Channels < 3 {
		return [3][]float32{f.Plane(0), f.Plane(0), f.Plane(0)}
	}
	return [3][]float32{f.Plane(0), f.Plane(1), f.Plane(2)}
}
