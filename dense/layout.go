package dense

import (
	"cmp"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

const (
	none      = -1
	fewBlocks = 128
)

// layout deals labels into the panels that go through a lattice together.
//
// No label is ever dropped. The faintest are put together at the end, where a
// whole panel of them costs nothing for as long as it stays faint.
type layout struct {
	order []int
	// Panel p has the labels order[starts[p]:starts[p+1]].
	panels []vec.Panel
	starts []int
	// The panels from strong on have only labels that were faint in the sweep before.
	strong int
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
	l.deal(labels)
	return l
}

// deal puts the first so many labels in panels of their own, and then the others.
func (l *layout) deal(strong int) {
	l.starts = []int{0}
	for _, labels := range [][]int{l.order[:strong], l.order[strong:]} {
		l.strong = len(l.panels)
		for rows := range slices.Chunk(labels, vec.Quad) {
			panel := vec.NewPanel(rows...)
			if len(l.panels) > 0 { // a filter lets only the first change its width
				panel.Slot = vec.Quad
			}
			l.panels, l.starts = append(l.panels, panel), append(l.starts, l.starts[len(l.panels)]+len(rows))
		}
	}
}

func (l *layout) labelsOf(panel int) []int { return l.order[l.starts[panel]:l.starts[panel+1]] }

// firstFaint returns the panel from which on the labels' peaks add up to less than
// a limit. It is their sum that counts, since the inferred label is credited with
// all that they lose.
func (l *layout) firstFaint(peaks []float32, limit float32) int {
	panel, _ := slices.BinarySearch(l.starts, l.countStrong(peaks, limit))
	return panel
}

func (l *layout) countStrong(peaks []float32, limit float32) int {
	for i := len(l.order) - 1; i > 0; i-- {
		if limit -= peaks[l.order[i]]; !(limit > 0) {
			return i + 1
		}
	}
	return min(1, len(l.order))
}

// usage is what one stripe saw of each label in a sweep.
type usage struct {
	peaks []vec.Peaks // by panel
	mass  []float32   // by label, from one pixel of each block
}

func newUsage(full *layout) usage {
	const apart = 32 // keeps the next stripe's sums off these cache lines
	return usage{peaks: make([]vec.Peaks, len(full.panels)+1), mass: make([]float32, len(full.order), len(full.order)+apart)}
}

func (u *usage) sample(block []float32) {
	for label := range u.mass {
		u.mass[label] += block[label*field.BlockSize]
	}
}

// next returns the layout that suits what a sweep saw, and resets the usage.
func (l *layout) next(stripes []usage, blocks int, infer bool, faint float32) *layout {
	mass := make([]float32, len(stripes[0].mass))
	peak := make([]float32, len(mass))
	for _, u := range stripes {
		vec.Add(mass, mass, u.mass)
		for p := range l.panels {
			for c, label := range l.labelsOf(p) {
				peak[label] = max(peak[label], u.peaks[p].Of(c))
			}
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
	next := &layout{order: slices.Clone(l.order), inferred: l.inferred, peaks: peak}
	if infer && l.inferred == none {
		next.inferred = max(0, slices.Index(mass, slices.Max(mass)))
		next.order = slices.DeleteFunc(next.order, func(label int) bool { return label == next.inferred })
	}
	slices.SortStableFunc(next.order, func(a, b int) int { return cmp.Compare(peak[b], peak[a]) })
	strong := next.countStrong(peak, faint)
	if blocks < fewBlocks { // a full panel costs next to nothing more, and is exact
		strong = min(len(next.order), (strong+vec.Quad-1)&^(vec.Quad-1))
	}
	next.deal(strong)
	return next
}
