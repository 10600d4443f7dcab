// Package input hands the stages of the pipeline what they need of an input that
// package field has made out: a window, one channel, or ids that share channels.
package input

import (
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/window"
)

// View is a part of an input that can be narrowed.
type View struct{ field.Part }

// Whole returns the view of the arrays that a reading was made from.
func Whole(r field.Reading, a field.Arrays, o field.Options) (View, error) {
	part, err := r.Whole(a, o)
	return View{part}, err
}

// Extents returns the grids of the image and of the scores that are at hand.
func (v View) Extents() (grid, coarse field.Shape) {
	return v.Arrays.Image.Shape[1:], v.Arrays.Scores.Shape[1:]
}

// At says which window of the input the arrays are, and checks that they fit it.
func (v View) At(w field.Window) (View, error) {
	grid, coarse := v.Extents()
	if under := v.Layout.Under(w); !w.Shape.Equal(grid) || !under.Shape.Equal(coarse) {
		return v, fault.Errorf(field.ErrInput, "the image covers %v and the scores %v; expected %v and %v", grid, coarse, w.Shape, under.Shape)
	}
	v.Window = w
	return v, nil
}

// Crop narrows the view to a window of the grid, within its own.
func (v View) Crop(w field.Window) View {
	fine, coarse := window.In(w, v.Window), window.In(v.Layout.Under(w), v.Layout.Under(v.Window))
	a := &v.Arrays
	a.Image, a.Scores = a.Image.Crop(fine.Origin, fine.Shape), a.Scores.Crop(coarse.Origin, coarse.Shape)
	for _, m := range []**field.Array{&a.Pins, &a.Valid} {
		if *m != nil {
			*m = new((*m).Crop(fine.Origin, fine.Shape))
		}
	}
	v.Window = w
	return v
}

// Channel narrows the view to one channel of multilabel scores.
func (v View) Channel(k int) View {
	return View{v.Part.Channel(k)}
}

// Channel returns one channel of an array with the axes (channels, grid…), which it keeps.
func Channel(a field.Array, k int) field.Array {
	origin := make([]int, len(a.Shape))
	origin[0] = k
	return a.Crop(origin, append(field.Shape{1}, a.Shape[1:]...))
}

// Item returns an array at an index of its first axis, as a[i] would.
func Item(a field.Array, i int) field.Array {
	a = Channel(a, i)
	a.Shape, a.Strides = a.Shape[1:], a.Strides[1:]
	return a
}
