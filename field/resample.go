package field

import (
	"context"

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
func tapAt(i, fine, coarse int) tap {
	at := max(0, (float64(i)+0.5)*float64(coarse)/float64(fine)-0.5)
	before := int(at)
	if before >= coarse-1 || at == float64(before) {
		return tap{before, before, 0}
	}
	return tap{before, before + 1, float32(at - float64(before))}
}

// Under returns the window of the scores that a window of the image is interpolated from.
func (l Layout) Under(w Window) Window {
	grid, coarse := l.Grid, l.Coarse
	under := Window{make([]int, len(grid)), make(Shape, len(grid))}
	for axis := range grid {
		under.Origin[axis] = tapAt(w.Origin[axis], grid[axis], coarse[axis]).before
		under.Shape[axis] = tapAt(w.Origin[axis]+w.Shape[axis]-1, grid[axis], coarse[axis]).after + 1 - under.Origin[axis]
	}
	return under
}

// resampler enlarges a field by linear interpolation along each axis. Rows are
// widened once, so that a block is only a blend of two or four contiguous runs.
type resampler struct {
	wide         Field // the coarse slices and rows, at the fine width
	slices, rows []tap
	width        int
}

// newResampler serves a window of grid from the part of the coarse field under it.
func newResampler(ctx context.Context, part *Field, w Window, l Layout, threads int) (*resampler, error) {
	under, grid, coarse := l.Under(w), l.Grid, l.Coarse
	taps := [][]tap{{{}}}
	for axis := range grid {
		along := make([]tap, w.Shape[axis])
		for i := range along {
			t := tapAt(w.Origin[axis]+i, grid[axis], coarse[axis])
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
