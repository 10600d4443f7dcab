package field

import (
	"context"
	"slices"
)

// Arrays is an image and its scores, as the user has them.
type Arrays struct {
	Image, Scores Array
	// Pins and Valid lie on the image's grid. Either may be nil.
	Pins, Valid *Array
}

// Reading is how an input is understood. One Reading serves all parts of it, so that they agree.
type Reading struct {
	Layout  Layout  `json:"layout"`
	Meaning Meaning `json:"meaning"`
	Scaling Scaling `json:"scaling"`
}

// Part is an input, a window of one or a regular sample of one, with its Reading.
// Its arrays have the axes (channels, grid…), and are read when they are asked for.
type Part struct {
	Reading
	// Window is the part of the grid that the arrays cover.
	Window  Window
	Arrays  Arrays
	Options Options
	// Relabel, if set, may number hard labels and pins anew as they are read, and returns how many
	// labels that leaves. nearest gives the score that a pixel lies on, along an axis.
	Relabel func(labels, pins []float32, nearest func(axis, pixel int) int) (int, error)
}

// Read applies the rules for values to arrays whose layout is known. They may be a sample.
func Read(ctx context.Context, a Arrays, layout Layout, o Options) (Part, error) {
	v, err := Reading{Layout: layout}.Whole(a, o)
	if err != nil {
		return v, err
	}
	if v.Meaning, err = interpret(ctx, v.Arrays.Scores, v.Arrays.Pins, o); err != nil {
		return v, err
	}
	if err := v.checkPlacement(ctx); err != nil {
		return v, err
	}
	v.Scaling, err = findScaling(ctx, v.Arrays.Image, v.Arrays.Valid, o)
	return v, err
}

// Whole takes arrays for the whole input that r was made from.
func (r Reading) Whole(a Arrays, o Options) (v Part, err error) {
	if a.Image, a.Scores, err = r.Layout.Views(a.Image, a.Scores); err != nil {
		return v, err
	}
	if l := r.Layout; l.Coarse.Equal(a.Scores.Shape[1:]) { // what no pixel is interpolated from has no say
		under := l.Under(l.Grid.All())
		a.Scores = a.Scores.Crop(under.Origin, under.Shape)
	}
	if a.Pins, err = onGrid(a.Pins, a.Image.Shape[1:], "pins"); err != nil {
		return v, err
	}
	a.Valid, err = onGrid(a.Valid, a.Image.Shape[1:], "the mask of valid pixels")
	return Part{r, r.Layout.Grid.All(), a, o, nil}, err
}

// Image reads the window's image.
func (v Part) Image(ctx context.Context) (*Image, error) {
	im, err := newImage(ctx, v.Arrays.Image, v.Arrays.Valid, v.Window.Origin, v.Scaling, v.Options)
	if err == nil && v.Meaning.Missing != nil {
		im.Valid, err = v.withoutMissing(ctx, im.Valid)
	}
	return im, err
}

// Scores reads the window's unary energies. valid is that of its Image.
func (v Part) Scores(ctx context.Context, valid []bool) (*Scores, error) {
	return newScores(ctx, part{v.Layout, v.Window, v.Arrays.Scores, v.Arrays.Pins, valid, v.Relabel}, v.Meaning, v.Options)
}

// Valid returns, for each pixel of a grid that is laid over the window, whether
// the image has data near it. It is nil if the image has data everywhere.
func (v Part) Valid(ctx context.Context, coarse Shape) ([]bool, error) {
	image, mask := v.Arrays.Image, v.Arrays.Valid
	if mask == nil && v.Options.NoData == nil {
		return nil, nil
	}
	step := make([]int, len(coarse))
	for axis, extent := range coarse {
		step[axis] = (image.Shape[1+axis] + extent - 1) / extent
	}
	sample, err := image.sampleEvery(ctx, step, v.Options.Cores)
	if err != nil {
		return nil, err
	}
	if sample.Channels = len(v.Scaling.Low); mask != nil {
		mask = new(mask.Every(step))
	}
	sampled, err := findValid(ctx, sample, mask, v.Options)
	if sampled == nil {
		return nil, err
	}
	valid := make([]bool, coarse.Pixels())
	for i := range valid {
		at, size, rest := 0, 1, i
		for axis, extent := range slices.Backward(coarse) {
			at, size, rest = at+rest%extent*sample.Shape[axis]/extent*size, size*sample.Shape[axis], rest/extent
		}
		valid[i] = sampled[at]
	}
	return valid, nil
}

// Coarse reads every step-th score of a box of their own grid, without enlarging them.
// Faults are left for [Part.Scores] to find, which can say where they are.
func (v Part) Coarse(ctx context.Context, box Window, step []int) (*Scores, error) {
	scores := v.Arrays.Scores.Crop(box.Origin, box.Shape).Every(step)
	return newScores(ctx, alone(scores, make([]bool, Shape(scores.Shape[1:]).Pixels())), v.Meaning, v.Options)
}
