package crfine

import (
	"math"
	"slices"

	"github.com/crfine/crfine/field"
)

// defaultParams returns the default preset for an input. It must leave the
// settings that say how to read the input (kind, axes, ignore, classes, alpha,
// nodata, intensity_range) unset, as the input has been read by then.
//
// Widths follow neither the image's size nor the scores' stride: a network errs
// by about as many pixels in a large image as in a small one, and scores should
// give the same result whether or not they have been enlarged.
func defaultParams(input Traits) Params {
	pixel := 1.0
	if len(input.Spacing) > 0 {
		pixel = slices.Min(input.Spacing)
	}
	// Distances in colour grow with the root of the number of bands.
	bands := math.Sqrt(float64(max(input.Bands, 1)))
	width := func(sigma float64) float64 { return min(max(sigma, minSigma), maxSigma) }

	p := twoKernels(width(2.5*pixel), 1.6, width(70*pixel), math.Round(23*bands)/10, 2.6)
	if len(input.Grid) == 3 {
		// A ball loses more of itself to smoothing than a disc does, and in a scan
		// equal intensities far apart are seldom the same organ.
		p = twoKernels(width(pixel), 1, width(5*pixel), math.Round(10*bands), 1)
		p.Iterations = 5
	}
	if input.Kind == field.Labels {
		// A hard label's lead over each rival grows with their number, and weights
		// that did not follow it would soon be too weak to change any pixel.
		growth := hardLead(input.Labels) / hardLead(4)
		if len(input.Grid) == 3 {
			p.SpatialWeight, p.BilateralWeight = 1.4*growth, 2.5*growth
		} else if growth > 1 {
			p.SpatialWeight, p.BilateralWeight = p.SpatialWeight*growth, p.BilateralWeight*growth
		}
	}
	p.Balance, p.MinPeak, p.ThinWidth = 0.26, 0.6, 4
	return p
}

// hardLead returns the log-odds of a hard label against one rival, at the default confidence.
func hardLead(labels int) float64 {
	confidence := field.DefaultOptions().Confidence
	return math.Log(confidence / (1 - confidence) * float64(max(labels-1, 1)))
}
