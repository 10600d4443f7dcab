package crfine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/crfine/crfine/field"
)

// ErrMemory matches, by [errors.Is], the refusal of work that cannot be made to fit the budget.
var ErrMemory = errors.New("not enough memory")

const (
	// maxTilePixels keeps the indices within a tile's lattices in 32 bits.
	maxTilePixels = 1 << 26
	// maxOverlap is the most that margins may multiply the work by.
	maxOverlap = 12
	// fixedBytes covers the program itself, and scratch space.
	fixedBytes = 32 << 20
)

// Budget returns Memory, or if that is 0, half of what the container or else the machine has.
func (r ResourceParams) Budget() Bytes {
	if r.Memory > 0 {
		return r.Memory
	}
	return installedMemory() / 2
}

var installedMemory = sync.OnceValue(func() Bytes {
	installed, err := memlimit.FromSystem()
	if err != nil {
		installed = 8 << 30
	}
	if allowed, err := memlimit.FromCgroup(); err == nil {
		installed = min(installed, allowed)
	}
	return Bytes(installed)
})

// Memory estimates what refining the whole image at once takes, beyond the input.
func (plan *Plan) Memory(want Outputs) Bytes {
	return fixedBytes + Bytes(plan.bytesPerPixel(want)*float64(plan.Layout.Grid.Pixels()))
}

func (plan *Plan) bytesPerPixel(want Outputs) float64 {
	return float64(400 + 24*plan.Meaning.Labels)
}

// Tiles cuts the image into as few tiles as fit the budget, in row-major order.
// Of the input only Held is needed. The error for work that cannot fit matches
// [ErrMemory], and gives the size needed.
func (plan *Plan) Tiles(_ context.Context, in Input, want Outputs) ([]Tile, error) {
	grid, budget := plan.Layout.Grid, plan.Params.Budget()
	if in.Held+plan.Memory(want) <= budget && grid.Pixels() <= maxTilePixels {
		return []Tile{plan.whole()}, nil
	}
	if want.Energy || want.Trace || want.Bounds || want.Candidates {
		return nil, tooLarge("energy, trace and candidates need the whole image at once, which", in.Held+plan.Memory(want), budget)
	}
	reserved, perPixel := fixedBytes+in.Held+plan.outputBytes(want), plan.bytesPerPixel(want)
	margin := plan.Margin()
	counts, pixels := cut(grid, margin, min(maxTilePixels, int(float64(budget-reserved)/perPixel)))
	if needed := reserved + Bytes(perPixel*float64(pixels)); needed > budget || pixels > maxTilePixels {
		return nil, tooLarge(fmt.Sprintf("even in tiles, with margins of %v, a grid of %v with %d labels", field.Shape(margin), grid, plan.Meaning.Labels), needed, budget)
	}
	tiles := make([]Tile, counts.Pixels())
	for i := range tiles {
		core, rest := field.Window{Origin: make([]int, len(grid)), Shape: make(field.Shape, len(grid))}, i
		for axis, count := range slices.Backward(counts) {
			core.Origin[axis] = rest % count * grid[axis] / count
			core.Shape[axis] = (rest%count+1)*grid[axis]/count - core.Origin[axis]
			rest /= count
		}
		tiles[i] = plan.pad(core, margin)
	}
	return tiles, nil
}

func tooLarge(what string, needed, budget Bytes) error {
	const mebibyte = 1 << 20
	return fmt.Errorf("%w: %s needs %d MiB, and the budget is %v; raise memory (--memory), or narrow the kernels", ErrMemory, what, (needed+mebibyte-1)/mebibyte, budget)
}

// outputBytes is the size of the whole result, unless the caller has taken care of it.
func (plan *Plan) outputBytes(want Outputs) Bytes {
	perPixel := 0
	if want.Sink == nil && want.LabelBuffer == nil {
		perPixel += 2
	}
	if want.Sink == nil && want.ProbBuffer == nil && want.Probs {
		perPixel += 4 * plan.Meaning.Labels
	}
	return Bytes(perPixel) * Bytes(plan.Layout.Grid.Pixels())
}

// cut returns the number of tiles along each axis, and the most pixels in a
// padded tile. Those exceed capacity if smaller tiles would be nearly all margin.
func cut(grid field.Shape, margin []int, capacity int) (counts field.Shape, pixels int) {
	const leastCore = 32
	padded := func(axis, count int) int {
		return min(grid[axis], (grid[axis]+count-1)/count+min(count-1, 2)*margin[axis])
	}
	counts, pixels = slices.Repeat(field.Shape{1}, len(grid)), grid.Pixels()
	for pixels > capacity {
		// Cut again along the axis where a tile shrinks most for the work that it adds.
		best, bestCount, bestCost := -1, 0, 0.0
		for axis, count := range counts {
			next := count + 1 + count/64
			for next < grid[axis] && padded(axis, next) >= padded(axis, count) {
				next++
			}
			shrink := float64(padded(axis, next)) / float64(padded(axis, count))
			growth := shrink * float64(next) / float64(count)
			work := growth * float64(pixels) * float64(counts.Pixels()) / float64(grid.Pixels())
			if cost := (growth - 1) / (1 - shrink); grid[axis]/next >= leastCore && shrink < 1 && work <= maxOverlap && (best < 0 || cost < bestCost) {
				best, bestCount, bestCost = axis, next, cost
			}
		}
		if best < 0 {
			break
		}
		pixels = pixels / padded(best, counts[best]) * padded(best, bestCount)
		counts[best] = bestCount
	}
	return counts, pixels
}
