package input

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
)

const (
	// leastApart is the fewest steps from cell to cell between two ids that share a channel.
	leastApart = 4
	// unreached is the distance to a channel that has no id within a byte's worth of steps.
	unreached = math.MaxUint8
)

// ShareOptions says how the ids of hard labels are given channels.
type ShareOptions struct {
	// Channels is how many are used before any is shared. More are added where ids crowd.
	Channels int
	// Cell is the width of a cell in pixels, along each axis.
	Cell []float64
	// Allow returns an error if there is no room for so many channels.
	Allow func(channels int) error
}

// Sharing gives hard labels that lie far apart the same channel, so that the cost
// of a CRF follows how many ids are near a pixel, and not how many there are.
//
// Its last channel is no id's. It stands for all those that a pixel has no channel for.
type Sharing struct {
	// Meaning is that of the ids.
	field.Meaning
	// channelOf is by label number, and so is widths, in cells.
	channelOf []field.Label
	widths    []int
	// cells is the grid of cells, as a volume. offsets has, for each of three axes and each
	// pixel along it, that axis's part of the number of the pixel's cell.
	cells   [3]int
	offsets [3][]int
	// For each channel and cell, the nearest label that has the channel and the steps to it.
	nearest [][]field.Label
	steps   [][]uint8
}

// SharedScores is [field.Part.Scores] for hard labels, with a [Sharing]'s channels for labels.
func (v View) SharedScores(ctx context.Context, valid []bool, o ShareOptions) (s *field.Scores, sh *Sharing, err error) {
	v.Relabel = func(hard, pins []float32, nearest func(axis, pixel int) int) (int, error) {
		var scoreOffsets [3][]int
		sh, scoreOffsets = v.newSharing(o.Cell, nearest)
		err := sh.share(ctx, hard, pins, scoreOffsets, len(v.Layout.Grid), o)
		return len(sh.steps) + 1, err
	}
	s, err = v.Scores(ctx, valid)
	return s, sh, err
}

// share turns the label numbers that have been loaded, and the pins, into channels.
func (sh *Sharing) share(ctx context.Context, hard, pins []float32, scoreOffsets [3][]int, axes int, o ShareOptions) error {
	cellsOf := make([][]int32, sh.Labels)
	occupy(cellsOf, hard, scoreOffsets)
	occupy(cellsOf, pins, sh.offsets)
	if err := sh.assign(ctx, cellsOf, o); err != nil {
		return err
	}
	for label, cells := range cellsOf {
		sh.widths[label] = int(math.Pow(float64(len(cells)), 1/float64(axes)))
	}
	for _, labels := range [][]float32{hard, pins} {
		for i, label := range labels {
			if label >= 0 {
				labels[i] = float32(sh.channelOf[int(label)])
			}
		}
	}
	return nil
}

// newSharing lays cells over the view's scores, which may be coarser than its pixels.
// It also returns the offsets of the scores.
func (v View) newSharing(cell []float64, nearest func(axis, pixel int) int) (sh *Sharing, scoreOffsets [3][]int) {
	m, p := v.Meaning, v.Layout
	sh = &Sharing{Meaning: m, channelOf: make([]field.Label, m.Labels), widths: make([]int, m.Labels), cells: [3]int{1, 1, 1}, offsets: [3][]int{{0}, {0}, {0}}}
	scoreOffsets = sh.offsets
	under, stride := p.Under(v.Window), 1
	for axis, extent := range slices.Backward(under.Shape) {
		covered := float64(p.Grid[axis])
		if p.Placement != nil {
			covered = p.Placement.End[axis] - p.Placement.Start[axis]
		}
		at, width := axis+3-len(p.Grid), max(1, int(math.Round(cell[axis]*float64(p.Coarse[axis])/covered)))
		scoreOffsets[at], sh.offsets[at] = make([]int, extent), make([]int, v.Window.Shape[axis])
		for i := range extent {
			scoreOffsets[at][i] = i / width * stride
		}
		for i := range sh.offsets[at] {
			sh.offsets[at][i] = scoreOffsets[at][nearest(axis, v.Window.Origin[axis]+i)-under.Origin[axis]]
		}
		sh.cells[at] = (extent + width - 1) / width
		stride *= sh.cells[at]
	}
	return sh, scoreOffsets
}

// occupy adds to the cells of each label those in which a map, which may be nil, has it.
func occupy(cellsOf [][]int32, labels []float32, offsets [3][]int) {
	width, height := len(offsets[2]), len(offsets[1])
	for line := range len(labels) / width {
		first, lastLabel, lastCell := offsets[0][line/height]+offsets[1][line%height], float32(-1), 0
		for x, label := range labels[line*width:][:width] {
			if cell := first + offsets[2][x]; label >= 0 && (label != lastLabel || cell != lastCell) {
				cellsOf[int(label)], lastLabel, lastCell = append(cellsOf[int(label)], int32(cell)), label, cell
			}
		}
	}
}

// assign gives each label in turn the channel whose other labels are farthest from it.
func (sh *Sharing) assign(ctx context.Context, cellsOf [][]int32, o ShareOptions) error {
	var order []int
	for label, cells := range cellsOf {
		if slices.Sort(cells); len(cells) > 0 {
			cellsOf[label], order = slices.Compact(cells), append(order, label)
		}
	}
	// Large labels have the most votes, and choose first. Those of a size come in a
	// scattered order, in which each has only its own surroundings to claim.
	rank := func(label int) (size int, scattered uint32) {
		return math.Ilogb(float64(len(cellsOf[label]))) / 2, uint32(label) * 2654435769
	}
	slices.SortFunc(order, func(a, b int) int {
		sizeA, placeA := rank(a)
		sizeB, placeB := rank(b)
		return cmp.Or(sizeB-sizeA, cmp.Compare(placeA, placeB))
	})
	var queue []int32
	for _, label := range order {
		channel, apart := sh.farthest(cellsOf[label])
		if apart < leastApart || len(sh.steps) < o.Channels {
			if err := o.Allow(len(sh.steps) + 2); err != nil {
				return err
			}
			channel = sh.addChannel()
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		sh.channelOf[label] = field.Label(channel)
		queue = sh.claim(field.Label(label), append(queue[:0], cellsOf[label]...))
	}
	if len(order) == 0 { // all is unknown, and gets the first label
		sh.addChannel()
	}
	return nil
}

func (sh *Sharing) addChannel() int {
	count := field.Shape(sh.cells[:]).Pixels()
	sh.nearest, sh.steps = append(sh.nearest, make([]field.Label, count)), append(sh.steps, slices.Repeat([]uint8{unreached}, count))
	return len(sh.steps) - 1
}

// farthest returns the channel that is the most steps from some cells, and those steps.
func (sh *Sharing) farthest(cells []int32) (channel int, apart uint8) {
	for c, steps := range sh.steps {
		least := uint8(unreached)
		for _, cell := range cells {
			if least = min(least, steps[cell]); least <= apart {
				break
			}
		}
		if least > apart {
			channel, apart = c, least
		}
	}
	return channel, apart
}

// claim spreads a label from its own cells over all that it is the nearest of its channel to.
func (sh *Sharing) claim(label field.Label, queue []int32) []int32 {
	nearest, steps := sh.nearest[sh.channelOf[label]], sh.steps[sh.channelOf[label]]
	for _, cell := range queue {
		nearest[cell], steps[cell] = label, 0
	}
	for next := 0; next < len(queue) && steps[queue[next]] < unreached-1; next++ {
		cell, stride := queue[next], int32(1)
		for axis, rest, far := 2, cell, steps[cell]+1; axis >= 0 && int(stride) < len(steps); axis-- {
			extent := int32(sh.cells[axis])
			at := rest % extent
			if to := cell - stride; at > 0 && steps[to] > far {
				nearest[to], steps[to], queue = label, far, append(queue, to)
			}
			if to := cell + stride; at < extent-1 && steps[to] > far {
				nearest[to], steps[to], queue = label, far, append(queue, to)
			}
			rest, stride = rest/extent, stride*extent
		}
	}
	return queue
}

// Cells fills cells with those of the pixels from start on.
func (sh *Sharing) Cells(cells []int, start int) {
	width, height := len(sh.offsets[2]), len(sh.offsets[1])
	for line, x := start/width, start%width; len(cells) > 0; line, x = line+1, 0 {
		first, run := sh.offsets[0][line/height]+sh.offsets[1][line%height], min(len(cells), width-x)
		for j, offset := range sh.offsets[2][x : x+run] {
			cells[j] = first + offset
		}
		cells = cells[run:]
	}
}

// Nearest returns the label that a channel stands for in a cell, and how many steps
// away it is, less its own width: a large label bears on pixels farther off.
func (sh *Sharing) Nearest(channel, cell int) (label field.Label, steps int) {
	label = sh.nearest[channel][cell]
	if steps = int(sh.steps[channel][cell]); steps == unreached {
		return label, steps
	}
	return label, max(0, steps-sh.widths[label])
}

// Pooled returns for each channel the mean of a value of its labels, by the cells that they lie in.
// The last channel gets 0. Values that are nil count as 1.
func (sh *Sharing) Pooled(values []float64) []float64 {
	means := make([]float64, len(sh.steps)+1)
	for c, steps := range sh.steps {
		count := 0.0
		for cell := 0; cell < len(steps) && values != nil; cell++ {
			if steps[cell] == 0 {
				means[c], count = means[c]+values[sh.nearest[c][cell]], count+1
			}
		}
		if means[c] /= count; count == 0 {
			means[c] = 1
		}
	}
	return means
}
