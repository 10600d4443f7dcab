package adapt

import (
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// A network that draws crisp borders has seen the colours itself, and evidence would only
// count them twice. Slopes are changes in log-probability per pixel.
const (
	// Evidence fades as the slope of the borders nearby goes from blurredSlope to crispSlope.
	blurredSlope, crispSlope float32 = 0.4, 0.65
	// halvingSlope is the slope at a cell itself at which evidence counts half.
	halvingSlope float32 = 0.6
	// faintTrust is the least that evidence counts for against faint scores. Those that
	// are crisp as well are hard labels in some form, which are crisp whoever drew them.
	faintTrust float32 = 0.45
)

// slopeSpan is about how many pixels apart scores are compared.
const slopeSpan = 6

// trust returns what evidence counts for in each cell, from 0 to 1. It overwrites probs.
func (g *gathering) trust(probs *field.Field) []float32 {
	slopes, around := g.buffer(2), g.buffer(2)
	trust, plain := slopes.Plane(0), slopes.Plane(1)
	vec.Clamp(probs.Data, probs.Data, 0.02, 1) // it is borders that count, and not slopes among the hopeless
	vec.Log(probs.Data, probs.Data)
	g.addSquaredSlopes(trust, probs, max(1, slopeSpan/g.cells.width), steeper)
	vec.Scale(trust, float32((1-g.stats.Noise)*(1-g.stats.Noise)), trust) // noise is steep, and no sign of skill
	vec.Sqrt(plain, trust)
	g.nearbyPair(around, slopes)
	for i, square := range trust {
		// A mean in which each cell counts by its slope is that of the borders.
		borders := around.Data[i] / (around.Data[len(trust)+i] + 1e-6)
		trust[i] = (crispSlope - borders) / (crispSlope - blurredSlope)
		plain[i] = 1 + square/(halvingSlope*halvingSlope)
	}
	vec.Clamp(trust, trust, 0, 1)
	vec.Div(trust, trust, plain)
	vec.Clamp(trust, trust, faintTrust*float32(g.stats.Faintness), 1)
	return trust
}

// The side that a cell takes its slope from.
const steeper, gentler = 1, -1

// addSquaredSlopes sums over the channels and the axes. It compares values that are span cells apart.
// The middle of an odd span lies between two cells, so each has a slope on either side.
func (g *gathering) addSquaredSlopes(squares []float32, f *field.Field, span int, side float32) {
	scratch := g.buffer(2)
	pixels, steps, sums := float32(span*g.cells.width), scratch.Plane(0), scratch.Plane(1)
	for axis, extent := range f.Shape {
		if extent <= span {
			continue
		}
		stride := f.Shape[axis+1:].Pixels()
		far := span * stride
		inner := len(squares) - far
		clear(sums)
		for k := range f.Channels {
			vec.Sub(steps[:inner], f.Plane(k)[far:], f.Plane(k)[:inner])
			vec.Mul(steps[:inner], steps[:inner], steps[:inner])
			vec.Axpy(sums[:inner], side/(pixels*pixels), steps[:inner])
		}
		for line := range slices.Chunk(sums, extent*stride) {
			clear(line[len(line)-far:])
		}
		for i := 0; i < inner && g.valid != nil; i++ {
			if !g.valid[i] || !g.valid[i+far] {
				sums[i] = 0
			}
		}
		clear(steps)
		copy(steps[span/2*stride:], sums[:inner])
		after := steps[(span+1)/2*stride:][:inner]
		vec.Maximum(after, after, sums[:inner])
		vec.Axpy(squares, side, steps)
	}
}
