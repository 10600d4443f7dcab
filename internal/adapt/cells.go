package adapt

import (
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// cells holds energies at the centre of each cell that a window touches. Cells are
// counted from the whole image's corner, so that tiles agree.
type cells struct {
	*field.Field
	// pixels is the window, counted from its first cell; origin is that cell.
	pixels field.Window
	origin []int
	// width is a cell's side, in pixels.
	width int
	// centres lists the pixel that stands for each cell, in rising order.
	centres []int32
}

func newCells(w field.Window, width, channels int) *cells {
	c := &cells{Field: &field.Field{Channels: channels}, pixels: field.Window{Shape: w.Shape}, width: width, centres: []int32{0}}
	for axis, extent := range w.Shape {
		offset := w.Origin[axis] % width
		count := (offset + extent + width - 1) / width
		c.Shape, c.origin, c.pixels.Origin = append(c.Shape, count), append(c.origin, w.Origin[axis]/width), append(c.pixels.Origin, offset)
		centres := make([]int32, 0, len(c.centres)*count)
		for _, outer := range c.centres {
			for i := range count {
				centres = append(centres, outer*int32(extent)+int32(min(max(i*width+width/2-offset, 0), extent-1)))
			}
		}
		c.centres = centres
	}
	c.Data = pool.Get[float32](channels * len(c.centres))
	return c
}

func (c *cells) release() { pool.Put(c.Data) }

// take keeps some rows of a block, at the centres that lie in it.
func (c *cells) take(energies []float32, block int, rows []int) {
	start := int32(block * field.BlockSize)
	first, _ := slices.BinarySearch(c.centres, start)
	end := first
	for end < len(c.centres) && c.centres[end] < start+field.BlockSize {
		end++
	}
	for i, k := range rows {
		from, to := vec.Row(energies, k), c.Plane(i)[first:end]
		for j, pixel := range c.centres[first:end] {
			to[j] = from[pixel-start]
		}
	}
}

func sampled[T any](into, plane []T, at []int32) []T {
	for i, pixel := range at {
		into[i] = plane[pixel]
	}
	return into
}

// smooth mixes each value with its neighbours along each axis, in the ratio 1:2:1.
func smooth(f *field.Field, scratch []float32) {
	for axis, extent := range f.Shape {
		stride := f.Shape[axis+1:].Pixels()
		for line := range slices.Chunk(f.Data, extent*stride) {
			inner := len(line) - stride
			sums := scratch[:inner] // of each value and the next
			vec.Add(sums, line[:inner], line[stride:])
			if extent > 2 {
				vec.Axpby(line[stride:inner], 0.25, sums[stride:], 0.25, sums[:inner-stride])
			}
			if extent > 1 {
				vec.Scale(line[:stride], 0.5, sums[:stride])
				vec.Scale(line[inner:], 0.5, sums[inner-stride:])
			}
		}
	}
}
