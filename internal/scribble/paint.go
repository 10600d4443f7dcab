package scribble

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/crfine/crfine/field"
)

const (
	// brushTolerance is how far in RGB a pixel may be from its brush's colour.
	// Browsers round the colours of partly clear pixels.
	brushTolerance = 40
	// maxBrushes is more colours than anyone paints with, and fewer than a photo has.
	maxBrushes = 64
	// faintest is the least opacity that counts as paint, relative to the highest.
	faintest = 0.25
)

// paint is a colour, or the zero value for a clear pixel.
type paint struct {
	rgb     [3]uint8
	present bool
}

func (p paint) near(other paint) bool {
	sum := 0
	for c := range p.rgb {
		d := int(p.rgb[c]) - int(other.rgb[c])
		sum += d * d
	}
	return sum <= brushTolerance*brushTolerance
}

// readPaint gives each colour of a layer a label. An opaque layer is paint on
// a canvas of one colour, which covers at least half of it.
func readPaint(layer *field.Field, dtype field.DType) (*Strokes, error) {
	pixels, opaque, err := paintOf(layer, dtype)
	if err != nil {
		return nil, err
	}
	brushes, counts := findBrushes(pixels, layer.Shape)
	if opaque && (len(brushes) == 0 || 2*counts[brushes[0]] < len(pixels)) {
		return nil, errors.New("the strokes are an opaque picture without a plain canvas, as when they are painted on the photo; save them alone, on a transparent layer, as PNG")
	}
	if len(brushes) > maxBrushes {
		return nil, fmt.Errorf("the strokes have more than %d colours; paint each label in one, on a transparent layer", maxBrushes)
	}
	canvas := 0
	if opaque {
		canvas = 1
	}
	s := &Strokes{Marks: make([]field.Label, len(pixels))}
	for k, brush := range brushes[canvas:] {
		s.IDs, s.Colors = append(s.IDs, field.Label(k)), append(s.Colors, brush.rgb)
	}
	for i, p := range pixels {
		if s.Marks[i] = Unmarked; !p.present {
			continue
		}
		if k := slices.IndexFunc(brushes, p.near); k >= canvas {
			s.Marks[i] = field.Label(k - canvas)
		}
	}
	return s, nil
}

// paintOf returns the layer's pixels in 8 bits, and whether none is clear.
func paintOf(layer *field.Field, dtype field.DType) (pixels []paint, opaque bool, err error) {
	low, high := slices.Min(layer.Data), slices.Max(layer.Data)
	if !(low >= 0 && high <= 65535) {
		return nil, false, fmt.Errorf("the painted strokes hold values from %g to %g; expected colours from 0 to 1, 255 or 65535", low, high)
	}
	gain := float32(1)
	if high > 255 {
		gain = 1.0 / 257
	} else if high <= 1 && (dtype.IsFloat() || dtype == field.Bool) {
		gain = 255
	}
	planes := [3][]float32{layer.Plane(0), layer.Plane(0), layer.Plane(0)}
	if layer.Channels >= 3 {
		planes[1], planes[2] = layer.Plane(1), layer.Plane(2)
	}
	var alpha []float32
	var least float32
	if layer.Channels%2 == 0 {
		alpha = layer.Plane(layer.Channels - 1)
		least = faintest * slices.Max(alpha)
	}
	pixels, opaque = make([]paint, layer.Shape.Pixels()), true
	for i := range pixels {
		if alpha != nil && alpha[i] <= least {
			opaque = false
			continue
		}
		pixels[i].present = true
		for c, plane := range planes {
			pixels[i].rgb[c] = uint8(plane[i]*gain + 0.5)
		}
	}
	return pixels, opaque, nil
}

// findBrushes returns the colours that were painted with, commonest first, and
// how many pixels each has exactly. It stops at one more than maxBrushes.
//
// Where a soft edge lies over other paint, or over a canvas, it makes colours
// that nobody chose. Such a colour lies between two brushes, and is either
// rare or mostly beside a different colour.
func findBrushes(pixels []paint, grid field.Shape) (brushes []paint, counts map[paint]int) {
	counts, inner := map[paint]int{}, map[paint]int{}
	for start := 0; start < len(pixels); {
		p, end, alone := pixels[start], start, 0
		for ; end < len(pixels) && pixels[end] == p; end++ {
			if p.present && !anyNeighbor(grid, end, func(j int) bool { return pixels[j] != p && pixels[j].present && !pixels[j].near(p) }) {
				alone++
			}
		}
		if p.present {
			counts[p] += end - start
			inner[p] += alone
		}
		start = end
	}
	commonest := slices.SortedFunc(maps.Keys(counts), func(a, b paint) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), slices.Compare(a.rgb[:], b.rgb[:]))
	})
	for _, p := range commonest {
		if slices.ContainsFunc(brushes, p.near) || isBlend(p, brushes) && (4*inner[p] < counts[p] || 10*counts[p] < counts[brushes[len(brushes)-1]]) {
			continue
		}
		if brushes = append(brushes, p); len(brushes) > maxBrushes {
			break
		}
	}
	return brushes, counts
}

// isBlend reports whether a colour is near a mixture of two brushes.
func isBlend(p paint, brushes []paint) bool {
	for i, from := range brushes {
		for _, to := range brushes[:i] {
			var along, length float64
			for c := range p.rgb {
				step := float64(to.rgb[c]) - float64(from.rgb[c])
				along, length = along+step*(float64(p.rgb[c])-float64(from.rgb[c])), length+step*step
			}
			share, mixed := min(max(along/length, 0), 1), paint{}
			for c := range p.rgb {
				mixed.rgb[c] = uint8((1-share)*float64(from.rgb[c]) + share*float64(to.rgb[c]) + 0.5)
			}
			if p.near(mixed) {
				return true
			}
		}
	}
	return false
}
