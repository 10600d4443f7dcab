package learn

import (
	"math"
	"slices"

	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/metric"
)

// Scoring is a way to turn the counts of many examples into one score from 0 to 1.
type Scoring string

// The scorings. See package metric for the dataset and image means.
const (
	DatasetMIoU Scoring = "dataset-miou"
	ImageMIoU   Scoring = "image-miou"
	ObjectIoU   Scoring = "object-iou" // the mean over examples of the IoU of label 1
	DatasetDice Scoring = "dataset-dice"
	ImageDice   Scoring = "image-dice"
	ObjectDice  Scoring = "object-dice"
)

// Scorings returns all the scorings.
func Scorings() []Scoring {
	return []Scoring{DatasetMIoU, ImageMIoU, ObjectIoU, DatasetDice, ImageDice, ObjectDice}
}

// validate returns an error if the scoring is unknown.
func (s Scoring) validate() error { return check.Name("score", s, Scorings()) }

// of returns the score of some examples, or NaN if there is nothing to measure.
func (s Scoring) of(examples []metric.Counts) float64 { return s.value(s.sum(examples)) }

func (s Scoring) isDice() bool { return s == DatasetDice || s == ImageDice || s == ObjectDice }

func (s Scoring) ofClass(c metric.Class) float64 {
	if s.isDice() {
		return c.Dice()
	}
	return c.IoU()
}

// ofExample scores one example alone.
func (s Scoring) ofExample(counts metric.Counts) float64 {
	switch {
	case s == ObjectIoU || s == ObjectDice:
		return s.ofClass(counts.Class(1))
	case s.isDice():
		return metric.ImageDice([]metric.Counts{counts})
	}
	return metric.ImageMIoU([]metric.Counts{counts})
}

// total is the sums that a score is made of, so that leaving examples out is a
// subtraction. Dataset scores use the counts, and the others the rest.
type total struct {
	counts           metric.Counts
	scores, examples float64
}

func (s Scoring) sum(examples []metric.Counts) (t total) {
	if s == DatasetMIoU || s == DatasetDice {
		return total{counts: metric.Sum(examples)}
	}
	for _, counts := range examples {
		if score := s.ofExample(counts); !math.IsNaN(score) {
			t.scores, t.examples = t.scores+score, t.examples+1
		}
	}
	return t
}

// with returns the total and one more example.
func (s Scoring) with(t total, example metric.Counts) total {
	part := s.sum([]metric.Counts{example})
	return total{metric.Sum([]metric.Counts{t.counts, part.counts}), t.scores + part.scores, t.examples + part.examples}
}

// without returns the total less some of the examples in it.
func (s Scoring) without(t total, examples ...metric.Counts) total {
	part := s.sum(examples)
	t = total{slices.Clone(t.counts), t.scores - part.scores, t.examples - part.examples}
	for k, class := range part.counts {
		t.counts[k].Correct -= class.Correct
		t.counts[k].Predicted -= class.Predicted
		t.counts[k].True -= class.True
	}
	return t
}

func (s Scoring) value(t total) float64 {
	switch s {
	case DatasetMIoU:
		return metric.DatasetMIoU([]metric.Counts{t.counts})
	case DatasetDice:
		return metric.DatasetDice([]metric.Counts{t.counts})
	default:
		return t.scores / t.examples
	}
}
