package field

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/crfine/crfine/internal/fault"
)

// This file lists the ways to read two shapes as an image and its scores, and chooses among them.

// reading is one way to take an array's axes as channels and a grid.
type reading struct {
	place    string // of the channel axis
	axes     []int  // for Array.view
	channels int
	grid     Shape
}

// readings lists the ways to see a grid of so many axes in shape. Leading axes
// of extent 1 are a batch of one.
func readings(shape []int, dims int, place string) []reading {
	first := 0
	for len(shape)-first > dims+1 && shape[first] == 1 {
		first++
	}
	if len(shape)-first == dims+2 && shape[len(shape)-1] == 1 {
		shape = shape[:len(shape)-1] // (K, H, W, 1)
	}
	var found []reading
	add := func(at string, channelAxis, gridAxis int) {
		r := reading{place: at, axes: []int{channelAxis}, channels: 1, grid: slices.Clone(shape[gridAxis : gridAxis+dims])}
		if channelAxis != newAxis {
			r.channels = shape[channelAxis]
		}
		for axis := range dims {
			r.axes = append(r.axes, gridAxis+axis)
		}
		if place == axisAuto || place == at || (at == axisNone && dims == 2) {
			found = append(found, r)
		}
	}
	switch len(shape) - first {
	case dims:
		add(axisNone, newAxis, first)
	case dims + 1:
		add(axisLast, first+dims, first)
		add(axisFirst, first, first+1)
	}
	return found
}

type candidate struct {
	Layout
	image, scores reading
	fit           fit
}

// usual ranks readings that fit equally well: a picture of a few bands comes
// before a volume of a few slices, and RGB before all.
func (c candidate) usual() int {
	switch {
	case len(c.Grid) == 2 && c.Bands == 3 && c.image.place == axisLast:
		return 2
	case len(c.Grid) == 2 && c.Bands <= 4:
		return 1
	}
	return 0
}

// candidates lists the plausible readings of two shapes, and says whether the first can be an image at all.
func candidates(image, scores Shape, o Options) (found []candidate, isImage bool) {
	for _, dims := range o.dims() {
		ways := readings(scores, dims, o.LabelAxis)
		if dims == 2 {
			ways = append(ways, oneSlice(image, scores, o)...)
		}
		for _, im := range readings(image, dims, o.BandAxis) {
			if im.channels > MaxBands {
				continue
			}
			isImage = true
			for _, sc := range ways {
				l := Layout{Grid: im.grid, Coarse: sc.grid, Bands: im.channels, Channels: sc.channels, ImageAxes: im.axes, ScoreAxes: sc.axes}
				if c := (candidate{l, im, sc, o.grade(sc, im.grid)}); c.plausible(o) {
					found = append(found, c)
				}
			}
		}
	}
	return found, isImage
}

func findAxes(image, scores Shape, o Options, labelEnd func() (string, error)) (Layout, error) {
	found, isImage := candidates(image, scores, o)
	switch {
	case !isImage:
		return Layout{}, badInput("an image of shape %v cannot be read%s; expected (H, W) or (D, H, W), with an axis of 1 to %d bands before or after", image, o.constraint(), MaxBands)
	case len(found) == 0:
		return Layout{}, refuseShapes(image, scores, o)
	}
	slices.SortStableFunc(found, better)
	if inDoubt(found) {
		end, err := labelEnd()
		if err != nil {
			return Layout{}, err
		}
		found = slices.DeleteFunc(found, func(c candidate) bool { return end != axisAuto && c.scores.place != end })
	}
	layout, err := choose(found, image, scores)
	if g := layout.Grid; len(g) == 3 && o.Kind == Labels && !o.Volume && o.BandAxis == axisAuto && len(image) == 3 && (g[0] == 3 || g[2] == 3 || g[2] == 4) {
		return Layout{}, badInput("labels of shape %v could be a mask that was read as colours, or a volume; give a picture's ids as one channel, or set band_axis (--band-axis) to none for a volume", scores)
	}
	return layout, err
}

func (o Options) dims() []int {
	switch {
	case o.Volume:
		return []int{3}
	case o.Flat:
		return []int{2}
	}
	return []int{2, 3}
}

// constraint recalls, for a message, the options that ruled readings out.
func (o Options) constraint() (text string) {
	switch {
	case o.Volume:
		text = " as a volume"
	case o.Flat:
		text = " as a 2-D picture"
	}
	if o.BandAxis != axisAuto {
		text += " with band_axis " + o.BandAxis
	}
	if o.LabelAxis != axisAuto {
		text += " with label_axis " + o.LabelAxis
	}
	if o.Kind == Labels {
		text += " as hard labels, which have one channel"
	}
	return text
}

func (c candidate) plausible(o Options) bool {
	if c.fit == fitNone || (o.Kind == Labels && c.Channels > 1 && !o.independent()) {
		return false
	}
	// A loose fit is no reason to take a picture's bands for slices, nor its
	// height or width for labels.
	if len(c.Grid) == 3 && !o.Volume && c.image.place == axisNone && c.scores.place == axisNone && c.fit != fitExact && min(c.Grid[0], c.Grid[2]) <= 4 {
		return false
	}
	if len(c.Grid) == 3 && !o.Volume && c.fit != fitExact && c.Grid[2] <= 4 {
		return false
	}
	if c.fit == fitStretched && o.LabelAxis == axisAuto {
		return c.Channels <= slices.Min(c.Coarse) || c.Channels <= 4
	}
	return true
}

func better(a, b candidate) int {
	return cmp.Or(cmp.Compare(b.fit, a.fit), cmp.Compare(b.usual(), a.usual()))
}

// ties reports whether the shapes give no reason to prefer the best reading to a rival.
func ties(best, rival candidate) bool {
	// The labels of square scores can match a stride by chance.
	return better(best, rival) == 0 || (best.fit == fitDivides && rival.fit == fitCoarse && isSquare(rival.Coarse) && rival.Channels < best.Channels)
}

// inDoubt reports whether the labels may well be at the other end than in the best
// reading: that ties with it, or has fewer labels and loses only by its proportions.
func inDoubt(found []candidate) bool {
	best := found[0]
	return slices.ContainsFunc(found[1:], func(rival candidate) bool {
		return rival.image.place == best.image.place && len(rival.Grid) == len(best.Grid) && min(rival.Channels, best.Channels) > 1 &&
			(ties(best, rival) || best.fit < fitSwapped && rival.Channels < best.Channels)
	})
}

// choose takes the readings that fit, the best first.
func choose(found []candidate, image, scores Shape) (Layout, error) {
	best := found[0]
	if best.fit == fitSwapped || best.fit == fitSwappedCoarse {
		question := fault.ErrSwapped
		if len(best.Grid) == 3 {
			question = errors.New("are their axes in another order?")
		}
		return Layout{}, fmt.Errorf("%w; %w", badInput("scores of shape %v do not fit an image of shape %v", scores, image), question)
	}
	for _, rival := range found[1:] {
		switch {
		case !ties(best, rival), rival.Grid.Pixels() == best.Grid.Pixels() && rival.Channels*best.Channels == 1 && (rival.Bands*best.Bands == 1 || rival.image.place == best.image.place):
			// A lone channel reads the same wherever its axis is.
		case len(rival.Grid) != len(best.Grid):
			return Layout{}, badInput("an image of shape %v with scores of shape %v could be a volume or a picture of many bands; set band_axis (--band-axis) to none for a volume, or to first or last", image, scores)
		case rival.image.place != best.image.place:
			return Layout{}, badInput("an image of shape %v could have its bands first or last; set band_axis (--band-axis) to say which", image)
		default:
			return Layout{}, badInput("scores of shape %v fit an image of shape %v with the labels first or last; set label_axis (--label-axis) to say which", scores, image)
		}
	}
	if best.Channels > MaxLabels {
		return Layout{}, badInput("scores of shape %v have %d labels; the limit is %d", scores, best.Channels, MaxLabels)
	}
	return best.Layout, nil
}
