package picture

import (
	"context"
	"image"
	"slices"

	"github.com/crfine/crfine/field"
)

// This file finds the scores or the mask in a picture that has alpha.

// fewColors is the most that a mask in colours or grey levels is taken to have.
const fewColors = 32

// Map returns the scores or the mask that a picture holds. That is Pixels, unless it has alpha and
//
//   - has one colour throughout, as a mask on a transparent layer has, or is a cut-out of a photo: then it is the alpha;
//   - its four bands sum to 255, or are not bytes: then they are four classes.
func (p *Picture) Map() field.Array {
	if p.Palette != nil {
		return p.Pixels
	}
	if p.Bands != nil && (p.Bands.DType != field.Uint8 && p.Bands.DType != field.Uint16 || sumsToWhite(*p.Bands)) {
		return *p.Bands
	}
	rgba, transparent := p.RGBA()
	if !transparent {
		return p.Pixels
	}
	if sumsToWhite(rgba) {
		return rgba
	}
	var alphas [256]int
	colors, last, plain := map[RGB]bool{}, RGB(rgba.Data), true
	for pixel := range slices.Chunk(rgba.Data, 4) {
		if alphas[pixel[3]]++; RGB(pixel) != last && len(colors) <= fewColors {
			last, plain, colors[RGB(pixel)] = RGB(pixel), false, true
		}
	}
	// A few pixels that differ from the others make no cut-out, and no soft edge.
	const strays = 8
	varied, levels := len(rgba.Data)/4-slices.Max(alphas[:]), len(slices.DeleteFunc(alphas[:], func(count int) bool { return count == 0 }))
	if plain || varied > strays && (len(colors) > fewColors || levels > 3) {
		return p.Alpha()
	}
	return p.Pixels
}

// Alpha returns the opacity of a picture that is not opaque, and else Pixels.
func (p *Picture) Alpha() field.Array {
	rgba, transparent := p.RGBA()
	if !transparent {
		return p.Pixels
	}
	rgba.Offset = 3
	return GreyBand(rgba)
}

// sumsToWhite reports whether the bands of most pixels sum to their type's white, as probabilities do, or to 1.
func sumsToWhite(bands field.Array) bool {
	white, shape := float32(int(1)<<(8*bands.DType.Size())-1), bands.Shape
	values, err := bands.Every(append(field.SampleStep(shape[:2], 4096), 1)).Float32(context.Background(), 1)
	var summing, coloured int
	for pixel := range slices.Chunk(values, shape[2]) {
		sum := float32(0)
		for _, v := range pixel {
			sum += v
		}
		if sum > 0.97*white && sum < 1.03*white || sum == 1 {
			if summing++; pixel[len(pixel)-1] < sum/2 {
				coloured++
			}
		}
	}
	return err == nil && coloured > 0 && 10*summing*shape[2] >= 9*len(values)
}

// storedBands returns the four bands of a picture as they are stored, or nil if it has others.
func storedBands(decoded image.Image) *field.Array {
	size := decoded.Bounds().Size()
	a := &field.Array{DType: field.Uint8, BigEndian: true, Shape: []int{size.Y, size.X, 4}}
	switch decoded := decoded.(type) {
	case *image.NRGBA:
		a.Data = decoded.Pix
	case *image.RGBA:
		a.Data = decoded.Pix
	case *image.NRGBA64:
		a.DType, a.Data = field.Uint16, decoded.Pix
	case *image.RGBA64:
		a.DType, a.Data = field.Uint16, decoded.Pix
	default:
		return nil
	}
	return a
}
