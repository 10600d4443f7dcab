package field

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// The values of the setting placement, and the name of one that score_box gives.
const (
	placeAuto      = "auto"
	placeStretch   = "stretch"
	placePad       = "pad"
	placeLetterbox = "letterbox"
	placeCrop      = "crop"
	placeExtend    = "extend"
	placeBox       = "box"
)

// Placement says where scores lie on their image. Every way to place them comes down to a box.
type Placement struct {
	// Name is the value of the setting placement, or "box" for score_box.
	Name         string `json:"name"`
	AlignCorners bool   `json:"align_corners"`
	// Start and End are the outer edges of the scores along each axis, in the image's
	// pixels. Past them, a pixel has the nearest scores, or with a box the first label.
	Start []float64 `json:"start"`
	End   []float64 `json:"end"`
	// Used is the part of the scores that is not padding.
	Used Window `json:"used"`
}

// describe names the placement for a user.
func (p *Placement) describe() string {
	if p == nil {
		return placeStretch
	}
	text := p.Name
	if p.Name == placeBox {
		text = "box " + boxText(slices.Concat(p.Start, p.End))
	}
	if p.AlignCorners {
		text += " with aligned corners"
	}
	return text
}

func boxText(box []float64) string {
	text := ""
	for _, edge := range box {
		text += fmt.Sprintf(",%.7g", edge)
	}
	return text[1:]
}

func (o Options) validatePlacement() error {
	box, axes := o.ScoreBox, len(o.ScoreBox)/2
	switch {
	case !slices.Contains([]string{"", placeAuto, placeStretch, placePad, placeLetterbox, placeCrop, placeExtend}, o.Placement):
		return fmt.Errorf("placement is %q; expected stretch, pad, letterbox, crop or extend, or else a score_box", o.Placement)
	case len(box) == 0:
	case cmp.Or(o.Placement, placeAuto) != placeAuto:
		return fmt.Errorf("placement is %s and score_box is set too; expected one of them", o.Placement)
	case len(box) != 4 && len(box) != 6:
		return fmt.Errorf("score_box is %s; expected top,left,bottom,right, or for a volume three starts and three ends", boxText(box))
	}
	for axis := range axes {
		if start, end := box[axis], box[axes+axis]; !(end-start >= 1 && start > -maxElements && end < maxElements) {
			return fmt.Errorf("score_box is %s; expected top,left,bottom,right, with each end at least a pixel past its start", boxText(box))
		}
	}
	return nil
}

// placementName returns what the user said of the placement, or placeAuto.
func (o Options) placementName() string {
	if len(o.ScoreBox) > 0 {
		return placeBox
	}
	return cmp.Or(o.Placement, placeAuto)
}

// placed returns the layout with the placement that the options ask for.
func (l Layout) placed(o Options) (Layout, error) {
	name, axes := o.placementName(), len(l.Grid)
	if name == placeAuto {
		name = placeStretch
	}
	if l.Placement = nil; name == placeStretch && !o.AlignCorners {
		return l, nil
	}
	if name == placeBox && len(o.ScoreBox) != 2*axes {
		return l, badInput("score_box has %d values; expected %d, for an image of %v", len(o.ScoreBox), 2*axes, l.Grid)
	}
	p := &Placement{name, o.AlignCorners, make([]float64, axes), make([]float64, axes), Window{make([]int, axes), make(Shape, axes)}}
	for axis := range axes {
		start, end := l.span(name, axis)
		if name == placeBox {
			start, end = snap(o.ScoreBox[axis]), snap(o.ScoreBox[axes+axis])
		}
		extent, cells := float64(l.Grid[axis]), float64(l.Coarse[axis])
		if start >= extent || end <= 0 {
			return l, badInput("score_box %s lies outside the image, which is %v; expected top,left,bottom,right in its pixels", boxText(o.ScoreBox), l.Grid)
		}
		if o.AlignCorners && cells > 1 && end-start > 1 { // the outer scores lie on the centres of the outer pixels
			overhang := ((end-start-1)/(cells-1) - 1) / 2
			start, end = start-overhang, end+overhang
		}
		from, to := -start*cells/(end-start), (extent-start)*cells/(end-start)
		if (name == placePad || name == placeLetterbox) && !o.AlignCorners {
			// How the resized image was rounded is unknown, so a score across its edge may be padding.
			from, to = math.Ceil(from-rounding), math.Floor(to+rounding)
		}
		first := min(max(0, math.Floor(from+rounding)), cells-1)
		p.Start[axis], p.End[axis] = start, end
		p.Used.Origin[axis], p.Used.Shape[axis] = int(first), int(max(1, min(cells, math.Ceil(to-rounding))-first))
	}
	l.Placement = p
	return l, nil
}

// rounding is more than a coordinate's floating-point error.
const rounding = 1e-6

// snap forgives the noise in edges that were worked out from a file's header.
func snap(edge float64) float64 {
	if whole := math.Round(edge); math.Abs(edge-whole) < 0.02 {
		return whole
	}
	return edge
}

// span returns the edges of the scores along an axis, for a placement that has a name.
func (l Layout) span(name string, axis int) (start, end float64) {
	last := len(l.Grid) - 1
	height, width := float64(l.Grid[last-1])/float64(l.Coarse[last-1]), float64(l.Grid[last])/float64(l.Coarse[last])
	extent, cell := float64(l.Grid[axis]), max(height, width)
	switch {
	case name == placeExtend, name == placePad && l.onlyPadded():
		if cell = math.Ceil(cell); axis < last-1 {
			cell = math.Ceil(extent / float64(l.Coarse[axis]))
		}
	case name == placeStretch, name == placeBox, axis < last-1:
		return 0, extent
	case name == placeCrop:
		cell = min(height, width)
	}
	size := snap(cell * float64(l.Coarse[axis]))
	if name == placeLetterbox || name == placeCrop {
		if start = (extent - size) / 2; cell == 1 {
			start = math.Trunc(start) // whole pixels were added or cut, the odd one at the end
		}
	}
	return start, start + size
}

// onlyPadded reports whether the scores have the image's size, rounded up to a multiple
// of at most 32. Square ones more likely come from a network of fixed size.
func (l Layout) onlyPadded() bool {
	return !isSquare(l.Coarse) && slices.EqualFunc(l.Coarse, l.Grid, func(c, g int) bool { return c >= g && c < g+32 })
}

// edges returns where the scores start and end along an axis, in the image's pixels.
func (l Layout) edges(axis int) (start, end float64) {
	if l.Placement == nil {
		return 0, float64(l.Grid[axis])
	}
	return l.Placement.Start[axis], l.Placement.End[axis]
}

// direct reports whether each pixel has a score of its own, which needs no interpolation.
func (l Layout) direct() bool {
	for axis, extent := range l.Grid {
		if start, end := l.edges(axis); start != math.Floor(start) || start > 0 || end < float64(extent) || end-start != float64(l.Coarse[axis]) {
			return false
		}
	}
	return true
}

// Sampled returns the layout of regular samples of the whole image and scores.
func (l Layout) Sampled(image, scores Array) (Layout, error) {
	image, scores, err := l.Views(image, scores)
	if err != nil {
		return l, err
	}
	small := l
	if small.Grid, small.Coarse = image.Shape[1:], scores.Shape[1:]; l.Placement == nil {
		return small, nil
	}
	box := slices.Concat(l.Placement.Start, l.Placement.End)
	for i := range box {
		box[i] *= float64(small.Grid[i%len(l.Grid)]) / float64(l.Grid[i%len(l.Grid)])
	}
	if small, err = small.placed(Options{ScoreBox: box}); err == nil {
		small.Placement.Name = l.Placement.Name
	}
	return small, err
}

// pinOutside pins the pixels of a window that lie outside a
// score_box to the first label: what a crop leaves out is background. pins may be nil.
func (l Layout) pinOutside(w Window, pins []float32) []float32 {
	if l.Placement == nil || l.Placement.Name != placeBox {
		return pins
	}
	for axis, extent := range w.Shape {
		start, end := l.edges(axis)
		run, reach := w.Shape[axis+1:].Pixels(), max(0, 1-float64(l.Coarse[axis])/(end-start)) // as far as a stride's rounding leaves
		for i := range extent {
			if at := l.onScores(axis, w.Origin[axis]+i); at >= -reach && at <= float64(l.Coarse[axis])+reach {
				continue
			}
			if pins == nil {
				pins = slices.Repeat([]float32{-1}, w.Shape.Pixels())
			}
			for first := i * run; first < len(pins); first += extent * run {
				for j, pin := range pins[first : first+run] {
					pins[first+j] = max(pin, 0)
				}
			}
		}
	}
	return pins
}
