package decide

import (
	"fmt"
	"strings"

	"github.com/crfine/crfine/internal/iou"
)

// Metric is the measure of overlap that a decision aims at.
type Metric int

// The metrics, for a chosen set A and a true set B.
const (
	IoU  Metric = iota // |A∩B| / |A∪B|
	Dice               // 2|A∩B| / (|A| + |B|)
)

// ParseMetric returns the metric named "iou" or "dice", in any case.
func ParseMetric(name string) (Metric, error) {
	for _, m := range []Metric{IoU, Dice} {
		if strings.EqualFold(name, m.String()) {
			return m, nil
		}
	}
	return 0, fmt.Errorf("unknown metric %q: expected iou or dice", name)
}

func (m Metric) String() string {
	if m == Dice {
		return "dice"
	}
	return "iou"
}

// Objective is the mean over labels of expected intersection over expected
// union (EIoEU), or its analogue for Dice, with the guards on a search for its
// maximum. The zero value is unguarded IoU; see [Guarded].
type Objective struct {
	Metric Metric
	// ObjectOnly scores label 1 alone, as is usual for an object on a background.
	ObjectOnly bool
	// PresentOnly averages over the labels that are chosen or admitted, as the
	// score of one image does. Otherwise an absent label adds 0 to the mean.
	PresentOnly bool
	// Presence is the probability that a label must exceed somewhere to be
	// admitted. Without it the maximum has a patch of every label.
	Presence float64
	// Floor is the least probability at which a node may be moved to a label.
	Floor float64
}

// Guarded returns the objective for probability maps: it admits the labels
// whose peak is above ½, and moves no pixel to a label below 0.05.
func Guarded(m Metric) Objective { return Objective{Metric: m, Presence: 0.5, Floor: 0.05} }

func (o Objective) over(areas []float32) iou.Objective {
	return iou.Objective{Metric: iou.Metric(o.Metric), Areas: areas, ObjectOnly: o.ObjectOnly, PresentOnly: o.PresentOnly, Presence: o.Presence, Floor: o.Floor}
}
