package dense

import (
	"cmp"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

const none = -1

// layout deals labels into the panels that go through a lattice together.
//
// No label is ever dropped. The faintest are put together at the end, where a
// whole panel of them costs nothing for as long as it stays faint.
type layout struct {
	order []int
	width int // the labels in a panel
	// peaks holds about each label's greatest value in the sweep before, if there was one.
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
	l.narrow(0)
	return l
}

// narrow makes the panels pairs if one of those holds all the labels that are not
// faint, and otherwise quads. Pairs halve the bytes that a blur moves.
func (l *layout) narrow(faint float32) {
	if l.width = vec.Pair; l.firstFaint(l.peaks, faint) > 1 {
		l.width = vec.Quad
	}
}

func (l *layout) panels() int { return (len(l.order) + l.width - 1) / l.width }

func (l *layout) labelsOf(panel int) []int {
	return l.order[panel*l.width : min((panel+1)*l.width, len(l.order))]
}

// firstFaint returns the panel from which on the labels' peaks add up to less than
// a limit. It is their sum that counts, since the inferred label is credited with
// all that they lose. No panel of a first sweep is faint, as totals are taken from
// its product.
func (l *layout) firstFaint(peaks []float32, limit float32) int {
	if l.peaks == nil {
		return l.panels()
	}
	for panel := l.panels() - 1; panel > 0; panel-- {
		for _, label := range l.labelsOf(panel) {
			limit -= peaks[label]
		}
		if !(limit > 0) {
			return panel + 1
		}
	}
	return 1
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
	mass  []float32   // by label, from one pixel of each block
}

func newUsage(full *layout) usage {
	const apart = 32 // keeps the next stripe's sums off these cache lines
	return usage{peaks: make([]vec.Peaks, (len(full.order)+1)/vec.Pair), mass: make([]float32, len(full.order), len(full.order)+apart)}
}

func (u *usage) sample(block []float32) {
	for label := range u.mass {
		u.mass[label] += block[label*field.BlockSize]
	}
}

// next returns the layout that suits what a sweep saw, and resets the usage.
func (l *layout) next(stripes []usage, blocks int, infer bool) *layout {
	mass := make([]float32, len(stripes[0].mass))
	peak := make([]float32, len(mass))
	for _, u := range stripes {
		vec.Add(mass, mass, u.mass)
		for i, label := range l.order {
			peak[label] = max(peak[label], u.peaks[i/l.width].Of(i%l.width))
		}
		clear(u.peaks)
		clear(u.mass)
	}
	// A label that is near its peak everywhere would be missed at every pixel, and
	// not just at a few, so it counts as stronger.
	const spread = 10
	for label := range peak {
		peak[label] = max(peak[label], spread*mass[label]/float32(blocks))
	}
	next := &layout{order: slices.Clone(l.order), width: l.width, inferred: l.inferred, peaks: peak}
	if infer && l.inferred == none {
		next.inferred = max(0, slices.Index(mass, slices.Max(mass)))
		next.order = slices.DeleteFunc(next.order, func(label int) bool { return label == next.inferred })
	}
	slices.SortStableFunc(next.order, func(a, b int) int { return cmp.Compare(peak[b], peak[a]) })
	return next
}
