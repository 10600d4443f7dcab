// Package iou finds the labelling with the best expected IoU or Dice under a map
// of probabilities, for a whole map or part by part.
package iou

// Metric is the measure of overlap that a decision aims at.
type Metric int

// The metrics, in the order of package decide's.
const (
	IoU Metric = iota
	Dice
)

// overlap holds the areas that one label's score is made of.
type overlap struct {
	shared   float64 // chosen and expected to be true
	chosen   float64
	expected float64 // expected to be true
}

// take adds an area that has the label with probability p to the chosen set.
// A negative area gives it back.
func (o *overlap) take(area, p float64) {
	o.shared += area * p
	o.chosen += area
}

// fraction returns the two terms of a score. Both are linear in the overlap.
func (m Metric) fraction(o overlap) (numerator, denominator float64) {
	if m == Dice {
		return 2 * o.shared, o.chosen + o.expected
	}
	return o.shared, o.chosen + o.expected - o.shared
}

func (m Metric) score(o overlap) float64 {
	numerator, denominator := m.fraction(o)
	if denominator <= 0 {
		return 0
	}
	return numerator / denominator
}

// change returns how the score would move with o.take(area, p). It is not the
// difference of two scores, which rounding would swamp in a large image.
func (m Metric) change(o overlap, area, p float64) float64 {
	numerator, denominator := m.fraction(o)
	up, down := m.fraction(overlap{shared: area * p, chosen: area})
	product := denominator * (denominator + down)
	if product <= 0 {
		return 0 // only a label without any probability has an empty union
	}
	return (up*denominator - down*numerator) / product
}
