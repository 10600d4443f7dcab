package field

import (
	"context"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// enlarged is a [Source] that interpolates a field of cells.
type enlarged struct {
	*resampler
	pixels int
}

// Enlarge serves a window of the grid in which each cell is step pixels wide.
// The window must reach into the first and the last cell along each axis.
// release recycles the memory, after which the source must not be used.
func Enlarge(ctx context.Context, cells *Field, step int, w Window, threads int) (_ Source, release func(), err error) {
	l := Layout{Coarse: cells.Shape}
	for _, extent := range cells.Shape {
		l.Grid = append(l.Grid, step*extent)
	}
	r, err := newResampler(ctx, cells, w, l, threads)
	return enlarged{r, w.Shape.Pixels()}, func() { pool.Put(r.wide.Data) }, err
}

// Size implements [Source].
func (e enlarged) Size() (pixels, channels int) { return e.pixels, e.wide.Channels }

// ReadBlock implements [Source].
func (e enlarged) ReadBlock(dst []float32, block int) {
	start, end := vec.BlockRange(block, e.pixels)
	e.read(dst, start, end, 1)
	vec.ClearPadding(dst, end-start)
}
