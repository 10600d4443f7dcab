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

// View is an input, a window of one or a regular sample of one, with its Reading.
// Its arrays have the axes (channels, grid…), and are read when they are asked for.
type View struct {
	Reading
	// Window is the part of the grid that the arrays cover.
	Window Window

	arrays  Arrays
	options Options
}

// Read applies the rules for values to arrays whose layout is known. They may be a sample.
func Read(ctx context.Context, a Arrays, layout Layout, o Options) (View, error) {
	v, err := Reading{Layout: layout}.View(a, o)
	if err != nil {
		return v, err
	}
	if v.Meaning, err = interpret(ctx, v.arrays.Scores, v.arrays.Pins, o); err != nil {
		return v, err
	}
	if err := v.checkPlacement(ctx); err != nil {
		return v, err
	}
	v.Scaling, err = findScaling(ctx, v.arrays.Image, v.arrays.Valid, o)
	return v, err
}

// View takes arrays for the whole input that r was made from.
func (r Reading) View(a Arrays, o Options) (v View, err error) {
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
	return View{r, r.Layout.Grid.All(), a, o}, err
}

// Extents returns the grids of the image and of the scores that are at hand.
func (v View) Extents() (grid, coarse Shape) {
	return v.arrays.Image.Shape[1:], v.arrays.Scores.Shape[1:]
}

// At says which window of the input the arrays are, and checks that they fit it.
func (v View) At(w Window) (View, error) {
	grid, coarse := v.Extents()
	if under := v.Layout.Under(w); !w.Shape.Equal(grid) || !under.Shape.Equal(coarse) {
		return v, badInput("the image covers %v and the scores %v; expected %v and %v", grid, coarse, w.Shape, under.Shape)
	}
	v.Window = w
	return v, nil
}

// Crop narrows the view to a window of the grid, within its own.
func (v View) Crop(w Window) View {
	fine, coarse := w.In(v.Window), v.Layout.Under(w).In(v.Layout.Under(v.Window))
	a := &v.arrays
	a.Image, a.Scores = a.Image.Crop(fine.Origin, fine.Shape), a.Scores.Crop(coarse.Origin, coarse.Shape)
	for _, m := range []**Array{&a.Pins, &a.Valid} {
		if *m != nil {
			*m = new((*m).Crop(fine.Origin, fine.Shape))
		}
	}
	v.Window = w
	return v
}

// Image reads the window's image.
func (v View) Image(ctx context.Context) (*Image, error) {
	im, err := newImage(ctx, v.arrays.Image, v.arrays.Valid, v.Window.Origin, v.Scaling, v.options)
	if err == nil && v.Meaning.Missing != nil {
		im.Valid, err = v.withoutMissing(ctx, im.Valid)
	}
	return im, err
}

// Scores reads the window's unary energies. valid is that of its Image.
func (v View) Scores(ctx context.Context, valid []bool) (*Scores, error) {
	return newScores(ctx, part{v.Layout, v.Window, v.arrays.Scores, v.arrays.Pins, valid, nil}, v.Meaning, v.options)
}

// Coarse reads every step-th score of a box of their own grid, without enlarging them.
// Faults are left for [View.Scores] to find, which can say where they are.
func (v View) Coarse(ctx context.Context, box Window, step []int) (*Scores, error) {
	scores := v.arrays.Scores.Crop(box.Origin, box.Shape).Every(step)
	return newScores(ctx, alone(scores, make([]bool, Shape(scores.Shape[1:]).Pixels())), v.Meaning, v.options)
}

// Valid returns, for each pixel of a grid that is laid over the window, whether
// the image has data near it. It is nil if the image has data everywhere.
func (v View) Valid(ctx context.Context, coarse Shape) ([]bool, error) {
	image, mask := v.arrays.Image, v.arrays.Valid
	if mask == nil && v.options.NoData == nil {
		return nil, nil
	}
	step := make([]int, len(coarse))
	for axis, extent := range coarse {
		step[axis] = (image.Shape[1+axis] + extent - 1) / extent
	}
	sample, err := image.sampleEvery(ctx, step, v.options.Cores)
	if err != nil {
		return nil, err
	}
	if sample.Channels = len(v.Scaling.Low); mask != nil {
		mask = new(mask.Every(step))
	}
	sampled, err := findValid(ctx, sample, mask, v.options)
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
