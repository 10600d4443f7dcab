package lattice

import (
	"context"
	"slices"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Side is where Normalize divides the filter K by its row sums D.
type Side int

// The sides.
const (
	Both    Side = iota // D^−½ K D^−½
	Input               // K D^−1
	Output              // D^−1 K
	Neither             // K
)

// Normalize makes later filters normalised. It returns the greatest row sum of K.
func (l *Lattice) Normalize(ctx context.Context, side Side, threads int) (float32, error) {
	filter := l.NewFilter(vec.Single, threads, false)
	defer filter.Release()
	if err := filter.filterOnes(ctx, threads); err != nil {
		return 0, err
	}
	row := vec.NewPanel(0)
	row.Scales[0] = l.Gain()
	norms := pool.Get[float32](l.blocks * lanes)
	greatest := make([]float32, len(l.stripes))
	err := parallel.For(ctx, threads, len(l.stripes), func(_, s int) {
		filter.Fetch(s)
		for cells := StripeCells(nil, s, l.blocks); len(cells) > 0; cells = cells[vec.CellsPerRow:] {
			sums := norms[cells[0]*vec.Cell:][:lanes]
			vec.Scale(sums, 1e-20, ones) // absent points have a sum of 0
			filter.Slice(0, s, cells, sums, &row)
			greatest[s] = max(greatest[s], vec.Max(sums))
			if side == Both {
				vec.Sqrt(sums, sums)
			}
			vec.Div(sums, ones, sums)
		}
	})
	if side == Both || side == Input {
		l.splatNorms = norms
	}
	if side == Both || side == Output {
		l.sliceNorms = norms
	}
	return slices.Max(greatest), err
}

var ones = slices.Repeat([]float32{1}, lanes)

func (f *Filter) filterOnes(ctx context.Context, threads int) error {
	var packed vec.Packed
	row := []vec.Panel{vec.NewPanel(0)}
	f.Begin(row)
	packed.Pack(ones, &row[0], 0, new(vec.Peaks))
	err := parallel.For(ctx, threads, len(f.lattice.stripes), func(worker, s int) {
		for cells := StripeCells(nil, s, f.lattice.blocks); len(cells) > 0; cells = cells[vec.CellsPerRow:] {
			f.Splat(worker, 0, s, cells, &packed)
		}
		f.Finish(worker, s)
	})
	if err != nil {
		return err
	}
	return Blur(ctx, threads, f)
}
