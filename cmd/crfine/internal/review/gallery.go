package review

import (
	"context"
	"fmt"
	"image"
	"maps"
	"slices"

	"golang.org/x/image/draw"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/report"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/metric"
)

// So many images from each end are drawn, with this longer side. Even pictures of
// noise then leave the page under 15 MB.
const (
	eachEnd  = 5
	longSide = 512
)

// The colours of a pixel's fate. Blue and orange differ for colour-blind readers too.
var (
	fixed      = fate{"fixed", [3]uint8{0x1f, 0x8f, 0xff}}
	broken     = fate{"broken", [3]uint8{0xff, 0x4b, 0x1f}}
	stillWrong = fate{"still wrong", [3]uint8{0xff, 0xe0, 0x8a}}
	changed    = fate{"changed", [3]uint8{0xff, 0x3d, 0xc8}}
)

type fate struct {
	Name  string
	color [3]uint8
}

func (s fate) Color() string { return css(s.color) }

type gallery struct {
	Heading string
	Samples []sample
}

// sample is one image, drawn in several ways.
type sample struct {
	row
	Slice   string
	Panels  []report.Picture
	Classes []row
	Fates   []fate
}

// drawGalleries refines a handful of images again, which spares keeping a picture of each.
func (p *page) drawGalleries(ctx context.Context, data *batch.Dataset) error {
	worst := slices.Clone(p.Images[len(p.Images)-min(p.Worse, eachEnd):])
	slices.Reverse(worst)
	headings, chosen := []string{"Most improved", "Most harmed"}, [][]row{p.Images[:min(p.Better, eachEnd)], worst}
	if p.Before == nil {
		headings, chosen = []string{"Most changed"}, [][]row{p.Images[:min(len(p.Images), 2*eachEnd)]}
	}
	for i, images := range chosen {
		g := gallery{Heading: headings[i]}
		for _, image := range images {
			drawn, err := p.drawSample(ctx, data, image)
			if err != nil {
				return err
			}
			g.Samples = append(g.Samples, drawn)
		}
		if g.Samples != nil {
			p.Galleries = append(p.Galleries, g)
		}
	}
	return nil
}

func (p *page) drawSample(ctx context.Context, data *batch.Dataset, of row) (sample, error) {
	drawn := sample{row: of}
	s, err := data.Subject(ctx, of.Index)
	if err != nil {
		return drawn, err
	}
	refined, err := s.After(ctx)
	if err != nil {
		return drawn, err
	}
	shape := s.Style.Shape
	area := shape[len(shape)-2:].Pixels()
	slice := mostChanged(s.Before, refined, area)
	if len(shape) == 3 {
		drawn.Slice = fmt.Sprintf("slice %d of 0–%d, which changed most", slice, shape[0]-1)
	}
	picture, err := s.Picture(ctx, slice)
	if err != nil {
		return drawn, err
	}
	t := newThumbnail(picture)
	before, after := t.fit(s.Before[slice*area:]), t.fit(refined[slice*area:])
	var truth []field.Label
	first, last := report.Picture{Caption: "Image", Image: t.RGBA}, "Changes"
	if drawn.Fates = []fate{changed}; s.Truth != nil {
		truth, drawn.Fates = t.fit(s.Truth[slice*area:]), []fate{fixed, broken, stillWrong}
		first, last = report.Picture{Caption: "Truth", Image: t.overlay(truth, p.palette)}, "Errors"
	}
	drawn.Panels = []report.Picture{
		first,
		{Caption: "Before", Image: t.overlay(before, p.palette)},
		{Caption: "After", Image: t.overlay(after, p.palette)},
		{Caption: last, Image: t.fates(before, after, truth)},
	}
	shown := map[field.Label]bool{}
	for _, label := range slices.Concat(before, after, truth) {
		shown[label] = true
	}
	const longestLegend = 40
	for _, label := range slices.Sorted(maps.Keys(shown)) {
		if label != 0 && label != metric.Void && len(drawn.Classes) < longestLegend {
			drawn.Classes = append(drawn.Classes, p.class(int(label), 0, 0))
		}
	}
	return drawn, nil
}

// mostChanged returns the slice, of so many pixels, in which two masks differ most.
func mostChanged(before, after []field.Label, area int) int {
	changes := make([]int, len(before)/area)
	for i := range before {
		if before[i] != after[i] {
			changes[i/area]++
		}
	}
	return slices.Index(changes, slices.Max(changes))
}

// thumbnail is a picture at the size that the page shows. Masks are drawn at that
// size too, so that outlines are as thin on a small scan as on a large photo.
type thumbnail struct {
	*image.RGBA
	full image.Point
}

func newThumbnail(picture *image.RGBA) thumbnail {
	full := picture.Rect.Size()
	size := full.Mul(longSide).Div(max(full.X, full.Y))
	t := thumbnail{image.NewRGBA(image.Rect(0, 0, max(size.X, 1), max(size.Y, 1))), full}
	draw.BiLinear.Scale(t.RGBA, t.Rect, picture, picture.Rect, draw.Src, nil)
	return t
}

// fit returns the label under the centre of each of the thumbnail's pixels.
func (t thumbnail) fit(labels []field.Label) []field.Label {
	size := t.Rect.Size()
	fitted := make([]field.Label, size.X*size.Y)
	for i := range fitted {
		x, y := (2*(i%size.X)+1)*t.full.X/(2*size.X), (2*(i/size.X)+1)*t.full.Y/(2*size.Y)
		fitted[i] = labels[y*t.full.X+x]
	}
	return fitted
}

// grey returns the brightness of pixel i.
func (t thumbnail) grey(i int) int {
	return (int(t.Pix[4*i]) + 2*int(t.Pix[4*i+1]) + int(t.Pix[4*i+2])) / 4
}

// overlay draws a mask on the picture, with most of its colour taken out so that the classes' stand out.
func (t thumbnail) overlay(labels []field.Label, palette swatch.Palette) image.Image {
	size := t.Rect.Size()
	photo, drawn := field.New(field.Shape{size.Y, size.X}, 3), make([]field.Label, len(labels))
	for i, label := range labels {
		for band := range 3 {
			photo.Data[band*len(labels)+i] = float32(int(t.Pix[4*i+band])+4*t.grey(i)) / 5
		}
		if label != metric.Void {
			drawn[i] = label
		}
	}
	return report.RGBImage(report.Overlay(photo, drawn, palette), size.Y, size.X)
}

// fates colours what became of each pixel, on a dim copy of the picture. Truth may be nil.
func (t thumbnail) fates(before, after, truth []field.Label) image.Image {
	rgb := make([]uint8, 0, 3*len(before))
	for i := range before {
		grey := uint8(16 + t.grey(i)*2/5)
		color := [3]uint8{grey, grey, grey}
		switch {
		case truth == nil && before[i] != after[i]:
			color = changed.color
		case truth == nil, truth[i] == metric.Void, before[i] == truth[i] && after[i] == truth[i]:
		case after[i] == truth[i]:
			color = fixed.color
		case before[i] == truth[i]:
			color = broken.color
		default:
			color = stillWrong.color
		}
		rgb = append(rgb, color[:]...)
	}
	return report.RGBImage(rgb, t.Rect.Dy(), t.Rect.Dx())
}
