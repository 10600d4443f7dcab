package dense

import (
	"errors"
	"fmt"
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/lattice"
	"github.com/crfine/crfine/internal/engine/vec"
)

// maxDimension is the most features that a kernel takes. Many features on many
// pixels are refused sooner, once the lattice's weights would lose their precision.
const maxDimension = 256

// Features places each pixel in the space where a kernel measures distance: by
// its position, by values such as its colour, or by both. Each is divided by its
// σ. A list of one σ serves every axis or channel.
//
// A lattice spans 4 million σ. If the features pass that, each σ is raised to at
// least 1/16 of a pixel or 1/4096 of a value. Those already keep all pixels, and
// all colours of 0 to 255 in 16 bits, from influencing each other.
type Features struct {
	Shape field.Shape
	// AxisSigma is σ in pixels along each axis of Shape. Nil leaves position out.
	AxisSigma []float64
	// Origin is the first pixel's position, if the grid is a tile of a larger
	// one. It makes the tile's lattice a part of the whole's.
	Origin []int
	// Values holds further features, if not nil, and ValueSigma each one's σ.
	Values     *field.Field
	ValueSigma []float64
	// Valid, if not nil, is false for pixels that neither vote nor are voted on.
	Valid []bool
}

// Spatial returns the features of a smoothing kernel: position alone.
func Spatial(shape field.Shape, sigma ...float64) Features {
	return Features{Shape: shape, AxisSigma: sigma}
}

// Bilateral returns the features of an edge-aware kernel: position and colour.
func Bilateral(image *field.Field, sigmaXY, sigmaColor float64) Features {
	features := Points(image)
	features.AxisSigma, features.ValueSigma = []float64{sigmaXY}, []float64{sigmaColor}
	return features
}

// Points returns features that are given outright, already divided by their σ.
func Points(values *field.Field) Features {
	if values == nil {
		return Features{}
	}
	return Features{Shape: values.Shape, Values: values, ValueSigma: []float64{1}}
}

// widened returns the features with the least σ that [Features] describes.
func (f Features) widened() Features {
	atLeast := func(sigmas []float64, least float64) (raised []float64) {
		for _, sigma := range sigmas {
			raised = append(raised, max(sigma, least))
		}
		return raised
	}
	f.AxisSigma, f.ValueSigma = atLeast(f.AxisSigma, 1./16), atLeast(f.ValueSigma, 1./4096)
	return f
}

// points checks the features, and returns them as a lattice reads them.
func (f Features) points() (lattice.Points, error) {
	axes, channels := 0, 0
	if f.AxisSigma != nil {
		axes = len(f.Shape)
	}
	if f.Values != nil {
		channels = f.Values.Channels
	}
	if err := f.check(axes + channels); err != nil {
		return lattice.Points{}, err
	}
	axisScale, axisErr := reciprocals(f.AxisSigma, axes, "axes")
	valueScale, valueErr := reciprocals(f.ValueSigma, channels, "channels")
	read := func(block []float32, b int) {
		// The fastest axis comes first, as in pydensecrf: a lattice is not quite
		// the same in every order.
		for i := range axes {
			axis := axes - 1 - i
			f.readPositions(vec.Row(block, i), axis, b*field.BlockSize, axisScale[axis])
		}
		if channels > 0 {
			f.Values.ReadBlock(block[axes*field.BlockSize:], b)
		}
		for c, scale := range valueScale {
			vec.Scale(vec.Row(block, axes+c), scale, vec.Row(block, axes+c))
		}
	}
	points := lattice.Points{Count: f.Shape.Pixels(), Dimension: axes + channels, Read: read, Valid: f.Valid}
	for axis := len(axisScale) - 1; axis >= 0 && channels == 0; axis-- {
		step := float64(axisScale[axis])
		points.Grid = append(points.Grid, lattice.Axis{Points: f.Shape[axis], First: float64(f.origin(axis)) * step, Step: step})
	}
	return points, errors.Join(axisErr, valueErr)
}

func (f Features) check(dimension int) error {
	pixels := 1
	for _, extent := range f.Shape {
		if extent < 1 || extent > math.MaxInt32/pixels {
			return fmt.Errorf("a kernel needs between 1 and 2³¹ pixels, but the shape is %v", f.Shape)
		}
		pixels *= extent
	}
	switch {
	case len(f.Shape) == 0 || dimension < 1 || dimension > maxDimension:
		return fmt.Errorf("a kernel needs a shape and 1 to %d features, but has shape %v and %d", maxDimension, f.Shape, dimension)
	case f.Values != nil && (f.Values.Shape.Pixels() != pixels || len(f.Values.Data) != pixels*f.Values.Channels):
		return fmt.Errorf("%d feature values of shape %v do not fit a grid of shape %v", len(f.Values.Data), f.Values.Shape, f.Shape)
	case f.Origin != nil && len(f.Origin) != len(f.Shape):
		return fmt.Errorf("origin %v does not fit a grid of shape %v", f.Origin, f.Shape)
	case f.Valid != nil && len(f.Valid) != pixels:
		return fmt.Errorf("%d validity flags do not fit %d pixels", len(f.Valid), pixels)
	}
	return nil
}

// reciprocals returns 1/σ for each of count features.
func reciprocals(sigmas []float64, count int, of string) ([]float32, error) {
	if count > 0 && len(sigmas) != 1 && len(sigmas) != count {
		return nil, fmt.Errorf("σ has %d values for %d %s; give one, or one for each", len(sigmas), count, of)
	}
	scales := make([]float32, count)
	for i := range scales {
		sigma := sigmas[i%len(sigmas)]
		if !(sigma > 0) || math.IsInf(sigma, 0) {
			return nil, fmt.Errorf("σ is %v; it must be a finite number above 0", sigma)
		}
		scales[i] = float32(1 / sigma)
	}
	return scales, nil
}

var ramp = func() (r [field.BlockSize]float32) {
	for i := range r {
		r[i] = float32(i)
	}
	return r
}()

func (f Features) origin(axis int) int {
	if f.Origin == nil {
		return 0
	}
	return f.Origin[axis]
}

// readPositions fills row with scale times the positions along an axis, from a pixel on.
func (f Features) readPositions(row []float32, axis, pixel int, scale float32) {
	stride, extent, origin := f.Shape[axis+1:].Pixels(), f.Shape[axis], f.origin(axis)
	for rest := row; len(rest) > 0; {
		position, slope, run := pixel/stride%extent, float32(0), stride-pixel%stride
		if stride == 1 {
			slope, run = 1, extent-position
		}
		run = min(run, len(rest))
		vec.Affine(rest[:run], slope, ramp[:], float32(origin+position))
		rest, pixel = rest[run:], pixel+run
	}
	vec.Scale(row, scale, row)
}
