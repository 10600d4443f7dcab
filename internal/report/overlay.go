package report

import (
	"image"
	"image/color"
	"image/draw"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"github.com/crfine/crfine/field"
)

// Overlay returns RGB pixels of a picture on the scale of 0–255, with each label
// but 0 tinted and outlined. A picture of under three bands shows its first as
// grey, and one of more its first three.
func Overlay(photo *field.Field, labels []field.Label, palette field.Palette) []uint8 {
	if palette.IsGrey() {
		palette = field.VOC
	}
	rgb := make([]uint8, 3*len(labels))
	for c := range 3 {
		plane := photo.Plane(0)
		if photo.Channels >= 3 {
			plane = photo.Plane(c)
		}
		for i, level := range plane {
			rgb[3*i+c] = uint8(min(max(int32(level+0.5), 0), 255))
		}
	}
	width := photo.Shape[len(photo.Shape)-1]
	for i, label := range labels {
		if label == 0 {
			continue
		}
		pixel := (*[3]uint8)(rgb[3*i:])
		if onOutline(labels, i, width) {
			*pixel = [3]uint8{255, 255, 255}
			continue
		}
		for c, tint := range palette.Color(label) {
			pixel[c] = uint8((2*int(pixel[c]) + 3*brighten(tint)) / 5)
		}
	}
	return rgb
}

// brighten lifts the dark colours that palettes start with.
func brighten(level uint8) int { return min(255, 3*int(level)/2) }

func onOutline(labels []field.Label, i, width int) bool {
	label, x := labels[i], i%width
	return x > 0 && labels[i-1] != label || x < width-1 && labels[i+1] != label ||
		i >= width && labels[i-width] != label || i+width < len(labels) && labels[i+width] != label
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
	typeface, err := opentype.Parse(goregular.TTF)
	if err != nil {
		return nil, err
	}
	face, err := opentype.NewFace(typeface, &opentype.FaceOptions{Size: fontSize, DPI: 72})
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
