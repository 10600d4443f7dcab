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
		contest(math.Abs(float64(values[i+plane]-v)), math.Abs(float64(values[i+1]-v)), &first, &last)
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

// unrelatedSlices reports whether scores with the axes (channels, D, H, W) are smooth within
// a slice, and yet no more like the next slice than like a far one.
func unrelatedSlices(ctx context.Context, scores Array, threads int) (bool, error) {
	if err := scores.Check(); err != nil {
		return false, err
	}
	box := []int{min(scores.Shape[0], 4), min(scores.Shape[1], 16), scores.Shape[2], scores.Shape[3]}
	f, err := scores.Crop(make([]int, 4), box).sampleEvery(ctx, []int{1, (box[2] + 15) / 16, (box[3] + 63) / 64}, threads)
	if err != nil {
		return false, err
	}
	depth, plane := f.Shape[0], f.Shape[1:].Pixels()
	var rough, smooth, nearer, farther float64
	for i, v := range f.Data[:len(f.Data)-1] {
		z := i / plane % depth
		if z == depth-1 || (i+1)%f.Shape[2] == 0 {
			continue
		}
		apart := func(j int) float64 { return math.Abs(float64(f.Data[j] - v)) }
		next, far := apart(i+plane), apart(i+((z+max(2, depth/2))%depth-z)*plane)
		contest(next, apart(i+1), &rough, &smooth)
		if depth >= 4 {
			contest(far, next, &nearer, &farther)
		}
	}
	const roughShare, nearerShare = 0.8, 0.58
	return rough >= leastContests && rough > roughShare*(rough+smooth) && nearer <= nearerShare*(nearer+farther), nil
}

func contest(a, b float64, wins, losses *float64) {
	if a > b {
		*wins++
	} else if b > a {
		*losses++
	}
}
