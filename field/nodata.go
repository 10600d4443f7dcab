package field

import (
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/internal/engine/pool"
)

// missingScore returns nodata if that lies beyond the probabilities that scores could
// hold, and else NaN. So an image's 0 or 255 says nothing about its scores.
func (o Options) missingScore(scores Array) float32 {
	white := o.ScoreScale
	if white == 0 {
		white = map[DType]float64{Uint8: math.MaxUint8}[scores.DType]
	}
	if o.NoData == nil || o.Kind == Labels || *o.NoData >= 0 && *o.NoData <= max(1, white) || math.IsInf(*o.NoData, 0) {
		return float32(math.NaN())
	}
	return float32(*o.NoData)
}

// withoutMissing takes from valid, which may be nil, the window's pixels whose scores are missing.
func (v Part) withoutMissing(ctx context.Context, valid []bool) ([]bool, error) {
	scores, err := v.Arrays.Scores.channel(0).decoded(ctx, v.Options.Cores)
	defer pool.Put(scores)
	if err != nil || !slices.Contains(scores, *v.Meaning.Missing) {
		return valid, err
	}
	w, under := v.Window, v.Layout.Under(v.Window)
	if valid == nil {
		valid = slices.Repeat([]bool{true}, w.Shape.Pixels())
	}
	for i := range valid {
		at, size, rest := 0, 1, i
		for axis, extent := range slices.Backward(w.Shape) {
			at += (v.Layout.nearest(axis, w.Origin[axis]+rest%extent) - under.Origin[axis]) * size
			size, rest = size*under.Shape[axis], rest/extent
		}
		valid[i] = valid[i] && scores[at] != *v.Meaning.Missing
	}
	return valid, nil
}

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
