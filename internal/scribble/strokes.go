package scribble

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
)

const (
	// Unmarked is the mark of a pixel under no stroke.
	Unmarked = math.MaxUint16
	// MaxLabels is the most labels that strokes may have.
	MaxLabels = 255
	// fewLabels is how many labels a map may have whatever their shapes.
	fewLabels = 8
)

// Strokes is what a user marked on an image.
type Strokes struct {
	// Marks holds the label of each pixel, counted from 0, or Unmarked.
	Marks []field.Label
	// IDs holds what each label is called in the result.
	IDs []field.Label
	// Colors holds each label's paint, or nil for a label map.
	Colors [][3]uint8
}

// ReadStrokes reads an array with the axes (channels, H, W): a label map, in
// which 0 is unmarked and k marks label k−1, or a layer of paint.
func ReadStrokes(ctx context.Context, a field.Array, threads int) (*Strokes, error) {
	channels, grid := a.Shape[0], field.Shape(a.Shape[1:])
	if channels > 4 {
		return nil, fmt.Errorf("the strokes have %d channels; expected a label map, or RGBA paint", channels)
	}
	values, err := a.Float32(ctx, threads)
	if err != nil {
		return nil, err
	}
	layer := &field.Field{Shape: grid, Channels: channels, Data: values}
	var s *Strokes
	if isLabelMap(layer) {
		s, err = readMap(layer.Plane(0), grid)
	} else {
		s, err = readPaint(layer, a.DType)
	}
	switch {
	case err != nil:
		return nil, err
	case len(s.IDs) < 2:
		return nil, fmt.Errorf("the strokes mark %d of the 2 or more labels needed; mark the background and the object, with 1 and 2 (0 is unmarked) or in two colours", len(s.IDs))
	case len(s.IDs) > MaxLabels:
		return nil, fmt.Errorf("the strokes mark %d labels; the limit is %d", len(s.IDs), MaxLabels)
	}
	return s, nil
}

// isLabelMap also knows a map that was saved as RGB or with alpha. Where alpha
// varies, it is a map if its greys are too dark to tell apart as paint.
func isLabelMap(layer *field.Field) bool {
	if layer.Channels%2 == 0 {
		alpha := layer.Plane(layer.Channels - 1)
		brightest := slices.Max(layer.Plane(0))
		if !slices.Equal(alpha[1:], alpha[:len(alpha)-1]) && (brightest <= 1 || brightest > brushTolerance/2) {
			return false
		}
	}
	return layer.Channels < 3 || slices.Equal(layer.Plane(0), layer.Plane(1)) && slices.Equal(layer.Plane(0), layer.Plane(2))
}

func readMap(values []float32, grid field.Shape) (*Strokes, error) {
	s := &Strokes{Marks: make([]field.Label, len(values))}
	counts := map[field.Label]int{}
	for i, v := range values {
		if s.Marks[i] = Unmarked; v == 0 {
			continue
		}
		id := field.Label(int32(v))
		if float32(id) != v {
			return nil, fmt.Errorf("the strokes hold %g at row %d, column %d; expected 0 for unmarked pixels, and 1 to 65535 for labels", v, i/grid[1], i%grid[1])
		}
		s.Marks[i] = id - 1
		counts[id-1]++
	}
	s.IDs = slices.Sorted(maps.Keys(counts))
	edges := make([]int, len(s.IDs))
	for i, id := range s.Marks {
		if id != Unmarked {
			k, _ := slices.BinarySearch(s.IDs, id)
			if s.Marks[i] = field.Label(k); anyNeighbor(grid, i, func(j int) bool { return values[j] != 0 && values[j] != values[i] }) {
				edges[k]++
			}
		}
	}
	fringes := 0
	for k, id := range s.IDs {
		if edges[k]*10 > counts[id]*9 {
			fringes++
		}
	}
	if len(s.IDs) > fewLabels && fringes*2 > len(s.IDs) {
		return nil, fmt.Errorf("the strokes have %d grey levels, most of them only beside others, as soft brushes, resizing and JPEG leave them; use a hard brush and PNG, or paint in colours on a transparent layer", len(s.IDs))
	}
	return s, nil
}

// anyNeighbor reports whether test holds for a pixel of the 3 × 3 around pixel i.
func anyNeighbor(grid field.Shape, i int, test func(pixel int) bool) bool {
	y, x := i/grid[1], i%grid[1]
	for row := max(y-1, 0); row <= min(y+1, grid[0]-1); row++ {
		for column := max(x-1, 0); column <= min(x+1, grid[1]-1); column++ {
			if test(row*grid[1] + column) {
				return true
			}
		}
	}
	return false
}

// nameByColor numbers painted labels: the background is 0, and the others
// follow in the order of their red, green and blue values.
func (s *Strokes) nameByColor(background int) {
	order := make([]int, len(s.Colors))
	for k := range order {
		order[k] = k
	}
	order = slices.Delete(order, background, background+1)
	slices.SortFunc(order, func(a, b int) int { return slices.Compare(s.Colors[a][:], s.Colors[b][:]) })
	s.IDs[background] = 0
	for rank, k := range order {
		s.IDs[k] = field.Label(rank + 1)
	}
}
