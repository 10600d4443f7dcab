package field

import (
	"math"
	"slices"
)

// fit grades how well a score grid suits an image's.
type fit int

const (
	fitNone      fit = iota
	fitStretched     // in other proportions
	fitSwappedCoarse
	fitCoarse // in proportion up to rounding, or square as from a network of fixed input size
	fitSwapped
	fitDivides // coarser by one whole factor
	fitExact
)

// grade is lenient where the user has said that the scores are not stretched.
func (o Options) grade(scores reading, grid Shape) fit {
	if axes := len(grid); len(o.ScoreBox) == 2*axes {
		grid = make(Shape, axes)
		for axis := range grid {
			grid[axis] = int(math.Round(o.ScoreBox[axes+axis] - o.ScoreBox[axis]))
		}
	}
	switch f, name := grade(scores.grid, grid), o.placementName(); {
	case name == placeBox && (f == fitNone || f == fitSwapped || f == fitSwappedCoarse):
		return fitStretched
	case name != placeAuto && (name != placeStretch || len(grid) == 3):
		return max(f, fitStretched)
	case f == fitStretched && len(grid) == 3 && !resized(scores.grid, grid):
		return fitNone // a crop
	case f < fitCoarse && len(grid) == 2 && scores.place == axisNone && distortion(scores.grid, grid) > 2*mostDistortion:
		return fitNone // (patches, labels)
	default:
		return f
	}
}

func grade(coarse, grid Shape) fit {
	switch {
	case coarse.Equal(grid):
		return fitExact
	case slices.Equal(slices.Sorted(slices.Values(coarse)), slices.Sorted(slices.Values(grid))):
		return fitSwapped
	case divides(coarse, grid):
		return fitDivides
	}
	last := len(grid) - 1
	shrunk := coarse[last] < max(2, grid[last]) && coarse[last-1] < max(2, grid[last-1]) && coarse[0] <= grid[0]
	// Nothing bounds a finer grid, so it must look like its image. That of a volume is
	// rarely finer, and one that is a little short on some axes is a crop.
	flat := len(grid) == 2
	switch {
	case proportional(coarse, grid), !flat && shrunk && proportional(coarse[1:], grid[1:]) && strided(coarse[:1], grid[:1]), isSquare(coarse) && (shrunk || flat || coarse[0] == grid[0] || coarse[0] == coarse[1]):
		return fitCoarse
	case proportional(slices.Sorted(slices.Values(coarse)), slices.Sorted(slices.Values(grid))):
		return fitSwappedCoarse
	case shrunk, flat && distortion(coarse, grid) <= mostDistortion:
		return fitStretched
	}
	return fitNone
}

// resized reports whether a volume's slices keep their proportions, or each axis has a whole stride.
func resized(coarse, grid Shape) bool {
	return proportional(coarse[1:], grid[1:]) || strided(coarse, grid)
}

func strided(coarse, grid Shape) bool {
	return slices.EqualFunc(coarse, grid, func(c, g int) bool { return c == g || divides(Shape{c}, Shape{g}) })
}

// mostDistortion is as far as a network of fixed input size is taken to squash a picture.
const mostDistortion = 4

// distortion returns the factor, at least 1, between the aspect ratios of two grids.
func distortion(a, b Shape) float64 {
	last := len(a) - 1
	ratio := float64(a[last]) / float64(a[last-1]) * float64(b[last-1]) / float64(b[last])
	return max(ratio, 1/ratio)
}

func isSquare(s Shape) bool { return s[len(s)-1] == s[len(s)-2] && s[len(s)-1] > 1 }

// divides reports whether coarse is grid over a power of two, rounded, as a network's stride makes it.
func divides(coarse, grid Shape) bool {
	for stride := 2; stride <= 64; stride *= 2 {
		for _, rounding := range []int{stride - 1, 0} {
			if slices.EqualFunc(coarse, grid, func(c, g int) bool { return c == (g+rounding)/stride }) {
				return true
			}
		}
	}
	return false
}

// proportional reports whether one scale takes grid to within a pixel of coarse.
func proportional(coarse, grid Shape) bool {
	low, high := 0.0, math.Inf(1)
	for axis, extent := range grid {
		low = max(low, float64(coarse[axis]-1)/float64(extent))
		high = min(high, float64(coarse[axis]+1)/float64(extent))
	}
	return low < high
}
