package lattice

import (
	"context"
	"slices"

	"github.com/crfine/crfine/internal/parallel"
	"github.com/crfine/crfine/internal/pool"
	"github.com/crfine/crfine/internal/vec"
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

// Normalize folds a normalisation into the weights, so that filtering pays
// nothing for it. It returns the greatest row sum from before.
func (l *Lattice) Normalize(ctx context.Context, side Side, threads int) (float32, error) {
	filter := l.NewFilter(1, threads, false)
	defer filter.Release()
	if err := filter.filterOnes(ctx); err != nil {
		return 0, err
	}
	original := l.splatWeights
	scaled := original
	if side == Input || side == Output {
		scaled = pool.Get[float32](len(original))
	}
	greatest := make([]float32, len(l.stripes))
	err := parallel.For(ctx, threads, len(l.stripes), func(_, s int) {
		var sums, unused [lanes]float32
		rows := vec.Panel{sums[:], unused[:], unused[:], unused[:]}
		for block, end := StripeBlocks(s, l.blocks); block < end; block++ {
			vec.Affine(sums[:], 0, ones, 1e-20) // absent points have a sum of 0
			filter.Slice(0, s, block, &rows, [quad]float32{1})
			greatest[s] = max(greatest[s], vec.Max(sums[:]))
			if side == Neither {
				continue
			}
			if side == Both {
				vec.Sqrt(sums[:], sums[:])
			}
			vec.Div(sums[:], ones, sums[:])
			for corner := range l.corners {
				vec.Mul(vec.Row(ofBlock(l, scaled, block), corner), vec.Row(ofBlock(l, original, block), corner), sums[:])
			}
		}
	})
	if side == Input {
		l.splatWeights = scaled
	} else {
		l.sliceWeights = scaled
	}
	return slices.Max(greatest), err
}

var ones = slices.Repeat([]float32{1}, lanes)

func (f *Filter) filterOnes(ctx context.Context) error {
	var packed vec.Packed
	packed.Pack(&vec.Panel{ones, ones, ones, ones}, 0, new(vec.Peaks))
	err := parallel.For(ctx, f.threads, len(f.lattice.stripes), func(worker, s int) {
		for block, end := StripeBlocks(s, f.lattice.blocks); block < end; block++ {
			f.Splat(worker, 0, s, block, &packed)
		}
		f.Finish(worker, s)
	})
	if err != nil {
		return err
	}
	return f.Blur(ctx)
}
