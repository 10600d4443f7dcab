package crfine

import (
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/solver"
)

const (
	// fixedBytes covers the program itself, and scratch space.
	fixedBytes = 24 << 20
	// slack allows for rounding in the buffer pool, and for the garbage collector's delay.
	slack = 1.2
)

// footprint returns the bytes per pixel that a refinement takes, given the
// lattice vertices per pixel of each active term.
func (plan *Plan) footprint(want Outputs, densities []float64) float64 {
	p, layout, labels := plan.Params, plan.Layout, float64(plan.Meaning.Labels)
	perPixel := 4*float64(len(plan.Scaling.Low)) + 16 // the image; masks, pins and labels
	perPixel += 4 * labels * float64(p.vectors(want))
	if coarseness := float64(layout.Coarse.Pixels()) / float64(layout.Grid.Pixels()); coarseness < 1 {
		last := len(layout.Grid) - 1
		perPixel += 4 * labels * coarseness * (1 + float64(layout.Grid[last])/float64(layout.Coarse[last]))
	} else {
		perPixel += 4 * float64(layout.Channels)
	}
	if !p.byArgmax() {
		perPixel += 32 + 6*min(labels, 16) // the undecided pixels and their options
	}
	perPixel += float64(p.searchBytes(plan.Meaning.Labels))
	panels, building := math.Ceil(labels/vec.Quad), 0.0
	for i, t := range p.activeTerms() {
		corners := float64(plan.dimension(t) + 1)
		perPixel += 4*(corners+1) + densities[i]*(corners*8+16*(panels*1.25+1))
		building = max(building, 16+48*densities[i]) // hash tables
	}
	return slack * (perPixel + building)
}

// vectors returns how many arrays with a value for each pixel and label are held at once.
func (p Params) vectors(want Outputs) int {
	count := 5
	switch solver.Method(p.Solver) {
	case solver.MeanField, solver.FrankWolfe, solver.EuclideanFW, solver.EntropicFW:
		if p.StepRule == autoStepRule && p.Step == 0 && p.Steps == nil {
			count = 1
		}
	default:
	}
	if want.Trace || want.Bounds || p.Tolerance > 0 || p.Rounding != string(solver.Nearest) {
		count += 4
	}
	if want.wantsProbs() {
		count++
	}
	if p.needsMarginals() {
		count++
	}
	return count
}

func (plan *Plan) dimension(t term) int {
	if t.seesColor {
		return len(plan.Layout.Grid) + len(plan.Scaling.Low)
	}
	return len(plan.Layout.Grid)
}

// worstDensities bounds the vertices per pixel, for any image. Noise reaches the bound.
func (plan *Plan) worstDensities() (densities []float64) {
	for _, t := range plan.Params.activeTerms() {
		d := float64(plan.dimension(t))
		density := d + 1
		if !t.seesColor {
			// The lattice has (2/3)^(d/2)·√(d+1) vertices in a cube of side σ, and
			// reaches past the grid's edges. Ghosts add a part.
			regular := 1.25 * math.Pow(2.0/3, d/2) * math.Sqrt(d+1)
			for axis, sigma := range plan.Params.inPixels(t.sigma, int(d)) {
				regular *= 1/sigma + 3/float64(plan.Layout.Grid[axis])
			}
			density = min(density, regular)
		}
		densities = append(densities, density)
	}
	return densities
}

// likelyDensities measures the vertices per pixel in a few small windows. Those
// share fewer vertices than a tile's pixels do, so it errs on the high side.
func (plan *Plan) likelyDensities(ctx context.Context, v views) ([]float64, error) {
	const perAxis, windowPixels = 3, 1 << 16
	grid, densities := plan.Layout.Grid, plan.worstDensities()
	side := int(math.Round(math.Pow(windowPixels, 1/float64(len(grid)))))
	for i, t := range plan.Params.activeTerms() {
		if !t.seesColor {
			continue
		}
		greatest := 0.0
		for place := range perAxis * perAxis {
			w := slices.Clone(grid).All()
			for axis, extent := range grid {
				w.Shape[axis] = min(side, extent)
				// A Latin square, so that a volume needs no more windows than a picture.
				step := []int{place, place / perAxis, place + place/perAxis}[axis] % perAxis
				w.Origin[axis] = (extent - w.Shape[axis]) * (2*step + 1) / (2 * perAxis)
			}
			density, err := plan.densityIn(ctx, v.crop(plan.pad(w, make([]int, len(grid)))), w, t)
			if err != nil {
				return nil, err
			}
			greatest = max(greatest, density)
		}
		densities[i] = min(densities[i], greatest)
	}
	return densities, nil
}

func (plan *Plan) densityIn(ctx context.Context, v views, w field.Window, t term) (float64, error) {
	image, err := field.NewImage(ctx, v.image, v.valid, w.Origin, plan.Scaling, plan.Params.reading())
	if err != nil {
		return 0, err
	}
	defer image.Release()
	kernel, err := dense.NewKernel(ctx, plan.Params.features(t, image, w.Origin), plan.Params.kernelOptions())
	if err != nil {
		return 0, err
	}
	defer kernel.Release()
	return float64(kernel.Vertices()) / float64(w.Shape.Pixels()), nil
}
