package field

import "slices"

type remote struct {
	shape, strides []int
	mostElements   int
	fetch          func(box Window, step []int, use func(Array) error) error
}

// Remote returns an array that someone else holds, and hands over by boxes of
// at most so many elements. Its views must not reverse or repeat an axis.
//
// fetch shows use box.Shape elements, from box.Origin on and step apart, in an array that
// need last only until use returns. Their type may be wider than the whole's, so that NaN
// can mark missing integers.
func Remote(dtype DType, shape []int, mostElements int, fetch func(box Window, step []int, use func(Array) error) error) Array {
	a := Array{DType: dtype, Shape: slices.Clone(shape)}
	a.remote = &remote{shape, a.strides(), max(1, mostElements), fetch}
	return a
}

// inMemory shows use the piece itself or, if it is remote, one fetched part of it after another.
func (p piece) inMemory(steps []int, use func(piece) error) error {
	if p.remote == nil {
		return use(p)
	}
	if Shape(p.Shape).Pixels() > p.remote.mostElements {
		front, back := p.halves(steps, p.axisToFetchApart())
		if err := front.inMemory(steps, use); err != nil {
			return err
		}
		return back.inMemory(steps, use)
	}
	box, step, axes := p.box()
	return p.remote.fetch(box, step, func(got Array) error {
		if err := got.Check(); err != nil {
			return err
		}
		if !box.Shape.Equal(got.Shape) {
			return badInput("a part of an array came with shape %v; expected %v", Shape(got.Shape), box.Shape)
		}
		got.Slope, got.Intercept = p.Slope, p.Intercept
		return use(piece{got.view(axes), p.at})
	})
}

// axisToFetchApart prefers rows to columns, and both to channels, since files
// are compressed in strips or blocks that hold all of a pixel's channels.
func (a Array) axisToFetchApart() int {
	const blockSide = 256
	best := slices.Index(a.Shape, slices.Max(a.Shape))
	for axis, extent := range a.Shape {
		if extent > blockSide && a.Strides[axis] > a.Strides[best] {
			best = axis
		}
	}
	return best
}

// box returns the part of the remote array that a view shows, and the axis of
// that part behind each of the view's.
func (a Array) box() (box Window, step, axes []int) {
	r, dims := a.remote, len(a.remote.shape)
	box, step = Window{make([]int, dims), slices.Repeat([]int{1}, dims)}, slices.Repeat([]int{1}, dims)
	for axis, stride := range r.strides {
		box.Origin[axis] = a.Offset / stride % r.shape[axis]
	}
	axes = slices.Repeat([]int{newAxis}, len(a.Shape))
	for i, stride := range a.Strides {
		if a.Shape[i] > 1 {
			axis := slices.IndexFunc(r.strides, func(own int) bool { return own <= stride })
			axes[i], box.Shape[axis], step[axis] = axis, a.Shape[i], stride/r.strides[axis]
		}
	}
	return box, step, axes
}
