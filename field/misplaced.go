package field

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

// This file asks an image whether its scores were padded or cropped, and not stretched.

// rivals lists the placements that are weighed against stretching.
var rivals = [...]string{placePad, placeLetterbox, placeCrop, placeExtend}

const (
	// imageSide and scoreSide bound the samples that are compared.
	imageSide, scoreSide = 48, 64
	// leastShift is the share of the image by which a placement must move the mask for colours to tell.
	leastShift = 0.04
	// mostCheckedPixels leaves out mosaics, which no network takes whole.
	mostCheckedPixels = 1 << 26
)

// suspicion is what some inputs say for one placement. Each field is a sum over them.
type suspicion struct {
	// padded counts the inputs in which the placement has padding. Seams has, for those whose
	// padding is constant, the share of the scores just within it that differ from that.
	padded, seams float64
	// compared counts the inputs whose colours were asked, and quiet those with one label all over the padding.
	compared, quiet float64
	// fit is how well the mask follows the colours, and gain by how much better than stretched.
	fit, gain, gainSquares float64
}

// suspicions has one for each of the rivals.
type suspicions [len(rivals)]suspicion

func (s *suspicions) join(other suspicions) {
	for i, o := range other {
		p := &s[i]
		p.padded, p.seams, p.compared, p.quiet = p.padded+o.padded, p.seams+o.seams, p.compared+o.compared, p.quiet+o.quiet
		p.fit, p.gain, p.gainSquares = p.fit+o.fit, p.gain+o.gain, p.gainSquares+o.gainSquares
	}
}

// severalInputs is the fewest from which evidence counts by its mean and spread.
const severalInputs = 4

func (s suspicion) hasSeam() bool {
	return s.padded > 0 && (s.seams >= 0.9*s.padded || s.padded >= severalInputs && s.seams >= 0.3*s.padded)
}

// followsColours has its limits from `python -m bench.placement`. Blurry masks, such as activation maps,
// gain from any placement that shrinks them, so a gain counts only with quiet padding or a close fit.
func (s suspicion) followsColours() bool {
	if s.compared == 0 {
		return false
	}
	gain, fit, quiet := s.gain/s.compared, s.fit/s.compared, s.quiet >= 0.9*s.compared
	if s.compared < severalInputs {
		return quiet && gain >= 0.3 && fit >= 0.6
	}
	spread := math.Sqrt(max(0, s.gainSquares-s.compared*gain*gain) / (s.compared - 1))
	sureness := gain / (spread + 0.05) * math.Sqrt(s.compared)
	return quiet && gain >= 0.04 && sureness >= 1.2 || gain >= 0.08 && sureness >= 2 && fit >= 0.42
}

// refuse returns an error if the placement with the most evidence has enough of it.
func (s *suspicions) refuse() error {
	weight := func(s suspicion) float64 { return s.seams + s.gain }
	best := 0
	for i := range s {
		if weight(s[i]) > weight(s[best]) {
			best = i
		}
	}
	reason := "are constant exactly where %[1]s has padding"
	switch {
	case s[best].hasSeam():
	case s[best].followsColours():
		reason = "follow the image's colours far better with %[1]s"
	default:
		return nil
	}
	return badInput("the scores do not seem stretched over the image, as they %s; set placement (--placement) to %s, or to stretch if they are", fmt.Sprintf(reason, rivals[best]), rivals[best])
}

// checkPlacement refuses one input that speaks against stretching. In a dataset only a seam can
// do that, and only if the inputs that it was settled from did not tell.
func (v Part) checkPlacement(ctx context.Context) error {
	d := v.Options.Dataset
	if d != nil && d.Stretched {
		return nil
	}
	s, err := v.suspect(ctx, d != nil)
	return cmp.Or(err, s.refuse())
}

// inDoubt reports whether the view is a whole picture whose scores may have any placement.
func (v Part) inDoubt() bool {
	l := v.Layout
	grid, coarse := Shape(v.Arrays.Image.Shape[1:]), Shape(v.Arrays.Scores.Shape[1:])
	return v.Options.placementName() == placeAuto && len(grid) == 2 && grid.Equal(l.Grid) && coarse.Equal(l.Coarse) &&
		!grid.Equal(coarse) && !divides(coarse, grid) && grid.Pixels() <= mostCheckedPixels && min(slices.Min(grid), slices.Min(coarse)) >= 8
}

// mostWitnesses is as many inputs of a dataset as are asked.
const mostWitnesses = 16

// undecided reports whether more inputs might show that a placement is the right one.
func (s *suspicions) undecided() bool {
	return slices.ContainsFunc(s[:], func(s suspicion) bool {
		return max(s.padded, s.compared) < mostWitnesses && (s.seams > 0 || s.compared > 0 && s.gain > 0.04*s.compared-0.15 && (s.quiet == s.compared || s.gain > 0.05*s.compared-0.1))
	})
}

// compared reports whether the colours of any input were asked.
func (s *suspicions) compared() bool {
	return slices.ContainsFunc(s[:], func(s suspicion) bool { return s.compared > 0 })
}

// suspect compares the placements on a sample of a whole input.
// With onlySeams it leaves the image unread.
func (v Part) suspect(ctx context.Context, onlySeams bool) (all suspicions, err error) {
	l := v.Layout
	if !v.inDoubt() {
		return all, nil
	}
	var sample *glimpse
	for i, name := range rivals {
		rival, _ := l.placed(Options{Placement: name}) // only a box can be wrong
		axis, shift := rival.shift()
		if name == placeExtend && shift*float64(l.Grid[axis]) >= 64 { // no network pads to a larger multiple
			continue
		}
		s := &all[i]
		if s.padded, s.seams, err = rival.seam(ctx, v.Meaning.scores(v.Arrays.Scores)); err != nil {
			return all, err
		}
		if onlySeams || shift < leastShift {
			continue
		}
		if sample == nil {
			if sample, err = v.glimpse(ctx); err != nil {
				return all, err
			}
		}
		if slices.Min(sample.labels) < slices.Max(sample.labels) {
			s.compared, s.quiet, s.fit = 1, sample.quiet(rival), sample.fit(rival, axis)
			s.gain = s.fit - sample.fit(l, axis)
			s.gainSquares = s.gain * s.gain
		}
	}
	return all, nil
}

// shift returns the axis along which the scores' edges are farthest from the image's, and how far, as a share of it.
func (l Layout) shift() (along int, most float64) {
	for axis, extent := range l.Grid {
		start, end := l.edges(axis)
		if shift := (math.Abs(start) + math.Abs(end-float64(extent))) / float64(extent); shift > most {
			along, most = axis, shift
		}
	}
	return along, most
}

// seam returns 1 if the placement has padding. If that is constant, it also returns the
// share of the scores just within it that have another value.
func (l Layout) seam(ctx context.Context, scores Array) (padded, seam float64, err error) {
	const blur, mostChannels, mostPlaces = 2, 32, 32 // resizing mixes the lines next to the edge
	used := l.Placement.Used
	var filler []float32
	// differing returns the share of a line of the scores that is not like the first padding.
	differing := func(axis, at int) float64 {
		origin, shape := slices.Concat([]int{0}, used.Origin), slices.Concat([]int{min(scores.Shape[0], mostChannels)}, used.Shape)
		origin[1+axis], shape[1+axis] = at, 1
		var line *Field
		if err == nil {
			line, err = scores.Crop(origin, shape).sample(ctx, mostPlaces, 1)
		}
		if err != nil {
			return 0
		}
		others := make([]int, line.Shape.Pixels())
		for k := range line.Channels {
			if len(filler) == k {
				filler = append(filler, line.Plane(k)[0])
			}
			for i, v := range line.Plane(k) {
				others[i] |= oneIf(math.Float32bits(v) != math.Float32bits(filler[k]))
			}
		}
		return float64(sumOf(others)) / float64(len(others))
	}
	var bare [][2]int // the outer lines that are not padding
	var hasPadding [2]bool
	seam = 1
	for axis, extent := range l.Coarse {
		first, last := used.Origin[axis], used.Origin[axis]+used.Shape[axis]-1
		for _, side := range [][3]int{{0, first, -1}, {extent - 1, last, 1}} {
			outer, edge, outwards := side[0], side[1], side[2]
			if padded == 0 {
				filler = nil
			}
			switch width := (outer - edge) * outwards; {
			case width == 0 || used.Shape[axis] <= 2*blur || width < blur && differing(axis, outer) > 0:
				bare = append(bare, [2]int{axis, outer})
			case differing(axis, outer)+differing(axis, edge+outwards*min(width, blur+1)) > 0:
				return 1, 0, err
			default:
				padded, hasPadding[axis], seam = 1, true, min(seam, differing(axis, edge-outwards*blur))
			}
		}
	}
	// The same value on the opposite side is another placement, and all around it is a frame.
	constant := func(line [2]int) bool { return differing(line[0], line[1]) == 0 }
	if padded == 0 || slices.ContainsFunc(bare, func(line [2]int) bool { return hasPadding[line[0]] && constant(line) }) || len(slices.DeleteFunc(bare, constant)) == 0 {
		seam = 0
	}
	return padded, seam, err
}
