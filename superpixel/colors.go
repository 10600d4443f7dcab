package superpixel

import (
	"context"
	"math"
	"sync"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/parallel"
)

// Color is a point of CIELAB, or of a space with about the same scale: black
// and white are 100 apart.
type Color [3]float32

// distance2 returns the squared distance between two colours.
func (c Color) distance2(other Color) float32 {
	l, a, b := c[0]-other[0], c[1]-other[1], c[2]-other[2]
	return l*l + a*a + b*b
}

const (
	pixelsPerTask = 1 << 14
	// greyToLightness gives the range 0 to 255 the length that it has in CIELAB.
	greyToLightness = 100.0 / 255
	// principalSamples is about how many pixels principal components are fitted to.
	principalSamples = 4096
)

// colorsOf reads three channels as sRGB. Fewer are kept as they are, and more
// are reduced to their first three principal components.
func colorsOf(ctx context.Context, image *field.Field, threads int) ([]Color, error) {
	pixels, channels := image.Size()
	colors := make([]Color, pixels)
	var axes []Color
	if channels != 3 {
		axes = axesOf(image)
	}
	err := parallel.ForSpans(ctx, threads, pixels, pixelsPerTask, func(_, start, end int) {
		part := colors[start:end]
		if channels == 3 {
			toLab(part, image.Plane(0)[start:], image.Plane(1)[start:], image.Plane(2)[start:])
		}
		for k, axis := range axes {
			for i, v := range image.Plane(k)[start:][:len(part)] {
				for c := range axis {
					part[i][c] += greyToLightness * axis[c] * v
				}
			}
		}
	})
	return colors, err
}

// axesOf returns what one unit of each channel adds to a colour.
func axesOf(image *field.Field) []Color {
	pixels, channels := image.Size()
	axes := make([]Color, channels)
	for k := range min(channels, 3) {
		axes[k][k] = 1
	}
	if channels <= 3 || pixels < channels {
		return axes
	}
	stride := max(1, pixels/max(principalSamples, channels))
	sample := mat.NewDense(pixels/stride, channels, nil)
	sample.Apply(func(i, k int, _ float64) float64 { return float64(image.Plane(k)[i*stride]) }, sample)
	var components stat.PC
	if !components.PrincipalComponents(sample, nil) {
		return axes
	}
	var vectors mat.Dense
	components.VectorsTo(&vectors)
	for k := range axes {
		for c := range axes[k] {
			// A change in every band alike then counts as it would in three.
			axes[k][c] = float32(vectors.At(k, c) * math.Sqrt(3/float64(channels)))
		}
	}
	return axes
}

// curve is a function on [0, 1], tabulated for linear interpolation.
type curve [curveSteps + 2]float32

const curveSteps = 1020

func newCurve(f func(float64) float64) *curve {
	c := new(curve)
	for i := range c {
		c[i] = float32(f(float64(i) / curveSteps))
	}
	return c
}

func (c *curve) at(x float32) float32 {
	if !(x > 0) {
		return c[0]
	}
	if x > 1 {
		return c[curveSteps]
	}
	x *= curveSteps
	i := int(x)
	return c[i] + (x-float32(i))*(c[i+1]-c[i])
}

var labCurves = sync.OnceValues(func() (linear, root *curve) {
	linear = newCurve(func(v float64) float64 {
		if v <= 0.04045 {
			return v / 12.92
		}
		return math.Pow((v+0.055)/1.055, 2.4)
	})
	root = newCurve(func(t float64) float64 {
		if t <= 216.0/24389 {
			return (24389.0/27*t + 16) / 116
		}
		return math.Cbrt(t)
	})
	return linear, root
})

// toLab converts sRGB from 0 to 255 to CIELAB under the D65 white point.
func toLab(dst []Color, red, green, blue []float32) {
	linear, root := labCurves()
	for i := range dst {
		r, g, b := linear.at(red[i]*(1.0/255)), linear.at(green[i]*(1.0/255)), linear.at(blue[i]*(1.0/255))
		x := root.at(0.433950*r + 0.376210*g + 0.189840*b)
		y := root.at(0.212673*r + 0.715152*g + 0.072175*b)
		z := root.at(0.017757*r + 0.109468*g + 0.872775*b)
		dst[i] = Color{116*y - 16, 500 * (x - y), 200 * (y - z)}
	}
}
