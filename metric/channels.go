package metric

import (
	"fmt"

	"github.com/crfine/crfine/field"
)

// CountChannels compares masks that may overlap: one of so many pixels for each channel, one
// after another, with 1 for the object. Channel k is class k+1, and there is no class 0.
// count is given each pair of masks, and may be [Count] with its last argument bound.
func CountChannels(prediction, truth []field.Label, pixels int, count func(prediction, truth []field.Label) (Counts, error)) (Counts, error) {
	if len(prediction) != len(truth) || pixels < 1 || len(truth)%pixels != 0 {
		return nil, fmt.Errorf("the prediction has %d masks and the truth %d; expected one for each channel in both", len(prediction)/max(pixels, 1), len(truth)/max(pixels, 1))
	}
	all := Counts{{}}
	for start := 0; start < len(truth); start += pixels {
		counts, err := count(prediction[start:][:pixels], truth[start:][:pixels])
		if err != nil {
			return nil, err
		}
		if len(counts) > 2 {
			return nil, fmt.Errorf("the mask of channel %d holds the id %d; expected 0 and 1, or 0 and 255", start/pixels, len(counts)-1)
		}
		all = append(all, counts.Class(1))
	}
	return all, nil
}
