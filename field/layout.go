package field

import (
	"cmp"
	"context"
	"slices"
)

// Layout says which axes of an image and of its scores are which.
type Layout struct {
	// Grid is the image's extent, (H, W) or (D, H, W).
	Grid Shape `json:"grid"`
	// Coarse is the scores' extent, which is most often below Grid, but may be any.
	Coarse Shape `json:"coarse"`
	// Bands counts the image's bands, and Channels the scores' channels.
	Bands    int `json:"bands"`
	Channels int `json:"channels"`
	// ImageAxes and ScoreAxes list an array's channel axis, or -1 if it has
	// none, and then its axes along the grid.
	ImageAxes []int `json:"image_axes"`
	ScoreAxes []int `json:"score_axes"`
	// Unflattened, for scores that list their pixels along one axis, is the shape
	// that they are viewed with. ScoreAxes, and crops of the scores, follow it.
	Unflattened Shape `json:"unflattened,omitempty"`
	// Placement is nil for scores that are stretched over the image.
	Placement *Placement `json:"placement,omitempty"`
}

// Views returns an image and its scores, or crops or samples of them, with the
// axes (channels, grid…).
func (l Layout) Views(image, scores Array) (imageView, scoresView Array, err error) {
	if scores, err = unflatten(scores, l.Unflattened); err != nil {
		return image, scores, err
	}
	if imageView, err = arrange(image, l.ImageAxes, l.Bands, "image"); err == nil {
		scoresView, err = arrange(scores, l.ScoreAxes, l.Channels, "scores")
	}
	return imageView, scoresView, err
}

func arrange(a Array, axes []int, channels int, name string) (Array, error) {
	if err := a.Check(); err != nil {
		return a, badInput("%s: %w", name, err)
	}
	if len(axes) < 3 || slices.Min(axes) < newAxis || slices.Max(axes) >= len(a.Shape) || a.view(axes).Shape[0] != channels {
		return a, badInput("a part of the %s has shape %v; expected the axes of the whole, and its %d channels", name, Shape(a.Shape), channels)
	}
	return a.view(axes), nil
}

// Match finds the one way in which scores of a shape fit an image of a shape.
// It looks at no values; [Fit] does.
func Match(image, scores []int, o Options) (Layout, error) {
	return match(image, scores, o, noValues)
}

// Fit is [Match] for scores that are at hand. Where the shapes leave open whether
// the labels come first or last, it asks the values.
func Fit(ctx context.Context, image []int, scores Array, o Options) (Layout, error) {
	labelEnd := func() (string, error) {
		if end := o.Dataset.labelEnd(scores.Shape); end != axisAuto {
			return end, nil
		}
		return roughEnd(ctx, scores, o.Cores)
	}
	l, err := match(image, scores.Shape, o, labelEnd)
	if err != nil && o.Kind == Labels { // they have one channel, unless they are one-hot
		o.Kind = Probs
		if hot, unfit := match(image, scores.Shape, o, labelEnd); unfit == nil && hot.Channels > 1 && hot.isOneHot(ctx, scores) {
			return hot, nil
		}
	}
	if err != nil || !l.mayBeBatch(o.filled()) {
		return l, err
	}
	if unrelated, err := unrelatedSlices(ctx, scores.view(l.ScoreAxes), o.Cores); err != nil || unrelated {
		return Layout{}, cmp.Or(err, refuseBatch(image, scores.Shape))
	}
	return l, nil
}

func match(image, scores []int, o Options, labelEnd func() (string, error)) (Layout, error) {
	o = o.filled()
	if err := cmp.Or(checkShape(image), checkShape(scores), o.validatePlacement()); err != nil {
		return Layout{}, err
	}
	flat := unflattened(image, scores, o)
	if flat != nil {
		scores, labelEnd = flat, noValues
	}
	layout, err := findAxes(image, scores, o, labelEnd)
	if isBatch(image, scores, layout, o) {
		return Layout{}, refuseBatch(image, scores)
	}
	if layout.Unflattened = flat; err != nil {
		return Layout{}, err
	}
	return layout.placed(o)
}

func noValues() (string, error) { return axisAuto, nil }

// onGrid returns a per-pixel map, such as pins, with the axes (1, grid…). Its
// name is for the error if it has another shape.
func onGrid(a *Array, grid Shape, name string) (*Array, error) {
	if a == nil {
		return nil, nil
	}
	if err := a.Check(); err != nil {
		return nil, badInput("%s: %w", name, err)
	}
	for _, r := range readings(a.Shape, len(grid), axisAuto) {
		if r.channels == 1 && r.grid.Equal(grid) {
			return new(a.view(r.axes)), nil
		}
	}
	return nil, badInput("%s has shape %v; expected the image's grid, %v", name, Shape(a.Shape), grid)
}
