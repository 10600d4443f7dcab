// Package occurring keeps counts of only the classes that occur, so that memory
// follows their number and not the highest id.
package occurring

import "github.com/crfine/crfine/metric"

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
