package field

// Window is a box within a grid.
type Window struct {
	Origin []int `json:"origin"`
	Shape  Shape `json:"shape"`
}

// All returns the window that is the whole grid.
func (s Shape) All() Window { return Window{make([]int, len(s)), s} }

// Grown returns the window with a margin on every side, as far as a grid has one.
func (w Window) Grown(margin int, grid Shape) Window {
	grown := Window{make([]int, len(grid)), make(Shape, len(grid))}
	for axis, extent := range grid {
		grown.Origin[axis] = max(0, w.Origin[axis]-margin)
		grown.Shape[axis] = min(extent, w.Origin[axis]+w.Shape[axis]+margin) - grown.Origin[axis]
	}
	return grown
}
