package dense

import (
	"cmp"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/vec"
)

const none = -1

// layout deals labels into the panels that go through a lattice together.
//
// No label is ever dropped. The faintest are put together at the end, where a
// whole panel of them costs nothing for as long as it stays faint.
type layout struct {
	order []int
	// peaks holds each label's greatest value in the sweep before, if there was one.
	peaks []float32
	// inferred is the label that is left out, or none. It is the commonest, since
	// a pixel that has settled on it has nothing to splat.
	inferred int
}

func fullLayout(labels int) *layout {
	l := &layout{order: make([]int, labels), inferred: none}
	for label := range l.order {
		l.order[label] = label
	}
	return l
}

func (l *layout) panels() int { return (len(l.order) + vec.Quad - 1) / vec.Quad }

func (l *layout) labelsOf(panel int) []int {
	return l.order[panel*vec.Quad : min((panel+1)*vec.Quad, len(l.order))]
}

// isFaint reports whether all of a panel's labels peak below a limit. No panel of
// a first sweep counts as faint, since totals are taken from its product.
func (l *layout) isFaint(panel int, peaks []float32, limit float32) bool {
	return panel > 0 && l.peaks != nil && !slices.ContainsFunc(l.labelsOf(panel), func(label int) bool { return peaks[label] >= limit })
}

// rows returns a panel's rows of a block, with filler where it has no label.
func (l *layout) rows(panel int, block, filler []float32) vec.Panel {
	rows := vec.Panel{filler, filler, filler, filler}
	for c, label := range l.labelsOf(panel) {
		rows[c] = vec.Row(block, label)
	}
	return rows
}

// usage is what one stripe saw of each label in a sweep.
type usage struct {
	peaks []vec.Peaks // by panel
	mass  []float32   // by label, from a sample of the pixels
}

func newUsage(full *layout) usage {
	return usage{peaks: make([]vec.Peaks, full.panels()), mass: make([]float32, len(full.order))}
}

func (u *usage) sample(block []float32) {
	for label := range u.mass {
		u.mass[label] += block[label*field.BlockSize]
	}
}

// next returns the layout that suits what a sweep saw, and resets the peaks.
func (l *layout) next(stripes []usage, infer bool) *layout {
	mass := make([]float32, len(stripes[0].mass))
	peak := make([]float32, len(mass))
	for _, u := range stripes {
		vec.Add(mass, mass, u.mass)
		for i, label := range l.order {
			peak[label] = max(peak[label], u.peaks[i/vec.Quad].Of(i%vec.Quad))
		}
		clear(u.peaks)
	}
	next := &layout{order: slices.Clone(l.order), inferred: l.inferred, peaks: peak}
	if infer && l.inferred == none {
		next.inferred = max(0, slices.Index(mass, slices.Max(mass)))
		next.order = slices.DeleteFunc(next.order, func(label int) bool { return label == next.inferred })
	}
	slices.SortStableFunc(next.order, func(a, b int) int { return cmp.Compare(peak[b], peak[a]) })
	return next
}
