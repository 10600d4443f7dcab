package metric

import (
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
)

// BoundaryWidth returns the customary width of the band that boundary IoU looks
// at: 2% of the grid's diagonal, and at least one pixel.
func BoundaryWidth(shape field.Shape) int {
	diagonal := 0.0
	for _, extent := range shape {
		diagonal = math.Hypot(diagonal, float64(extent))
	}
	return max(1, int(math.Round(0.02*diagonal)))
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
	prediction, truth = slices.Clone(prediction), slices.Clone(truth)
	for i, actual := range truth {
		if actual == ignore || actual == Void {
			prediction[i], truth[i] = Void, Void
		}
	}
	keepBands(prediction, shape, width)
	keepBands(truth, shape, width)

	var counts Counts
	for i, predicted := range prediction {
		if truth[i] != Void {
			counts.Add(predicted, truth[i], 1)
		} else if predicted != Void {
			counts.class(predicted).Predicted++
		}
	}
	return counts, nil
}

// keepBands voids the interior of every region, which is what is left of it
// after erosion along each axis in turn.
func keepBands(labels []field.Label, shape field.Shape, width int) {
	if len(labels) == 0 {
		return
	}
	interior := slices.Clone(labels)
	stride := len(labels)
	for _, extent := range shape {
		stride /= extent
		if extent == 1 {
			continue // a single slice is not all edge
		}
		for slab := range slices.Chunk(interior, extent*stride) {
			for line := range stride {
				erode(slab[line:], extent, stride, width)
			}
		}
	}
	for i, label := range interior {
		if label != Void {
			labels[i] = Void
		}
	}
}

// erode voids width pixels at both ends of each run of equal labels on a line.
func erode(line []field.Label, length, stride, width int) {
	for start, end := 0, 0; start < length; start = end {
		for end < length && line[end*stride] == line[start*stride] {
			end++
		}
		for step := range min(width, end-start) {
			line[(start+step)*stride], line[(end-1-step)*stride] = Void, Void
		}
	}
}
