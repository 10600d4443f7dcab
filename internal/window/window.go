// Package window does arithmetic on boxes within a grid.
package window

import (
	"iter"
	"slices"

	"github.com/crfine/crfine/field"
)

// Within reports whether the window has pixels, and all of them lie in a grid.
func Within(w field.Window, grid field.Shape) bool {
	if len(w.Origin) != len(grid) || len(w.Shape) != len(grid) {
		return false
	}
	for axis, extent := range grid {
		if w.Origin[axis] < 0 || w.Shape[axis] < 1 || w.Shape[axis] > extent-w.Origin[axis] {
			return false
		}
	}
	return true
}

// In returns the window's place within another.
func In(w field.Window, outer field.Window) field.Window {
	w.Origin = slices.Clone(w.Origin)
	for axis, start := range outer.Origin {
		w.Origin[axis] -= start
	}
	return w
}

// Rows yields each row of the window as a range [start, end) of a grid's pixels.
func Rows(w field.Window, grid field.Shape) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		last := len(grid) - 1
		for row := range w.Shape[:last].Pixels() {
			start, step := w.Origin[last], grid[last]
			for axis := last - 1; axis >= 0; axis-- {
				start += (w.Origin[axis] + row%w.Shape[axis]) * step
				row, step = row/w.Shape[axis], step*grid[axis]
			}
			if !yield(start, start+w.Shape[last]) {
				return
			}
		}
	}
}

// Grown returns the window with a margin on every side, as far as a grid has one.
// There is one margin, or one for each axis.
func Grown(w field.Window, grid field.Shape, margins ...int) field.Window {
	grown := field.Window{Origin: make([]int, len(grid)), Shape: make(field.Shape, len(grid))}
	for axis, extent := range grid {
		margin := margins[axis%len(margins)]
		grown.Origin[axis] = max(0, w.Origin[axis]-margin)
		grown.Shape[axis] = min(extent, w.Origin[axis]+w.Shape[axis]+margin) - grown.Origin[axis]
	}
	return grown
}
