package crfine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
)

const (
	// maxTilePixels keeps the indices within a tile's lattices in 32 bits.
	maxTilePixels = 1 << 26
	// maxOverlap is the most that margins may multiply the work by.
	maxOverlap = 12
	// leastCore is the fewest pixels that a core is cut down to, along an axis.
	leastCore = 16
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

// Memory bounds what refining the whole image at once takes, beyond the input.
// Photos take about a third of it, and noise all.
func (plan *Plan) Memory(want Outputs) Bytes {
	return fixedBytes + Bytes(plan.footprint(want, plan.worstDensities())*float64(plan.Layout.Grid.Pixels()))
}

// Tiles cuts the image into as few tiles as fit the budget, in row-major order.
// The input's arrays may be left out, and the tiles then fit any image. The
// error for work that cannot fit matches [ErrMemory], and gives the size needed.
func (plan *Plan) Tiles(ctx context.Context, in Input, want Outputs) (tiles []Tile, err error) {
	defer fault.Recover(&err)
	grid, budget := plan.Layout.Grid, plan.Params.Budget()
	densities := plan.worstDensities()
	if in.Held+plan.Memory(want) > budget && in.Image.Shape != nil {
		v, err := plan.viewsOf(in, plan.whole())
		if err != nil {
			return nil, err
		}
		if densities, err = plan.likelyDensities(ctx, v); err != nil {
			return nil, err
		}
	}
	perPixel := plan.footprint(want, densities)
	atOnce := fixedBytes + in.Held + Bytes(perPixel*float64(grid.Pixels()))
	switch {
	case atOnce <= budget && grid.Pixels() <= maxTilePixels:
		return []Tile{plan.whole()}, nil
	case want.needsWhole(plan.Params) && atOnce <= budget:
		return nil, badInput("energy, trace and candidates need the whole image at once, and a grid of %v is past the limit of %d pixels", grid, maxTilePixels)
	case want.needsWhole(plan.Params):
		return nil, tooLarge("for energy, trace or candidates, the whole image at once", atOnce, budget)
	}
	reserved, margin := plan.reserved(in, want), plan.margin()
	counts, pixels := cut(grid, margin, min(maxTilePixels, int(float64(budget-reserved)/perPixel)))
	if pixels > maxTilePixels {
		return nil, badInput("with margins of %v a tile has %d pixels, past the limit of %d; narrow the kernels", field.Shape(margin), pixels, maxTilePixels)
	}
	if needed := reserved + Bytes(perPixel*float64(pixels)); needed > budget {
		return nil, tooLarge(fmt.Sprintf("even in tiles, with margins of %v, a grid of %v with %d labels", field.Shape(margin), grid, plan.Meaning.Labels), min(needed, atOnce), budget)
	}
	return plan.divide(grid.All(), counts), nil
}

// divide returns tiles whose cores cover a window, with so many along each axis.
func (plan *Plan) divide(w field.Window, counts field.Shape) []Tile {
	tiles, margin := make([]Tile, counts.Pixels()), plan.margin()
	for i := range tiles {
		core, rest := field.Window{Origin: slices.Clone(w.Origin), Shape: slices.Clone(w.Shape)}, i
		for axis, count := range slices.Backward(counts) {
			start, end := rest%count*w.Shape[axis]/count, (rest%count+1)*w.Shape[axis]/count
			core.Origin[axis], core.Shape[axis], rest = w.Origin[axis]+start, end-start, rest/count
		}
		tiles[i] = plan.pad(core, margin)
	}
	return tiles
}

// reserved is the memory that tiles cannot use: the program's, the caller's, and
// the whole result's unless the caller has taken care of that.
func (plan *Plan) reserved(in Input, want Outputs) Bytes {
	perPixel := 0
	if want.Sink == nil && want.LabelBuffer == nil {
		perPixel += 2
	}
	if want.Sink == nil && want.ProbBuffer == nil && want.Probs {
		perPixel += 4 * plan.Meaning.Labels
	}
	return fixedBytes + in.Held + Bytes(perPixel)*Bytes(plan.Layout.Grid.Pixels())
}

// cut returns the number of tiles along each axis, and the most pixels in a
// padded tile. Those exceed capacity if smaller tiles would be nearly all margin.
func cut(grid field.Shape, margin []int, capacity int) (counts field.Shape, pixels int) {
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
