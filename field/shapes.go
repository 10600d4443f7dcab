package field

import (
	"fmt"
	"slices"
)

// unflattened returns the shape of scores that list an image's pixels along one
// axis, such as (H·W, K), with the grid in that axis's place. For others it is nil.
func unflattened(image, scores Shape, o Options) Shape {
	long := slices.DeleteFunc(slices.Clone(scores), func(extent int) bool { return extent == 1 })
	if len(long) > 2 {
		return nil
	}
	for _, dims := range o.dims() {
		found := readings(image, dims, o.BandAxis)
		for _, im := range found {
			axis := slices.Index(scores, im.grid.Pixels())
			if o.LabelAxis == axisFirst && scores[len(scores)-1] == im.grid.Pixels() {
				axis = len(scores) - 1
			}
			if axis >= 0 && im.channels <= MaxBands && slices.Max(im.grid) < im.grid.Pixels() && slices.Max(image) < im.grid.Pixels() {
				return slices.Concat(scores[:axis], im.grid, scores[axis+1:])
			}
		}
	}
	return nil
}

// unflatten gives flat scores the shape that [unflattened] found for them.
func unflatten(a Array, shape Shape) (Array, error) {
	if len(a.Shape) >= len(shape) {
		return a, nil
	}
	if err := a.Check(); err != nil {
		return a, badInput("scores: %w", err)
	}
	added, axis := len(shape)-len(a.Shape), 0
	for axis < len(a.Shape)-1 && slices.Equal(a.Shape[:axis+1], shape[:axis+1]) && Shape(a.Shape[axis+1:]).Pixels() != shape[axis+1+added:].Pixels() {
		axis++
	}
	grid := shape[axis : axis+1+added]
	if a.remote != nil || grid.Pixels() != a.Shape[axis] || !slices.Equal(a.Shape[axis+1:], shape[axis+1+added:]) {
		return a, badInput("scores of shape %v are flat, and cannot be read in parts; reshape them to %v", Shape(a.Shape), shape)
	}
	strides := a.strides()
	steps := Array{DType: Uint8, Shape: grid}.strides()
	for i := range steps {
		steps[i] *= strides[axis]
	}
	a.Shape, a.Strides = slices.Clone(shape), slices.Concat(strides[:axis], steps, strides[axis+1:])
	return a, nil
}

// oneSlice reads (K, 1, H, W), which is how nnU-Net saves the scores of a picture.
// An image that is itself a volume of one slice stays one.
func oneSlice(image, scores Shape, o Options) []reading {
	isSlab := !o.Flat && slices.ContainsFunc(readings(image, 3, o.BandAxis), func(im reading) bool { return im.grid[0] == 1 })
	if len(scores) != 4 || scores[0] == 1 || scores[1] != 1 || isSlab || o.LabelAxis != axisAuto && o.LabelAxis != axisFirst {
		return nil
	}
	return []reading{{axisFirst, []int{0, 2, 3}, scores[0], slices.Clone(scores[2:])}}
}

// isBatch reports whether two shapes pair pictures with scores along their first axis,
// and the layout that was found for them, if any, took that axis for something else.
func isBatch(image, scores Shape, found Layout, o Options) bool {
	if o.Volume || o.BandAxis != axisAuto || o.LabelAxis != axisAuto || len(image) < 3 || len(scores) < 3 || image[0] == 1 || image[0] != scores[0] {
		return false
	}
	if len(found.Grid) == 2 || len(image) == 3 && (len(scores) == 3 || found.Grid != nil && found.Coarse[0] == found.Grid[0]) {
		return false
	}
	if found.Grid != nil && found.ScoreAxes[0] != 0 && found.ImageAxes[0] != 0 {
		return false
	}
	o.Flat = true
	items, _ := candidates(image[1:], scores[1:], o)
	return slices.ContainsFunc(items, func(c candidate) bool { return c.Bands <= 4 && c.Bands != 2 })
}

// mayBeBatch reports whether the slices of a volume may as well be colour photos with their scores.
func (l Layout) mayBeBatch(o Options) bool {
	return len(l.Grid) == 3 && l.Bands == 3 && l.ImageAxes[1] == 0 && l.ScoreAxes[1] == 0 && l.Coarse[0] == l.Grid[0] && l.Unflattened == nil &&
		!o.Volume && o.BandAxis == axisAuto && o.LabelAxis == axisAuto
}

func refuseBatch(image, scores Shape) error {
	return badInput("an image of shape %v with scores of shape %v looks like a batch of %d; give it to refine_batch or refine each in turn, or if it is one volume, set label_axis (--label-axis)", image, scores, image[0])
}

// refuseShapes says what was likely meant by scores that fit their image in no way.
func refuseShapes(image, scores Shape, o Options) error {
	advice := fmt.Sprintf("expected one image's scores, with the labels first or last, and an image of at most %d bands", MaxBands)
	anywhere := o
	anywhere.ScoreBox = []float64{0}
	loose, _ := candidates(image, scores, anywhere)
	slices.SortStableFunc(loose, better)
	long := slices.DeleteFunc(slices.Clone(scores), func(extent int) bool { return extent == 1 })
	switch items, _ := candidates(image, scores[min(1, len(scores)):], o); {
	case len(scores) > 3 && len(items) > 0 && (len(loose) == 0 || len(items[0].Grid) == 2 && items[0].usual() > 0):
		advice = fmt.Sprintf("expected one image's scores, so if these are a batch of %d, give them with their images to refine_batch", scores[0])
	case len(long) <= 2 && len(scores) > 0 && o.LabelAxis == axisAuto && len(image) > 1:
		advice = "if they list patches along one axis, drop any class token and reshape them to (rows, columns, labels)"
	case len(loose) > 0 && len(loose[0].Grid) == 3 && min(slices.Min(loose[0].Grid), slices.Min(loose[0].Coarse)) > 4 && (o.Volume || loose[0].Channels <= slices.Min(loose[0].Coarse)):
		advice = cropAdvice
	case len(loose) > 0 && len(loose[0].Grid) == 2 && loose[0].Channels <= slices.Min(loose[0].Coarse):
		advice = "if they cover more or less than the image, set placement or score_box (--score-box) to say where they lie"
	}
	return badInput("scores of shape %v do not fit an image of shape %v%s; %s", scores, image, o.constraint(), advice)
}

const cropAdvice = "if they are a crop, as nnU-Net v1's softmax is, give the uncropped mask instead or set score_box (--score-box) to the crop's starts and ends, and if they were resized, set placement to stretch"
