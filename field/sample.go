package field

import (
	"context"
	"slices"
)

// SamplePixels bounds the regular sample from which an image's range is judged.
const SamplePixels = 1 << 16

// SampleStep returns, for each axis, the step of a regular sample of a grid that
// has no more than so many pixels. It is all ones for a grid that is a sample.
func SampleStep(grid Shape, pixels int) []int {
	step, sampled := slices.Repeat([]int{1}, len(grid)), slices.Clone(grid)
	for sampled.Pixels() > max(pixels, 1) {
		axis := slices.Index(sampled, slices.Max(sampled))
		step[axis] += 1 + step[axis]/16
		sampled[axis] = (grid[axis] + step[axis] - 1) / step[axis]
	}
	return step
}

// sample returns a regular sample of an array with the axes (channels, grid…).
func (a Array) sample(ctx context.Context, pixels, threads int) (*Field, error) {
	return a.sampleEvery(ctx, SampleStep(a.Shape[1:], pixels), threads)
}

func (a Array) sampleEvery(ctx context.Context, step []int, threads int) (*Field, error) {
	a = a.Every(step)
	f := New(a.Shape[1:], a.Shape[0])
	return f, a.decode(ctx, f.Data, threads)
}
