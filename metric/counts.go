// Package metric scores labellings against a ground truth.
//
// Scores are fractions in [0, 1]. A score with nothing to measure is NaN.
package metric

import (
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
)

// Void marks a pixel that has no true label. Such pixels are never counted.
const Void field.Label = math.MaxUint16

// Class counts the pixels of one class. They are floats so that they can hold
// areas and expectations too.
type Class struct {
	Correct   float64 // in both the prediction and the truth
	Predicted float64
	True      float64
}

// IoU returns the intersection over the union.
func (c Class) IoU() float64 { return c.Correct / (c.Predicted + c.True - c.Correct) }

// Dice returns the intersection over the mean size, which is the F1 score.
func (c Class) Dice() float64 { return 2 * c.Correct / (c.Predicted + c.True) }

func (c *Class) add(other Class, times float64) {
	c.Correct += times * other.Correct
	c.Predicted += times * other.Predicted
	c.True += times * other.True
}

// Counts holds the confusion counts of one image, or of several summed, indexed
// by label. It grows as labels are seen; nil is ready to use.
type Counts []Class

// Count compares a prediction with the truth. Pixels whose true label is ignore
// or [Void] are left out, and a prediction of Void is wrong for every class.
func Count(prediction, truth []field.Label, ignore field.Label) (Counts, error) {
	if len(prediction) != len(truth) {
		return nil, fmt.Errorf("the prediction has %d pixels and the truth %d", len(prediction), len(truth))
	}
	var counts Counts
	for start, end := range runs(prediction, truth) {
		if truth[start] != ignore {
			counts.Add(prediction[start], truth[start], float64(end-start))
		}
	}
	return counts, nil
}

// Add counts so many pixels with one predicted and one true label.
func (c *Counts) Add(predicted, actual field.Label, pixels float64) {
	if actual == Void {
		return
	}
	c.class(actual).True += pixels
	if predicted != Void {
		c.class(predicted).Predicted += pixels
	}
	if predicted == actual {
		c.class(actual).Correct += pixels
	}
}

func (c *Counts) class(k field.Label) *Class {
	if missing := int(k) + 1 - len(*c); missing > 0 {
		*c = append(*c, make(Counts, missing)...)
	}
	return &(*c)[k]
}

// Class returns the counts of label k, which are zero if it was never seen.
func (c Counts) Class(k int) Class {
	if k < 0 || k >= len(c) {
		return Class{}
	}
	return c[k]
}

// Sum returns the counts of several images together.
func Sum(images []Counts) Counts {
	var sum Counts
	for _, image := range images {
		sum.Merge(image)
	}
	return sum
}

// Merge adds the counts of another image.
func (c *Counts) Merge(image Counts) {
	for k, class := range slices.Backward(image) { // so that c grows only once
		c.class(field.Label(k)).add(class, 1)
	}
}

// Accuracy returns the share of pixels that have the right label.
func (c Counts) Accuracy() float64 {
	var correct, pixels float64
	for _, class := range c {
		correct += class.Correct
		pixels += class.True
	}
	return correct / pixels
}
