package report

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"maps"
	"slices"

	"golang.org/x/image/font"
	"golang.org/x/image/math/fixed"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/swatch"
)

// Legend says which label has which colour, in the bottom left corner of an overlay.
// It covers at most an eighth of the height, and leaves out the smallest labels to do so.
type Legend struct {
	grid    field.Shape
	palette swatch.Palette
	name    func(label int) string
	areas   map[field.Label]int
	picture *image.RGBA
}

// NewLegend starts the legend for an overlay of a shape.
func NewLegend(grid field.Shape, palette swatch.Palette, name func(label int) string) *Legend {
	return &Legend{grid: grid, palette: palette, name: name, areas: map[field.Label]int{}}
}

// Count takes in a part of the mask. All parts must come before [Legend.Draw].
func (l *Legend) Count(labels []field.Label) {
	for len(labels) > 0 {
		run := vec.RunLength(labels)
		if labels[0] != 0 {
			l.areas[labels[0]] += run
		}
		labels = labels[run:]
	}
}

// Draw puts the legend on some whole rows of the overlay, from the row top.
func (l *Legend) Draw(rgb []uint8, top int) (err error) {
	if l.picture == nil {
		if l.picture, err = l.render(); err != nil {
			return err
		}
	}
	width := l.grid[1]
	box := l.picture.Rect.Intersect(image.Rect(0, top, width, top+len(rgb)/3/width))
	for y := box.Min.Y; y < box.Max.Y; y++ {
		for x := range box.Max.X {
			c := l.picture.RGBAAt(x, y)
			*(*[3]uint8)(rgb[3*((y-top)*width+x):]) = [3]uint8{c.R, c.G, c.B}
		}
	}
	return nil
}

func (l *Legend) render() (*image.RGBA, error) {
	height, width := l.grid[0], l.grid[1]
	size := min(max(min(height, width)/40, 11), 96)
	face, err := newFace(size)
	if err != nil {
		return nil, err
	}
	labels := slices.SortedFunc(maps.Keys(l.areas), func(a, b field.Label) int { return cmp.Or(l.areas[b]-l.areas[a], cmp.Compare(a, b)) })
	lineHeight, gap := size*3/2, size/3
	room := image.Pt(width, height/8/lineHeight*lineHeight)
	var cells []cell
	var extent image.Point
	for shown := min(len(labels), mostInLegend); shown > 0 && (cells == nil || extent.X > room.X || extent.Y > room.Y); shown-- {
		cells = l.cells(labels[:shown], len(labels)-shown)
		extent = flow(cells, width, lineHeight, func(text string) int { return size + 4*gap + font.MeasureString(face, text).Ceil() })
	}
	if extent.X > room.X || extent.Y > room.Y {
		return new(image.RGBA), nil
	}
	picture := image.NewRGBA(image.Rect(0, height-extent.Y, extent.X, height))
	draw.Draw(picture, picture.Rect, image.White, image.Point{}, draw.Src)
	pen := font.Drawer{Dst: picture, Src: image.Black, Face: face}
	for _, c := range cells {
		at := picture.Rect.Min.Add(c.at).Add(image.Pt(gap, size/4))
		draw.Draw(picture, image.Rect(0, 0, size, size).Add(at), image.NewUniform(c.color), image.Point{}, draw.Src)
		pen.Dot = fixed.P(at.X+size+gap, at.Y+size*7/8)
		pen.DrawString(c.text)
	}
	return picture, nil
}

const mostInLegend = 64

// cell is a swatch and its text.
type cell struct {
	color color.Color
	text  string
	at    image.Point
}

func (l *Legend) cells(shown []field.Label, others int) (cells []cell) {
	colors := Colors(l.palette)
	for _, label := range slices.Sorted(slices.Values(shown)) {
		c := colors(label)
		cells = append(cells, cell{color: color.RGBA{c[0], c[1], c[2], 255}, text: fmt.Sprintf("%.24s", l.name(int(label)))})
	}
	if others > 0 {
		cells = append(cells, cell{color: color.White, text: fmt.Sprintf("+%d", others)})
	}
	return cells
}

// flow places cells as words are placed in lines, and returns the room that they take.
func flow(cells []cell, width, lineHeight int, measure func(text string) int) (extent image.Point) {
	var next image.Point
	for i, c := range cells {
		length := measure(c.text)
		if next.X > 0 && next.X+length > width {
			next = image.Pt(0, next.Y+lineHeight)
		}
		cells[i].at = next
		next.X += length
		extent = image.Pt(max(extent.X, next.X), next.Y+lineHeight)
	}
	return extent
}
