package metric

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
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
	// A band is a region less its core, and the rest is inclusion and exclusion. Only
	// long spans can hold a core, so noise takes no memory.
	var counts Counts
	room, _ := workspaces.Get().(*workspace)
	defer workspaces.Put(room)
	predicted, actual := room[0][:0], room[1][:0]
	for start, end := range runs(prediction, truth) {
		if truth[start] != ignore && truth[start] != Void {
			counts.Add(prediction[start], truth[start], float64(end-start))
			predicted = predicted.withLong(span{start, end, prediction[start]}, width)
			actual = actual.withLong(span{start, end, truth[start]}, width)
		}
	}
	room[0], room[1] = predicted, actual
	predictedCore, actualCore := interior(&room[0], &room[2], shape, width), interior(&room[1], &room[3], shape, width)
	for _, s := range predictedCore {
		counts.class(s.label).add(Class{Predicted: float64(s.end - s.start), Correct: s.matches(truth)}, -1)
	}
	for _, s := range actualCore {
		counts.class(s.label).add(Class{True: float64(s.end - s.start), Correct: s.matches(prediction)}, -1)
	}
	for _, s := range predictedCore.meet(actualCore, 0, room[0]) {
		counts.class(s.label).Correct += float64(s.end - s.start)
	}
	return counts, nil
}

// workspace holds two lists for each labelling. It is recycled, as growing them costs more than using them.
type workspace [4]regions

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// span is a stretch of pixels in row-major order that have one label.
type span struct {
	start, end int
	label      field.Label
}

// matches counts the span's pixels at which a labelling has its label.
func (s span) matches(labels []field.Label) (pixels float64) {
	for rest := labels[s.start:s.end]; len(rest) > 0; {
		run := vec.RunLength(rest)
		if rest[0] == s.label {
			pixels += float64(run)
		}
		rest = rest[run:]
	}
	return pixels
}

// regions is a labelling as sorted spans, without its void pixels.
type regions []span

// with appends a span.
func (r regions) with(s span) regions {
	switch last := len(r) - 1; {
	case s.label == Void || s.start >= s.end:
	case last >= 0 && r[last].end == s.start && r[last].label == s.label:
		r[last].end = s.end
	default:
		return append(r, s)
	}
	return r
}

// withLong is with, but drops the last span if it ends with no more than twice width pixels.
func (r regions) withLong(s span, width int) regions {
	if last := len(r) - 1; last >= 0 && (r[last].end-r[last].start-1)/2 < width && (r[last].end != s.start || r[last].label != s.label) {
		r = r[:last]
	}
	return r.with(s)
}

// meet returns the pixels i whose label is that of other at i + shift. It
// reuses the memory of both.
func (r regions) meet(other regions, shift int, both regions) regions {
	both = slices.Grow(both[:0], len(r))
	for len(r) > 0 && len(other) > 0 {
		a, b := &r[0], &other[0]
		if a.label == b.label {
			both = both.with(span{max(a.start, b.start-shift), min(a.end, b.end-shift), a.label})
		}
		if a.end < b.end-shift {
			r = r[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

// interior returns the pixels at the centre of a box of one label that reaches
// width pixels along each axis. An axis of one pixel is left out, so that a
// single slice is not all edge. It overwrites r, and the result lies in spare.
func interior(r, spare *regions, shape field.Shape, width int) (centres regions) {
	shape = slices.DeleteFunc(slices.Clone(shape), func(extent int) bool { return extent == 1 })
	if len(shape) == 0 || width > slices.Min(shape)/2 {
		return nil
	}
	// Find the boxes' first corners, doubling their side with each step.
	side, stride, toCentre := 2*width+1, 1, 0
	for _, extent := range slices.Backward(shape) {
		for reach := 1; reach < side; reach *= 2 {
			*r, *spare = r.meet(*r, min(reach, side-reach)*stride, *spare), *r
		}
		stride, toCentre = stride*extent, toCentre+width*stride
	}
	// Then drop the boxes that wrap around an edge of the grid.
	rowLength := shape[len(shape)-1]
	centres = (*spare)[:0]
	for _, s := range *r {
		for row := s.start / rowLength; row*rowLength < s.end; row++ {
			if hasRoom(shape[:len(shape)-1], row, side) {
				centres = centres.with(span{max(s.start, row*rowLength) + toCentre, min(s.end, (row+1)*rowLength-side+1) + toCentre, s.label})
			}
		}
	}
	*spare = centres
	return centres
}

// hasRoom reports whether a box with its first corner at a place fits in a grid.
func hasRoom(shape field.Shape, place, side int) bool {
	for _, extent := range slices.Backward(shape) {
		if place%extent+side > extent {
			return false
		}
		place /= extent
	}
	return true
}
