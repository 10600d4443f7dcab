package field

import (
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/internal/parallel"
	"github.com/crfine/crfine/internal/vec"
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

// bounds is the range of some values, NaN aside.
type bounds struct {
	low, high float32
	nan       bool
}

func noBounds() bounds { return bounds{low: float32(math.Inf(1)), high: float32(math.Inf(-1))} }

func boundsOf(values []float32) bounds {
	b := noBounds()
	for chunk := range slices.Chunk(values, 4096) { // read thrice, from the first-level cache
		if isFinite(vec.Sum(chunk)) {
			b.low, b.high = min(b.low, vec.Min(chunk)), max(b.high, vec.Max(chunk))
			continue
		}
		for _, v := range chunk {
			if isNaN(v) {
				b.nan = true
			} else {
				b.low, b.high = min(b.low, v), max(b.high, v)
			}
		}
	}
	return b
}

func isFinite(v float32) bool { return v >= -math.MaxFloat32 && v <= math.MaxFloat32 }

func isNaN(v float32) bool { return math.IsNaN(float64(v)) }

func (b bounds) join(other bounds) bounds {
	return bounds{min(b.low, other.low), max(b.high, other.high), b.nan || other.nan}
}

func (b bounds) within(low, high float32) bool { return b.low >= low && b.high <= high }

func joinAll(parts []bounds) bounds {
	all := noBounds()
	for _, part := range parts {
		all = all.join(part)
	}
	return all
}

// measure is boundsOf on several cores.
func measure(ctx context.Context, values []float32, threads int) (bounds, error) {
	parts := make([]bounds, (len(values)+taskElements-1)/taskElements)
	err := parallel.For(ctx, threads, len(parts), func(_, i int) {
		parts[i] = boundsOf(values[i*taskElements : min((i+1)*taskElements, len(values))])
	})
	return joinAll(parts), err
}

// OnGrid returns a per-pixel map, such as pins, with the axes (1, grid…). Its
// name is for the error if it has another shape.
func OnGrid(a Array, grid Shape, name string) (Array, error) {
	if err := a.Check(); err != nil {
		return a, badInput("%s: %w", name, err)
	}
	for _, r := range readings(a.Shape, len(grid), axisAuto) {
		if r.channels == 1 && r.grid.Equal(grid) {
			return a.view(r.axes), nil
		}
	}
	return a, badInput("%s has shape %v; expected the image's grid, %v", name, Shape(a.Shape), grid)
}
