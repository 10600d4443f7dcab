package adapt

import (
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

const (
	// hueStress multiplies differences in hue, and divides those in brightness, which shading changes within an object.
	hueStress float32 = 2
	// Roughness tells fur from a wall of its colour. It goes from 0 to roughSigmas times the colours' σ,
	// and is halfway where they change by usualSlope levels a pixel.
	roughSigmas, usualSlope float32 = 7.5, 2.5
	// mostRoughStep is the longest step at which cells show an image's texture.
	mostRoughStep = 4
)

// colours returns each cell's colour, and its roughness too if that is asked for.
// The least of ColorSigma is the σ for all channels.
func (g *gathering) colours(image *field.Image, withRoughness bool) *field.Field {
	bands, sigma := image.Channels, slices.Min(g.ColorSigma)
	all, brightness := g.buffer(bands+1), g.buffer(1).Data
	colours := &field.Field{Shape: all.Shape, Channels: bands, Data: all.Data[:bands*len(brightness)]}
	for band := range bands {
		plane := sampled(colours.Plane(band), image.Plane(band), g.cells.centres)
		vec.Scale(plane, float32(sigma/g.ColorSigma[band%len(g.ColorSigma)]), plane)
		vec.Axpy(brightness, 1/float32(bands), plane)
	}
	for band := 0; band < bands && bands > 1; band++ {
		vec.Axpby(colours.Plane(band), hueStress, colours.Plane(band), 1/hueStress-hueStress, brightness)
	}
	if !withRoughness {
		return colours
	}
	rough, scratch := all.Plane(bands), brightness
	g.addSquaredSlopes(rough, colours, 1, gentler) // a lone edge is no texture, and must not set its two sides apart from the rest
	vec.Scale(rough, 1/float32(bands), rough)
	vec.Sqrt(rough, rough)
	vec.Affine(scratch, 1, rough, usualSlope)
	vec.Div(rough, rough, scratch)
	smooth(&field.Field{Shape: all.Shape, Channels: 1, Data: rough}, scratch)
	vec.Scale(rough, roughSigmas*float32(sigma), rough)
	return all
}
