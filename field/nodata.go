package field

import (
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/internal/engine/pool"
)

// findValid returns the pixels that have data, or nil if all do. A pixel has
// none if the mask is 0, if all its bands equal o.NoData, or if that is NaN and
// any band is.
func findValid(ctx context.Context, image *Field, mask *Array, o Options) ([]bool, error) {
	if mask == nil && o.NoData == nil {
		return nil, nil
	}
	valid := make([]bool, image.Shape.Pixels())
	anyMissing := o.NoData == nil || math.IsNaN(*o.NoData)
	for i := range valid {
		valid[i] = anyMissing
	}
	for band := 0; band < image.Channels && o.NoData != nil; band++ {
		missing := float32(*o.NoData)
		for i, v := range image.Plane(band) {
			if anyMissing {
				valid[i] = valid[i] && !isNaN(v)
			} else {
				valid[i] = valid[i] || v != missing
			}
		}
	}
	if mask != nil {
		marks, err := mask.decoded(ctx, o.Cores)
		defer pool.Put(marks)
		if err != nil {
			return nil, err
		}
		for i, mark := range marks {
			valid[i] = valid[i] && mark != 0
		}
	}
	if !slices.Contains(valid, false) {
		return nil, nil
	}
	return valid, nil
}

// ValidUnder returns, for each pixel of a coarser grid, whether the image has
// data near it, or nil if it has everywhere. The arguments are as for [NewImage].
func ValidUnder(ctx context.Context, image Array, mask *Array, coarse Shape, s Scaling, o Options) ([]bool, error) {
	if mask == nil && o.NoData == nil {
		return nil, nil
	}
	step := make([]int, len(coarse))
	for axis, extent := range coarse {
		step[axis] = (image.Shape[1+axis] + extent - 1) / extent
	}
	sample, err := image.sampleEvery(ctx, step, o.Cores)
	if err != nil {
		return nil, err
	}
	if sample.Channels = len(s.Low); mask != nil {
		mask = new(mask.Every(step))
	}
	sampled, err := findValid(ctx, sample, mask, o)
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
