// Package tiling fits a refinement into a memory budget, by cutting it into overlapping tiles.
//
// A lattice's size depends on the picture, and nobody knows it before it is built.
// So tiles are sized for a photo, each lattice is built under a limit, and a tile
// that passes the limit is halved.
package tiling

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/window"
)

const (
	// maxPixels keeps the indices within a tile's lattices in 32 bits.
	maxPixels = 1 << 26
	// maxOverlap is the most that margins may multiply the work by. Halving may go on to twice that.
	maxOverlap = 12
	// leastCore is the fewest pixels that a planned core has along an axis.
	leastCore = 16
	// marginSigmas is a margin's width in units of the widest kernel's σ.
	marginSigmas = 1.5
	// narrowMarginSigmas applies to narrow kernels, under which labels spread by
	// several σ over the iterations, for as long as the margin is cheap.
	narrowMarginSigmas = 8
)

// cheapMargin is in pixels, by the number of axes.
var cheapMargin = map[int]float64{2: 32, 3: 12}

// margin returns how many pixels beyond its core a tile sees, along each axis.
func (j Job) margin() []int {
	margin := make([]int, len(j.Grid))
	for axis, reach := range j.Reach {
		margin[axis] = int(math.Ceil(min(reach, float64(j.Grid[axis]))))
	}
	for _, k := range j.Kernels {
		for axis, sigma := range k.Sigma {
			width := max(marginSigmas*sigma, min(narrowMarginSigmas*sigma, cheapMargin[len(margin)]))
			margin[axis] = max(margin[axis], int(math.Ceil(min(width, float64(j.Grid[axis])))))
		}
	}
	return margin
}

// Pad returns a core with its margins.
func (j Job) Pad(core field.Window) field.Window { return window.Grown(core, j.Grid, j.margin()...) }

const narrower = "narrow the kernels (bilateral_sigma, evidence_sigma)"

// MayFitWhole reports whether the image is worth trying in one piece.
func (j Job) MayFitWhole() bool {
	return j.Grid.Pixels() <= maxPixels && j.bytes(j.Grid.Pixels(), smooth) <= j.Budget
}

// RefuseWhole returns the error for work that cannot be cut, and did not fit.
func (j Job) RefuseWhole(what string) error {
	if j.Grid.Pixels() > maxPixels {
		return fault.Errorf(field.ErrInput, "%s needs the whole image at once, and a grid of %v is past the limit of %d pixels", what, j.Grid, maxPixels)
	}
	return Refusal(what+", with the whole image at once,", j.Most(), j.Budget, narrower)
}

// Widen returns nil if a tile has room for so many shared channels, and else
// a refusal on which [Job.Cover] tries its halves.
func (j Job) Widen(channels, pixels int) error {
	planned := j.Labels
	if j.Labels = channels; channels <= planned || j.bytes(pixels, smooth) <= j.Budget {
		return nil
	}
	what := fmt.Sprintf("a part of the labels in which %d ids or more lie near one another", channels)
	return crowded{Refusal(what, j.bytes(pixels, noise), j.Budget, "merge some ids")}
}

type crowded struct{ error }

func (c crowded) Unwrap() []error { return []error{c.error, dense.ErrTooManyVertices} }

// Cut returns the cores of tiles that fit the budget, in row-major order.
func (j Job) Cut() ([]field.Window, error) {
	j.Held += j.Gathered
	margin := j.margin()
	_, least := cut(j.Grid, margin, 0)
	if least > maxPixels {
		return nil, fault.Errorf(field.ErrInput, "with margins of %v a tile has %d pixels, past the limit of %d; %s", field.Shape(margin), least, maxPixels, narrower)
	}
	if needed := j.bytes(least, smooth); needed > j.Budget {
		what := fmt.Sprintf("even in tiles, with margins of %v, a grid of %v with %d labels", field.Shape(margin), j.Grid, j.Labels)
		return nil, Refusal(what, min(j.bytes(least, noise), j.Most()-j.Gathered), j.Budget, narrower)
	}
	var counts field.Shape
	for _, size := range sizings {
		counts, _ = cut(j.Grid, margin, min(maxPixels, int(float64(j.Budget-j.bytes(0, size.texture))/j.perPixel(size.texture))))
		if overlap(j.Grid, margin, counts) <= size.overlap {
			break
		}
	}
	return divide(j.Grid.All(), counts), nil
}

// sizings are the pictures that tiles may be sized for, each with the overlap that is worth
// paying for it. The more that margins cost, the better it is to risk halving some tiles.
var sizings = []struct {
	texture texture
	overlap float64
}{{0.36, 1.65}, {0.25, 2}, {0.1, maxOverlap}}

// overlap returns the factor by which margins multiply the work, with so many tiles along each axis.
func overlap(grid field.Shape, margin []int, counts field.Shape) float64 {
	factor := 1.0
	for axis, count := range counts {
		factor *= 1 + float64(2*margin[axis]*(count-1))/float64(grid[axis])
	}
	return factor
}

// Cover calls work on a core or, where its lattices pass their limit, on its halves, and so on.
func (j Job) Cover(core field.Window, work func(piece field.Window) error) error {
	err := work(core)
	if !errors.Is(err, dense.ErrTooManyVertices) {
		return err
	}
	// Halve the axis along which that takes most off the padded tile.
	counts, padded, best := slices.Repeat(field.Shape{1}, len(core.Shape)), j.Pad(core).Shape, -1
	for axis, extent := range core.Shape {
		if extent > 1 && (best < 0 || extent*padded[best] > core.Shape[best]*padded[axis]) {
			best = axis
		}
	}
	if best < 0 || padded.Pixels() > 2*maxOverlap*core.Shape.Pixels() {
		if errors.Is(err, ErrMemory) {
			return err
		}
		_, least := cut(j.Grid, j.margin(), 0) // so that the size is enough for any other part too
		return Refusal(fmt.Sprintf("the part of the image at %v", field.Shape(core.Origin)), j.Gathered+j.bytes(max(least, padded.Pixels()), noise), j.Budget, narrower)
	}
	counts[best] = 2
	for _, half := range divide(core, counts) {
		if err := j.Cover(half, work); err != nil {
			return err
		}
	}
	return nil
}

// divide returns windows that cover one, with so many along each axis.
func divide(w field.Window, counts field.Shape) []field.Window {
	parts := make([]field.Window, counts.Pixels())
	for i := range parts {
		part, rest := field.Window{Origin: slices.Clone(w.Origin), Shape: slices.Clone(w.Shape)}, i
		for axis, count := range slices.Backward(counts) {
			start, end := rest%count*w.Shape[axis]/count, (rest%count+1)*w.Shape[axis]/count
			part.Origin[axis], part.Shape[axis], rest = w.Origin[axis]+start, end-start, rest/count
		}
		parts[i] = part
	}
	return parts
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
