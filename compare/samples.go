package compare

import (
	"image"

	"golang.org/x/image/draw"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/report"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/metric"
)

// overlaySide is the longest side of an overlay, in pixels.
const overlaySide = 400

// draw adds an overlay, if the image is a sample. A volume shows its middle slice.
func (t trial) draw(caption string, labels []field.Label) {
	if !t.Sample {
		return
	}
	shape := t.Image.Shape
	height, width := shape[len(shape)-2], shape[len(shape)-1]
	slice, pixels := field.New(field.Shape{height, width}, t.Image.Channels), height*width
	start := len(labels) / pixels / 2 * pixels
	for band := range slice.Channels {
		copy(slice.Plane(band), t.Image.Plane(band)[start:])
	}
	shown := make([]field.Label, pixels)
	for i, label := range labels[start : start+pixels] {
		if label != metric.Void {
			shown[i] = label
		}
	}
	whole := report.RGBImage(report.Overlay(slice, shown, swatch.VOC), height, width)
	longest := max(height, width, overlaySide)
	small := image.NewRGBA(image.Rect(0, 0, max(1, width*overlaySide/longest), max(1, height*overlaySide/longest)))
	draw.BiLinear.Scale(small, small.Rect, whole, whole.Rect, draw.Src, nil)
	t.result.overlays = append(t.result.overlays, report.Picture{Caption: legendName(caption), Image: small})
}
