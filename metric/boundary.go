package metric

import (
	"fmt"
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/pool"
)

// BoundaryWidth returns the customary width of the band that boundary IoU looks
// at: 2% of the grid's diagonal, and at least one pixel.
func BoundaryWidth(shape field.Shape) int {
	squares := 0
	for _, extent := range shape {
		squares += extent * extent
	}
	// The reference rounds as Python does, and 500 × 375 falls on a half.
	return max(1, int(math.RoundToEven(0.02*math.Sqrt(float64(squares)))))
}

// CountBoundary is [Count] with each region cut down to the band within width
// pixels (in the maximum norm) of its outline or of the grid's edge. The IoU of
// these counts is the boundary IoU of Cheng et al. (2021).
//
// Ignored pixels bound the regions of both labellings, so a prediction that is
// right on all other pixels scores 1.
func CountBoundary(prediction, truth []field.Label, shape field.Shape, ignore field.Label, width int) (Counts, error) {
	if n := shape.Pixels(); len(prediction) != n || len(truth) != n {
		return nil, fmt.Errorf("the prediction has %d pixels and the truth %d; shape %v needs %d", len(prediction), len(truth), shape, n)
	}
	if width < 1 {
		return nil, fmt.Errorf("the boundary width is %d; it must be at least 1", width)
	}
	predictedCore, trueCore := interior(prediction, truth, shape, ignore, width), interior(truth, truth, shape, ignore, width)
	defer pool.Put(predictedCore)
	defer pool.Put(trueCore)

	var counts Counts
	for i, end := range runs(prediction, truth, predictedCore, trueCore) {
		predicted := prediction[i]
		if predictedCore[i] != Void {
			predicted = Void
		}
		switch {
		case truth[i] == ignore || truth[i] == Void:
		case trueCore[i] == Void:
			counts.Add(predicted, truth[i], float64(end-i))
		case predicted != Void:
			counts.class(predicted).Predicted += float64(end - i)
		}
	}
	return counts, nil
}

// interior returns the labels with all but the interior of each region voided,
// by erosion along each axis in turn.
func interior(labels, truth []field.Label, shape field.Shape, ignore field.Label, width int) []field.Label {
	kept, spare := pool.Get[field.Label](len(labels)), pool.Get[field.Label](len(labels))
	copy(kept, labels)
	for start, end := range runs(truth) {
		for i := start; i < end && (truth[start] == ignore || truth[start] == Void); i++ {
			kept[i] = Void
		}
	}
	stride := len(labels)
	for _, extent := range shape {
		if extent <= 1 || stride == 0 {
			continue // a single slice is not all edge
		}
		stride /= extent
		copy(spare, kept)
		starts := make([]int, stride)
		for slab := 0; slab < len(labels); slab += extent * stride {
			erode(kept[slab:][:extent*stride], spare[slab:][:extent*stride], starts, width)
		}
	}
	pool.Put(spare)
	return kept
}

// erode voids in dst width pixels at both ends of each run of equal labels down
// the columns of src. Starts has room for where each column's present run began.
func erode(dst, src []field.Label, starts []int, width int) {
	stride := len(starts)
	for column := range starts {
		starts[column] = column
	}
	for i := stride; i < len(src)+stride; i++ {
		if i < len(src) {
			i += mismatch(src[i-stride:], src[i:])
		}
		first, last := starts[i%stride], i-stride
		starts[i%stride] = i
		for step := 0; step < width && first <= last && src[i-stride] != Void; step++ {
			dst[first], dst[last] = Void, Void
			first, last = first+stride, last-stride
		}
	}
}
