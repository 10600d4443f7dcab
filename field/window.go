package field

// Window is a box within a grid.
type Window struct {
	Origin []int `json:"origin"`
	Shape  Shape `json:"shape"`
}

// All returns the window that is the whole grid.
func (s Shape) All() Window { return Window{make([]int, len(s)), s} }
