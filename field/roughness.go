package field

import (
	"context"
	"math"
	"slices"
)

const (
	// roughSide bounds how much of the first and the last axis is looked at.
	roughSide = 192
	// An end is the rough one if it wins clearShare of at least leastContests.
	clearShare, leastContests = 0.65, 100
)

// roughEnd says whether the labels of scores are first or last, or axisAuto if the
// values do not tell. A score is more like its neighbour in space than like the next
// label's. It counts the elements of which that holds, so that no outlier can sway it.
func roughEnd(ctx context.Context, scores Array, threads int) (string, error) {
	if err := scores.Check(); err != nil {
		return "", err
	}
	shape := slices.DeleteFunc(slices.Clone(scores.Shape), func(extent int) bool { return extent == 1 })
	if len(shape) < 2 {
		return axisAuto, nil
	}
	// The two ends keep their neighbours; the axes between are spatial either way, and are sampled.
	origin, box, step := make([]int, len(scores.Shape)), slices.Clone(scores.Shape), slices.Repeat([]int{1}, len(scores.Shape))
	long := 0
	for axis, extent := range scores.Shape {
		if extent == 1 {
			continue
		}
		if long++; long == 1 || long == len(shape) {
			box[axis] = min(extent, roughSide)
		} else {
			step[axis] = (extent + 7) / 8
		}
	}
	values, err := scores.Crop(origin, box).Every(step).Float32(ctx, threads)
	if err != nil {
		return "", err
	}
	plane, row := len(values)/min(shape[0], roughSide), min(shape[len(shape)-1], roughSide)
	var first, last float64
	for i, v := range values[:len(values)-plane] {
		if i%row == row-1 {
			continue
		}
		if across, along := math.Abs(float64(values[i+plane]-v)), math.Abs(float64(values[i+1]-v)); across > along {
			first++
		} else if along > across {
			last++
		}
	}
	switch contests := first + last; {
	case contests < leastContests:
	case first > clearShare*contests:
		return axisFirst, nil
	case last > clearShare*contests:
		return axisLast, nil
	}
	return axisAuto, nil
}
