package explore

import (
	"fmt"
	"image"
	"slices"

	"github.com/crfine/crfine/field"
)

// free is the pin of a pixel that has none.
const free = -1

// stroke is one drag of a round brush. Points are (x, y) in pixels, from the image's corner.
type stroke struct {
	// Label is nil for the eraser.
	Label  *field.Label
	Slice  int
	Radius float64
	Points [][2]float64
}

// pinsOf paints strokes in their order, with the ids that their labels have. It returns nil if nothing is left.
func pinsOf(strokes []stroke, shape field.Shape, ids map[field.Label]field.Label) ([]int32, error) {
	if len(strokes) == 0 {
		return nil, nil
	}
	pins := slices.Repeat([]int32{free}, shape.Pixels())
	height, width := shape[len(shape)-2], shape[len(shape)-1]
	for _, s := range strokes {
		pin := int32(free)
		if s.Label != nil {
			id, known := ids[*s.Label]
			if pin = int32(id); !known {
				return nil, fmt.Errorf("a stroke has the label %d, which the scores lack", *s.Label)
			}
		}
		if s.Slice < 0 || s.Slice >= len(pins)/(height*width) {
			return nil, fmt.Errorf("a stroke is on slice %d, which the image lacks", s.Slice)
		}
		for i, to := range s.Points {
			paintSegment(pins[s.Slice*height*width:][:height*width], width, s.Points[max(i-1, 0)], to, s.Radius, pin)
		}
	}
	if slices.Max(pins) == free {
		return nil, nil
	}
	return pins, nil
}

// paintSegment pins the pixels whose centres are within radius of a segment.
func paintSegment(plane []int32, width int, from, to [2]float64, radius float64, pin int32) {
	radius = max(radius, 0.75) // the least that cannot slip between centres
	low := func(axis int) int { return int(min(from[axis], to[axis]) - radius) }
	high := func(axis int) int { return int(max(from[axis], to[axis])+radius) + 1 }
	box := image.Rect(low(0), low(1), high(0), high(1)).Intersect(image.Rect(0, 0, width, len(plane)/width))
	dx, dy := to[0]-from[0], to[1]-from[1]
	squaredLength := max(dx*dx+dy*dy, 1e-12)
	for row := box.Min.Y; row < box.Max.Y; row++ {
		for column := box.Min.X; column < box.Max.X; column++ {
			x, y := float64(column)+0.5-from[0], float64(row)+0.5-from[1]
			along := min(max((x*dx+y*dy)/squaredLength, 0), 1)
			if x, y = x-along*dx, y-along*dy; x*x+y*y <= radius*radius {
				plane[row*width+column] = pin
			}
		}
	}
}
