package iou

import (
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Objective is the mean over labels of expected intersection over expected union, or its
// analogue for Dice. decide.Objective describes the fields that it shares.
type Objective struct {
	Metric                  Metric
	ObjectOnly, PresentOnly bool
	Presence, Floor         float64
	// Areas holds the size of each node. Nil gives each the size 1.
	Areas []float32
	// Prudent has [Objective.Greedy] also leave out a label that is likelier to
	// lower the image's mean score, by being absent, than to raise it.
	Prudent bool
}

func (o Objective) area(node int) float64 {
	if o.Areas == nil {
		return 1
	}
	return float64(o.Areas[node])
}

func (o Objective) counts(label int) bool { return !o.ObjectOnly || label == 1 }

// admits reports whether a label with this peak probability may be chosen.
func (o Objective) admits(label int, peak float32) bool {
	return !o.counts(label) || float64(peak) > o.Presence
}

// mean scores one overlap per label. A label with an empty union adds 0.
func (o Objective) mean(overlaps []overlap) float64 {
	var sum, counted float64
	for k, each := range overlaps {
		if o.counts(k) && (!o.PresentOnly || each.chosen > 0 || each.expected > 0) {
			sum += o.Metric.score(each)
			counted++
		}
	}
	if o.PresentOnly && counted == 0 {
		return 1 // an empty mask is right about an absent object
	}
	return sum / max(counted, 1)
}

// overlaps measures the labelling y against the marginals p.
func (o Objective) overlaps(p *field.Field, y []field.Label) []overlap {
	overlaps := make([]overlap, p.Channels)
	for k := range overlaps {
		overlaps[k].expected = o.mass(p.Plane(k))
	}
	if o.Areas != nil {
		for i, k := range y {
			overlaps[k].take(o.area(i), float64(p.Data[int(k)*len(y)+i]))
		}
		return overlaps
	}
	for start := 0; start < len(y); {
		k, length := y[start], vec.RunLength(y[start:])
		overlaps[k].shared += o.mass(p.Plane(int(k))[start : start+length])
		overlaps[k].chosen += float64(length)
		start += length
	}
	return overlaps
}

func (o Objective) mass(plane []float32) (sum float64) {
	if o.Areas == nil && len(plane) >= field.BlockSize/4 {
		for part := range slices.Chunk(plane, field.BlockSize) {
			sum += float64(vec.Sum(part))
		}
		return sum
	}
	for i, p := range plane {
		sum += o.area(i) * float64(p)
	}
	return sum
}

// Expected returns the objective of the labelling y under the marginals p,
// which must have as many nodes and cover its labels.
func (o Objective) Expected(p *field.Field, y []field.Label) float64 {
	overlaps := o.overlaps(p, y)
	for k := range overlaps {
		if o.PresentOnly && overlaps[k].chosen == 0 && !o.admits(k, vec.Max(p.Plane(k))) {
			overlaps[k].expected = 0
		}
	}
	return o.mean(overlaps)
}

// Agreement returns the score that y would have if c were the truth. Both must
// have the same length, and values below labels.
func (o Objective) Agreement(y, c []field.Label, labels int) float64 {
	overlaps := make([]overlap, labels)
	for i, end := 0, 0; i < len(y); {
		length, area := 1, o.area(i)
		if o.Areas == nil {
			if i == end {
				end += vec.RunLength(y[i:])
			}
			length = vec.RunLength(c[i:end])
			area = float64(length)
		}
		overlaps[y[i]].chosen += area
		overlaps[c[i]].expected += area
		if y[i] == c[i] {
			overlaps[y[i]].shared += area
		}
		i += length
	}
	return o.mean(overlaps)
}

// Scorer returns [Objective.Expected] for many labellings under the same marginals,
// in which every label that has any probability counts.
func (o Objective) Scorer(p *field.Field) func(o Objective, y []field.Label) float64 {
	expected := make([]overlap, p.Channels)
	for k := range expected {
		expected[k].expected = o.mass(p.Plane(k))
	}
	return func(o Objective, y []field.Label) float64 {
		overlaps := slices.Clone(expected)
		// Summing each run of one label apart keeps the sums in registers.
		for i := 0; i < len(y); {
			k, shared, chosen := y[i], 0.0, 0.0
			for plane := p.Plane(int(k)); i < len(y) && y[i] == k; i++ {
				area := 1.0
				if o.Areas != nil {
					area = float64(o.Areas[i])
				}
				shared, chosen = shared+area*float64(plane[i]), chosen+area
			}
			overlaps[k].shared += shared
			overlaps[k].chosen += chosen
		}
		return o.mean(overlaps)
	}
}
