package report

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/image/font"
	"golang.org/x/image/math/fixed"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Legend says which label has which colour, in the bottom left corner of an overlay.
// It covers at most an eighth of the height, and leaves out the smallest labels to do so.
type Legend struct {
	grid    field.Shape
	palette field.Palette
	areas   map[field.Label]int
	picture *image.RGBA
}

// NewLegend starts the legend for an overlay of a shape.
func NewLegend(grid field.Shape, palette field.Palette) *Legend {
	return &Legend{grid: grid, palette: palette, areas: map[field.Label]int{}}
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
	lineHeight, gap, textWidth := size*3/2, size/3, 0
	for _, label := range labels {
		textWidth = max(textWidth, font.MeasureString(face, strconv.Itoa(int(label))).Ceil())
	}
	cell := size + textWidth + 4*gap
	columns, rest := width/cell, ""
	if room := columns * (height / 8 / lineHeight); room < 2 && len(labels) > room || len(labels) == 0 {
		return new(image.RGBA), nil
	} else if len(labels) > room {
		labels, rest = labels[:room-1], fmt.Sprintf("+%d", len(labels)-room+1)
	}
	slices.Sort(labels)
	cells := len(labels) + min(len(rest), 1)
	picture := image.NewRGBA(image.Rect(0, height-(cells+columns-1)/columns*lineHeight, min(cells, columns)*cell, height))
	draw.Draw(picture, picture.Rect, image.White, image.Point{}, draw.Src)
	pen, colors := font.Drawer{Dst: picture, Src: image.Black, Face: face}, Colors(l.palette)
	for i := range cells {
		x, y, text := i%columns*cell+gap, picture.Rect.Min.Y+i/columns*lineHeight+size/4, rest
		if i < len(labels) {
			c := colors(labels[i])
			draw.Draw(picture, image.Rect(x, y, x+size, y+size), image.NewUniform(color.RGBA{c[0], c[1], c[2], 255}), image.Point{}, draw.Src)
			x, text = x+size+gap, strconv.Itoa(int(labels[i]))
		}
		pen.Dot = fixed.P(x, y+size*7/8)
		pen.DrawString(text)
	}
	return picture, nil
}
