// Package superpixel divides an image into small regions of even colour with
// SLIC, and builds sparse CRFs on them.
package superpixel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/crfine/crfine/field"
)

// Options says how to divide an image. The zero value of every field asks for the default.
type Options struct {
	// Count is about how many superpixels to make.
	Count int
	// Compactness is the difference in CIELAB that weighs as much as the width
	// of a superpixel. Higher values give squarer ones.
	Compactness float64
	// Threads limits the cores used. The default, 0, is all of them.
	Threads int
}

// DefaultOptions returns the defaults, spelled out.
func DefaultOptions() Options { return Options{Count: 2000, Compactness: 10} }

// Region is one superpixel: a 4-connected set of pixels.
type Region struct {
	Area  float32 // in pixels
	Y, X  float32 // of its centroid
	Color Color   // its mean
}

// Border is where the regions A < B meet, along Length sides of pixels.
type Border struct {
	A, B   int32
	Length float32
	// Contrast is the distance between the colours of the two.
	Contrast float64
}

// Map is an image divided into superpixels.
type Map struct {
	Shape field.Shape
	// Of holds the region of each pixel.
	Of []int32
	// Colors holds the colour of each pixel.
	Colors  []Color
	Regions []Region
	Borders []Border
}

// New divides a 2-D image with values from 0 to 255 and any number of channels.
func New(ctx context.Context, image *field.Field, o Options) (*Map, error) {
	if err := check(image, o); err != nil {
		return nil, err
	}
	pixels := image.Shape.Pixels()
	o.Count, o.Compactness = min(cmp.Or(o.Count, DefaultOptions().Count), pixels), cmp.Or(o.Compactness, DefaultOptions().Compactness)
	colors, err := colorsOf(ctx, image, o.Threads)
	if err != nil {
		return nil, err
	}
	owner, err := cluster(ctx, colors, image.Shape[0], image.Shape[1], o)
	if err != nil {
		return nil, err
	}
	m := &Map{Shape: image.Shape, Of: owner, Colors: colors}
	m.connect(pixels / o.Count / 4)
	for i, b := range m.Borders {
		m.Borders[i].Contrast = math.Sqrt(float64(m.Regions[b.A].Color.distance2(m.Regions[b.B].Color)))
	}
	return m, nil
}

func check(image *field.Field, o Options) error {
	switch {
	case image == nil:
		return errors.New("superpixels need an image")
	case len(image.Shape) != 2 || min(image.Shape[0], image.Shape[1], image.Channels) < 1:
		return fmt.Errorf("the image has shape %v and %d channels; superpixels need a 2-D image", image.Shape, image.Channels)
	case image.Shape.Pixels() > math.MaxInt32/2:
		return fmt.Errorf("the image has %d pixels; superpixels take up to 2³⁰", image.Shape.Pixels())
	case len(image.Data) != image.Shape.Pixels()*image.Channels:
		return fmt.Errorf("the image has %d values; expected %d channels of shape %v", len(image.Data), image.Channels, image.Shape)
	case o.Count < 0:
		return fmt.Errorf("%d superpixels; expected 1 or more", o.Count)
	case !(o.Compactness >= 0 && o.Compactness <= 1e6):
		return fmt.Errorf("compactness is %v; expected a positive number, such as 10", o.Compactness)
	}
	return nil
}

// Paint returns the labelling of the pixels, given one label for each region.
func (m *Map) Paint(labels []field.Label) []field.Label {
	painted := make([]field.Label, len(m.Of))
	for i, region := range m.Of {
		painted[i] = labels[region]
	}
	return painted
}
