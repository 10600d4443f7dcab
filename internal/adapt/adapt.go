// Package adapt is the default preset: what it needs measured, what it chooses from
// that, and how it weighs the scores.
package adapt

import (
	"math"
	"slices"

	"github.com/crfine/crfine/field"
)

// Traits is what the default may know about an input before it has measured anything.
type Traits struct {
	Kind field.Kind
	// Labels is 2 for scores of one channel.
	Labels, Axes, Bands int
	// Spacing is nil if widths are in pixels.
	Spacing []float64
	// Step is that of the evidence.
	Step int
	// Bare says that every kernel has been turned off.
	Bare bool
}

// Photo has the traits of the commonest input.
var Photo = Traits{Kind: field.Logits, Labels: 21, Axes: 2, Bands: 3}

// Settings returns the default's numbers for an input, by name.
//
// Widths follow neither the image's size nor the scores' stride: a network errs
// by about as many pixels in a large image as in a small one, and scores should
// give the same result whether or not they have been enlarged.
func Settings(input Traits) map[string]any {
	pixel := 1.0
	if len(input.Spacing) > 0 {
		pixel = slices.Min(input.Spacing)
	}
	// Distances in colour grow with the root of the number of bands.
	bands := math.Sqrt(float64(max(input.Bands, 1)))
	narrow, spatial, wide, color, bilateral, iterations := 2.5, 1.6, 70.0, math.Round(23*bands)/10, 2.6, 10
	learned, sharpness := 110.0, 10.0
	if input.Labels == 2 {
		// Evidence completes false blobs as well as true ones, and a lone object has no rival
		// to take them and is never pruned. So its scores count for more, and its colours reach less far.
		learned, sharpness = 90, 15
	}
	if input.Axes == 3 {
		learned = 12
		// A ball loses more of itself to smoothing than a disc does, and in a scan
		// equal intensities far apart are seldom the same organ.
		narrow, spatial, wide, color, bilateral, iterations = 1, 1, 5, math.Round(10*bands), 1, 5
	}
	if input.Kind == field.Labels {
		// A hard label's lead over each rival grows with their number, and weights
		// that did not follow it would soon be too weak to change any pixel.
		growth := hardLead(input.Labels) / hardLead(4)
		if input.Axes == 3 {
			spatial, bilateral = 1.4*growth, 2.5*growth
		} else if growth > 1 {
			spatial, bilateral = spatial*growth, bilateral*growth
		}
	}
	width := func(pixels float64) float64 { return min(max(pixels*pixel, 1e-6), 1e9) }
	// Whoever turns the kernels off wants the scores as they are.
	on := 1.0
	if input.Bare {
		on = 0
	}
	// Fewer samples of the colours need more smoothing.
	alike := math.Round(2.6 * bands * math.Sqrt(float64(max(input.Step, 1))))
	return map[string]any{
		"evidence_sigma": width(learned), "evidence_color_sigma": alike,
		"evidence_weight": on * 2.7, "prune": on * 0.25, "sharpness": on * sharpness, "detail_width": int(on) * 10,
		"spatial_sigma": width(narrow), "spatial_weight": spatial,
		"bilateral_sigma": width(wide), "bilateral_color_sigma": color, "bilateral_weight": bilateral,
		"iterations": iterations,
	}
}

// hardLead returns the log-odds of a hard label against one rival, at the default confidence.
func hardLead(labels int) float64 {
	confidence := field.DefaultOptions().Confidence
	return math.Log(confidence / (1 - confidence) * float64(max(labels-1, 1)))
}
