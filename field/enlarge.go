package field

import (
	"context"

	"github.com/crfine/crfine/internal/engine/pool"
)

// Enlarged is a [Source] that interpolates a field of cells.
type Enlarged struct {
	*resampler
	pixels int
}

// Enlarge serves a window of the grid in which each cell is step pixels wide.
// The window must reach into the first and the last cell along each axis.
func Enlarge(ctx context.Context, cells *Field, step int, w Window, threads int) (Enlarged, error) {
	l := Layout{Coarse: cells.Shape}
	for _, extent := range cells.Shape {
		l.Grid = append(l.Grid, step*extent)
	}
	r, err := newResampler(ctx, cells, w, l, threads)
	return Enlarged{r, w.Shape.Pixels()}, err
}

// Size implements [Source].
func (e Enlarged) Size() (pixels, channels int) { return e.pixels, e.wide.Channels }

// ReadBlock implements [Source].
func (e Enlarged) ReadBlock(dst []float32, block int) {
	start, end := BlockRange(block, e.pixels)
	e.read(dst, start, end, 1)
	ClearPadding(dst, end-start)
}

// Release recycles the memory. The source must not be used again.
func (e Enlarged) Release() { pool.Put(e.wide.Data) }
