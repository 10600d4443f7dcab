package report

import (
	"image"
	"image/color"
	"image/draw"
	"slices"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/swatch"
)

// OverlayReach is how far around a pixel [Overlay] looks at the labels.
const OverlayReach = 2

// Overlay returns RGB pixels of a picture on the scale of 0–255, with each label
// but 0 tinted, and outlined in its own colour. Parts too thin to have an inside
// get a stronger tint and no outline, so that the picture still shows through.
func Overlay(photo *field.Field, labels []field.Label, palette swatch.Palette) []uint8 {
	const lightTint, strongTint, opaque = 7, 11, 16
	rgb := make([]uint8, 3*len(labels))
	for c, plane := range swatch.RGB(photo) {
		for i, level := range plane {
			rgb[3*i+c] = uint8(min(max(int32(level+0.5), 0), 255))
		}
	}
	width, colors := photo.Shape[len(photo.Shape)-1], Colors(palette)
	inside := make([]bool, len(labels))
	for i, label := range labels {
		inside[i] = label != 0 && amid(labels, i, width, label)
	}
	for i, label := range labels {
		if label == 0 {
			continue
		}
		share := opaque
		if inside[i] {
			share = lightTint
		} else if amid(inside, i, width, false) {
			share = strongTint
		}
		for c, tint := range colors(label) {
			rgb[3*i+c] = uint8(((opaque-share)*int(rgb[3*i+c]) + share*int(tint)) / opaque)
		}
	}
	return rgb
}

// amid reports whether pixel i's four neighbours, as far as it has them, all hold a value.
func amid[T comparable](plane []T, i, width int, value T) bool {
	x := i % width
	return (x == 0 || plane[i-1] == value) && (x == width-1 || plane[i+1] == value) &&
		(i < width || plane[i-width] == value) && (i+width >= len(plane) || plane[i+width] == value)
}

// Colors returns what gives labels their colours in an overlay. A dataset's own palette
// is kept. VOC's is not, since its colours are dark and alike, nor is one without colour.
func Colors(palette swatch.Palette) func(field.Label) [3]uint8 {
	if palette.IsGrey() || len(palette) <= len(swatch.VOC) && slices.Equal(palette, swatch.VOC[:len(palette)]) {
		return distinct
	}
	return palette.Color
}

// distinct gives each label but 0 a vivid colour. When those run out, they come again in other shades.
func distinct(label field.Label) [3]uint8 {
	n := max(int(label), 1) - 1
	c, shade := vivid[n%len(vivid)], [...][2]int{{0, 255}, {0, 150}, {130, 255}, {60, 200}}[n/len(vivid)%4]
	for i, level := range c {
		c[i] = uint8(shade[0] + int(level)*(shade[1]-shade[0])/255)
	}
	return c
}

// Each of these is the furthest in CIELAB from all that are before it.
var vivid = [][3]uint8{
	{255, 34, 51}, {0, 255, 0}, {51, 34, 255}, {0, 204, 255}, {255, 221, 119}, {238, 119, 221},
	{0, 153, 68}, {34, 85, 153}, {153, 102, 17}, {136, 255, 204}, {153, 51, 85}, {221, 255, 0},
	{238, 0, 255}, {255, 153, 136}, {136, 34, 170}, {255, 136, 0}, {119, 153, 255}, {255, 0, 136},
	{153, 170, 0}, {136, 238, 102}, {0, 102, 255}, {0, 187, 170}, {170, 34, 17}, {255, 187, 255},
	{153, 102, 170}, {0, 187, 0}, {170, 204, 119}, {187, 102, 255}, {221, 17, 187}, {255, 221, 17},
	{221, 102, 136}, {204, 153, 34}, {221, 102, 51}, {0, 221, 136}, {0, 136, 204}, {153, 0, 221},
	{170, 0, 119}, {170, 85, 68}, {0, 255, 255}, {119, 153, 68}, {204, 0, 68}, {204, 221, 68},
}

func newFace(size int) (font.Face, error) {
	typeface, err := opentype.Parse(goregular.TTF)
	if err != nil {
		return nil, err
	}
	return opentype.NewFace(typeface, &opentype.FaceOptions{Size: float64(size), DPI: 72})
}

// RGBImage returns RGB pixels, such as an overlay's, as an image.
func RGBImage(rgb []uint8, height, width int) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	for i := range height * width {
		img.SetRGBA(i%width, i/width, color.RGBA{rgb[3*i], rgb[3*i+1], rgb[3*i+2], 255})
	}
	return img
}

// Panel is a captioned picture of RGB pixels.
type Panel struct {
	Caption string
	Pixels  []uint8
}

// SideBySide sets pictures of one shape in a row, under their captions.
func SideBySide(shape field.Shape, panels ...Panel) (image.Image, error) {
	const gap, captionHeight, fontSize = 8, 36, 18
	face, err := newFace(fontSize)
	if err != nil {
		return nil, err
	}
	height, width := shape[0], shape[1]
	sheet := image.NewRGBA(image.Rect(0, 0, len(panels)*(width+gap)-gap, captionHeight+height))
	draw.Draw(sheet, sheet.Rect, image.White, image.Point{}, draw.Src)
	for p, panel := range panels {
		left := p * (width + gap)
		pen := font.Drawer{Dst: sheet, Src: image.Black, Face: face}
		pen.Dot = fixed.P(left+(width-pen.MeasureString(panel.Caption).Round())/2, (captionHeight+fontSize)/2-2)
		pen.DrawString(panel.Caption)
		place := image.Rect(left, captionHeight, left+width, captionHeight+height)
		draw.Draw(sheet, place, RGBImage(panel.Pixels, height, width), image.Point{}, draw.Src)
	}
	return sheet, nil
}
