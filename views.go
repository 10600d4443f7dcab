package crfine

import "github.com/crfine/crfine/field"

// views holds an input's arrays with the axes (channels, grid…).
type views struct {
	image, scores field.Array
	pins, valid   *field.Array
}

func newViews(layout field.Layout, in Input) (v views, err error) {
	if v.image, v.scores, err = layout.Views(in.Image, in.Scores); err != nil {
		return v, err
	}
	if v.pins, err = onGrid(in.Pins, v.image.Shape[1:], "pins"); err != nil {
		return v, err
	}
	v.valid, err = onGrid(in.Valid, v.image.Shape[1:], "the mask of valid pixels")
	return v, err
}

func onGrid(a *field.Array, grid field.Shape, name string) (*field.Array, error) {
	if a == nil {
		return nil, nil
	}
	view, err := field.OnGrid(*a, grid, name)
	return &view, err
}

// viewsOf returns the views of an input that covers a tile.
func (plan *Plan) viewsOf(in Input, t Tile) (views, error) {
	v, err := newViews(plan.Layout, in)
	if err == nil && (!t.Padded.Shape.Equal(v.image.Shape[1:]) || !t.Scores.Shape.Equal(v.scores.Shape[1:])) {
		err = badInput("the image covers %v and the scores %v; expected %v and %v", field.Shape(v.image.Shape[1:]), field.Shape(v.scores.Shape[1:]), t.Padded.Shape, t.Scores.Shape)
	}
	return v, err
}

// crop returns the part of a whole input that a tile needs.
func (v views) crop(t Tile) views {
	v.image, v.scores = v.image.Crop(t.Padded.Origin, t.Padded.Shape), v.scores.Crop(t.Scores.Origin, t.Scores.Shape)
	for _, a := range []**field.Array{&v.pins, &v.valid} {
		if *a != nil {
			*a = new((*a).Crop(t.Padded.Origin, t.Padded.Shape))
		}
	}
	return v
}
