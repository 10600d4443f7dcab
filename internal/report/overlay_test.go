package report

import (
	"slices"
	"strconv"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/swatch"
)

func TestAThinLineHasItsColourAndShowsThePicture(t *testing.T) {
	photo, labels := field.New(field.Shape{5, 2}, 1), []field.Label{0, 0, 0, 0, 3, 3, 0, 0, 0, 0}
	photo.Data[5] = 200
	rgb, c := Overlay(photo, labels, nil), distinct(3)
	if dark, light := rgb[12:15], rgb[15:18]; slices.Equal(dark, light) || slices.Index(dark, slices.Max(dark)) != slices.Index(c[:], slices.Max(c[:])) {
		t.Errorf("a line of colour %v is %v on black and %v on grey", c, dark, light)
	}
}

func TestEachOf150LabelsHasItsOwnColour(t *testing.T) {
	seen := map[[3]uint8]bool{}
	for label := range field.Label(150) {
		seen[Colors(swatch.VOC)(label+1)] = true
	}
	if own := (swatch.Palette{{1, 2, 3}, {4, 5, 6}}); len(seen) != 150 || Colors(own)(1) != own[1] {
		t.Errorf("there are %d colours, and a dataset's palette gives %v", len(seen), Colors(own)(1))
	}
}

func TestTheLegendHasTheLargestLabelsAndKeepsToItsCorner(t *testing.T) {
	grid := field.Shape{200, 300}
	legend, rgb := NewLegend(grid, nil, strconv.Itoa), make([]uint8, 3*grid.Pixels())
	for label := range field.Label(100) {
		legend.Count(slices.Repeat([]field.Label{label}, int(label)))
	}
	if err := legend.Draw(rgb, 0); err != nil {
		t.Fatal(err)
	}
	shown := map[[3]uint8]bool{}
	for pixel := range slices.Chunk(rgb, 3) {
		shown[[3]uint8(pixel)] = true
	}
	if !shown[distinct(99)] || shown[distinct(1)] || slices.Max(rgb[:len(rgb)/8*7]) > 0 {
		t.Error("the legend lacks the largest label, has the smallest, or covers too much")
	}
}
