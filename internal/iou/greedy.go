package iou

import (
	"context"

	"github.com/crfine/crfine/field"
)

// Greedy writes to labels a labelling of a probability map at which no single
// pixel can raise the objective. It starts from the argmax, less the labels
// that are not admitted.
//
// With ObjectOnly the result is the global maximum whatever the floor, or
// empty if the object is not admitted.
func (o Objective) Greedy(ctx context.Context, probs field.Source, labels []field.Label, threads int) error {
	if labels == nil {
		labels = []field.Label{}
	}
	whole, parts, err := o.survey(ctx, probs, labels, threads)
	if err != nil {
		return err
	}
	defer release(parts)
	c := o.settle(whole, parts)
	if o.Prudent && c.dismiss(whole.peaks) {
		c.settle(parts)
	}
	if o.ObjectOnly && o.Floor > 0 && c.admitted[1] && c.Metric.change(c.overlaps[1], 1, o.Floor) > 0 {
		o.Floor = 0 // the best threshold lies below the floor
		return o.Greedy(ctx, probs, labels, threads)
	}
	for _, part := range parts {
		part.write(labels)
	}
	return nil
}

// settle climbs from the argmax of a surveyed map.
func (o Objective) settle(whole totals, parts []*choices) *climber {
	c := &climber{Objective: o, weights: []float64{1}, overlaps: whole.overlaps, admitted: make([]bool, len(whole.peaks))}
	for k, peak := range whole.peaks {
		c.admitted[k] = o.admits(k, peak)
	}
	c.settle(parts)
	return c
}

func (c *climber) settle(parts []*choices) {
	for _, part := range parts {
		c.evict(part)
	}
	c.climb(parts...)
}

// dismiss stops admitting the labels that are a bad bet, and reports whether
// there were any. A label that is there adds its score to the image's sum. One
// that is not adds a 0 to the mean, which costs the others' mean score. Its peak
// stands for its chance of being there, and the doubt counts as far as labels
// are in fact absent from this map: not at all for an object on a background.
func (c *climber) dismiss(peaks []float32) (some bool) {
	var sum, count float64
	for k, admitted := range c.admitted {
		if admitted {
			sum, count = sum+c.Metric.score(c.overlaps[k]), count+1
		}
	}
	absent := 1 - count/float64(len(peaks))
	for k, admitted := range c.admitted {
		score, chance := c.Metric.score(c.overlaps[k]), float64(peaks[k])
		if admitted && count > 1 && chance*score < absent*(1-chance)*(sum-score)/(count-1) {
			c.admitted[k], some = false, true
		}
	}
	return some
}

// evict moves each pixel of a label that is not admitted to its likeliest
// admitted one. A pixel with no such option keeps its label.
func (c *climber) evict(part *choices) {
	for i := range part.nodes {
		node := &part.nodes[i]
		if c.admitted[part.labels[node.first+int(node.held)]] {
			continue
		}
		best := -1
		for option := node.first; option < node.first+int(node.count); option++ {
			if c.admitted[part.labels[option]] && (best < 0 || part.probs[option] > part.probs[best]) {
				best = option
			}
		}
		if best >= 0 {
			c.move(part, node, best)
		}
	}
}
