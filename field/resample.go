package field

import (
	"context"
	"math"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// tap says where a fine pixel lies between two coarse ones along an axis.
type tap struct {
	before, after int
	share         float32 // of the one after
}

// tapAt uses half-pixel centres, as torch's align_corners=False does.
func (l Layout) tapAt(axis, i int) tap {
	first, last := 0, l.Coarse[axis]-1
	if p := l.Placement; p != nil {
		first, last = p.Used.Origin[axis], p.Used.Origin[axis]+p.Used.Shape[axis]-1
	}
	at := min(max(float64(first), l.onScores(axis, i)-0.5), float64(last))
	before := int(at)
	if at == float64(before) {
		return tap{before, before, 0}
	}
	return tap{before, before + 1, float32(at - float64(before))}
}

// onScores returns how far the centre of a pixel is from the start of the scores, in their own pixels.
func (l Layout) onScores(axis, i int) float64 {
	start, end := l.edges(axis)
	return (float64(i) + 0.5 - start) * float64(l.Coarse[axis]) / (end - start)
}

// nearest returns the score that a pixel lies on, or nearest to, along an axis.
func (l Layout) nearest(axis, i int) int {
	t := l.tapAt(axis, i)
	if t.share < 0.5 {
		return t.before
	}
	return t.after
}

// onImage returns the pixel that the centre of a score lies on along an axis. It may be outside the image.
func (l Layout) onImage(axis, at int) int {
	start, end := l.edges(axis)
	return int(math.Floor(start + (float64(at)+0.5)*(end-start)/float64(l.Coarse[axis])))
}

// Under returns the window of the scores that a window of the image is interpolated from.
func (l Layout) Under(w Window) Window {
	grid := l.Grid
	under := Window{make([]int, len(grid)), make(Shape, len(grid))}
	for axis := range grid {
		under.Origin[axis] = l.tapAt(axis, w.Origin[axis]).before
		under.Shape[axis] = l.tapAt(axis, w.Origin[axis]+w.Shape[axis]-1).after + 1 - under.Origin[axis]
	}
	return under
}

// resampler resizes a field by linear interpolation along each axis. Rows are
// widened once, so that a block is only a blend of two or four contiguous runs.
type resampler struct {
	wide         Field // the coarse slices and rows, at the fine width
	slices, rows []tap
	width        int
}

// newResampler serves a window of grid from the part of the coarse field under it.
func newResampler(ctx context.Context, part *Field, w Window, l Layout, threads int) (*resampler, error) {
	under, grid := l.Under(w), l.Grid
	taps := [][]tap{{{}}}
	for axis := range grid {
		along := make([]tap, w.Shape[axis])
		for i := range along {
			t := l.tapAt(axis, w.Origin[axis]+i)
			along[i] = tap{t.before - under.Origin[axis], t.after - under.Origin[axis], t.share}
		}
		taps = append(taps, along)
	}
	taps = taps[len(taps)-3:]
	columns, narrow := taps[2], part.Shape[len(grid)-1]
	lines := part.Shape.Pixels() / narrow
	r := &resampler{slices: taps[0], rows: taps[1], width: len(columns)}
	r.wide = Field{Shape{lines / part.Shape[len(grid)-2], part.Shape[len(grid)-2], r.width}, part.Channels, pool.Get[float32](part.Channels * lines * r.width)}

	lines *= part.Channels
	return r, parallel.ForSpans(ctx, threads, lines, max(1, taskElements/r.width), func(_, start, end int) {
		for line := start; line < end; line++ {
			src, dst := part.Data[line*narrow:][:narrow], r.wide.Data[line*r.width:][:len(columns)]
			for x, t := range columns {
				dst[x] = (1-t.share)*src[t.before] + t.share*src[t.after]
			}
		}
	})
}

// read writes the pixels from start to end, times gain, to the rows of a block.
func (r *resampler) read(dst []float32, start, end int, gain float32) {
	height, plane := r.wide.Shape[1], r.wide.Shape.Pixels()
	var spare [BlockSize]float32
	for i := start; i < end; {
		line, x := i/r.width, i%r.width
		z, y := r.slices[line/len(r.rows)], r.rows[line%len(r.rows)]
		run := min(end-i, r.width-x)
		at := func(slice, row int) []float32 { return r.wide.Data[(slice*height+row)*r.width+x:] }
		above, below := at(z.before, y.before), at(z.before, y.after)
		nextAbove, nextBelow := at(z.after, y.before), at(z.after, y.after)
		for k := range r.wide.Channels {
			out, from, to := dst[k*BlockSize+i-start:][:run], k*plane, k*plane+run
			vec.Axpby(out, gain*(1-y.share), above[from:to], gain*y.share, below[from:to])
			if z.share != 0 {
				vec.Axpby(spare[:run], gain*(1-y.share), nextAbove[from:to], gain*y.share, nextBelow[from:to])
				vec.Axpby(out, 1-z.share, out, z.share, spare[:run])
			}
		}
		i += run
	}
}
