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
