// Package field holds values on a grid of pixels or voxels, and turns the
// arrays that users bring into them.
package field

import (
	"slices"
	"strconv"
	"strings"
)

// Shape is the extent of a grid, slowest axis first: (n) for a point set,
// (H, W) for an image, (D, H, W) for a volume.
type Shape []int

// Pixels returns the number of points in the grid.
func (s Shape) Pixels() int {
	n := 1
	for _, extent := range s {
		n *= extent
	}
	return n
}

// Equal reports whether two grids have the same axes.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s, other) }

// String formats a shape as NumPy does: (375, 500).
func (s Shape) String() string {
	parts := make([]string, len(s))
	for axis, extent := range s {
		parts[axis] = strconv.Itoa(extent)
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// Label is the index of a label. A labelling is a []Label in pixel order.
type Label = uint16

// Field is a number of float32 values at each point of a grid.
type Field struct {
	Shape    Shape
	Channels int
	// Data holds one plane per channel: channel k of pixel i is
	// Data[k*Shape.Pixels()+i], with pixels in row-major order.
	Data []float32
}

// New returns a field of zeros.
func New(shape Shape, channels int) *Field {
	return &Field{Shape: shape, Channels: channels, Data: make([]float32, shape.Pixels()*channels)}
}

// Size returns the number of pixels and of channels.
func (f *Field) Size() (pixels, channels int) { return f.Shape.Pixels(), f.Channels }

// Plane returns channel k, sharing the field's memory.
func (f *Field) Plane(k int) []float32 {
	n := f.Shape.Pixels()
	return f.Data[k*n : (k+1)*n : (k+1)*n]
}

// OneHot returns the probabilities, on a point set, that are certain of a
// labelling. Every label must be below channels.
func OneHot(labels []Label, channels int) *Field {
	f := New(Shape{len(labels)}, channels)
	for i, label := range labels {
		f.Data[int(label)*len(labels)+i] = 1
	}
	return f
}
