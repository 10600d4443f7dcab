// Package occurring keeps counts of only the classes that occur, so that memory
// follows their number and not the highest id.
package occurring

import (
	"fmt"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/metric"
)

// Counts is the classes of an image, and the label of each.
type Counts struct {
	Classes metric.Counts
	Labels  []int
}

// In leaves out the classes that have no pixel.
func In(all metric.Counts) (c Counts) {
	for label, class := range all {
		if class != (metric.Class{}) {
			c.Classes, c.Labels = append(c.Classes, class), append(c.Labels, label)
		}
	}
	return c
}

// Places numbers the labels of a dataset as they are met.
type Places map[int]int

// Spread returns counts that are indexed by place, so that those of several images can be summed.
func (p Places) Spread(c Counts) metric.Counts {
	for _, label := range c.Labels {
		if _, met := p[label]; !met {
			p[label] = len(p)
		}
	}
	spread := make(metric.Counts, len(p))
	for i, label := range c.Labels {
		spread[p[label]] = c.Classes[i]
	}
	return spread
}

// CountChannels compares masks that may overlap: one of so many pixels for each channel, one
// after another, with 1 for the object. Channel k is class k+1, and there is no class 0.
// count is given each pair of masks, and may be [metric.Count] with its last argument bound.
func CountChannels(prediction, truth []field.Label, pixels int, count func(prediction, truth []field.Label) (metric.Counts, error)) (metric.Counts, error) {
	if len(prediction) != len(truth) || pixels < 1 || len(truth)%pixels != 0 {
		return nil, fmt.Errorf("the prediction has %d masks and the truth %d; expected one for each channel in both", len(prediction)/max(pixels, 1), len(truth)/max(pixels, 1))
	}
	all := metric.Counts{{}}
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
