package solver

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// In a Potts model with attraction W, a label whose probability nowhere exceeds p
// gathers at most pW from its own votes, and others' votes only lower it. So going
// without its votes changes it by about p²W at most. Such labels are lumped into
// one row that receives no votes, and take their shares of it again at the end.
const (
	lumpError = 5e-3 // the most that p²W may be
	lumpPeak  = 0.03 // the most that p may be
	// lumpMass limits the sum of the lumped labels' p. Mean field needs no limit,
	// since a softmax treats the lump exactly as it does its members.
	lumpMass = 0.1
)

// solvePruned is solve, on only the labels that can matter.
func solvePruned(ctx context.Context, model Model, unary field.Source, options Options, result *Result) error {
	l, err := lumpLabels(ctx, model, unary, options.withDefaults())
	if err != nil {
		return err
	}
	if l == nil {
		result.wantCompact(options, unary, nil)
		return solve(ctx, model, unary, options, result, result.write)
	}
	if result.wantCompact(options, l.unary, l.kept); result.Compact != nil {
		result.Compact.owned = l.unary
	} else {
		defer l.unary.release()
	}
	options.lumped = true
	return solve(ctx, l.Model, l.unary, options, result, func(block int, x []float32, _ []field.Label) { l.expand(result, block, x) })
}

// prunable reports whether the argument above holds for a method, and nothing
// is asked for that counts every label.
func (o Options) prunable() bool {
	return !o.KeepLabels && !o.Trace && !o.Bounds && o.record == nil && o.Rounding == Nearest && o.Iterations > 1 &&
		o.Start == nil && o.Regularizer == nil && o.Lambda <= 1 && len(o.Steps) == 0
}

// lumped is a model over the kept labels and, last, the lump.
type lumped struct {
	Model
	kept     []int
	unary    *blocks
	original field.Source
}

// lumpLabels returns nil if there is too little to gain.
func lumpLabels(ctx context.Context, model Model, unary field.Source, o Options) (*lumped, error) {
	full, canRestrict := model.(attractive)
	pixels, labels := model.Size()
	if !canRestrict || labels <= vec.Quad || !o.prunable() {
		return nil, nil
	}
	attractions := full.Attractions()
	if attractions == nil {
		return nil, nil
	}
	// A sample nearly always finds the labels to keep, and one pass then checks them as it lumps the rest.
	gaps, err := sampleGaps(ctx, unary, o.Threads)
	var l *lumped
	for gaps != nil {
		kept := keptLabels(gaps, attractions, o)
		if l != nil && slices.Equal(kept, l.kept) {
			l.Model, err = full.Restrict(append(kept, unrelated))
			return l, err
		}
		if l != nil {
			l.unary.release()
		}
		if len(kept) == 0 || 4*(len(kept)+1) > 3*labels { // a copy of the energies would cost more than it saves
			break
		}
		l = &lumped{kept: kept, unary: newBlocks(pixels, len(kept)+1), original: unary}
		gaps, err = l.take(ctx, o.Threads)
	}
	return nil, err
}

// sampleGaps returns how near each label comes to being the best, in a few evenly spaced blocks.
func sampleGaps(ctx context.Context, unary field.Source, threads int) ([]float64, error) {
	const step = 11
	pixels, labels := unary.Size()
	seen := newGaps(threads, pixels, labels)
	err := blockwise.Each(ctx, threads, max(1, pixels/step), labels, func(worker, sample int, u []float32) {
		block := min(sample*step, vec.Blocks(pixels)-1)
		var best, unused [field.BlockSize]float32
		unary.ReadBlock(u, block)
		repeatFirst(u, block, pixels)
		leastOf(best[:], u)
		for label := range labels {
			seen[worker][label].Lump(unused[:], vec.Row(u, label), best[:])
		}
	})
	return seen.least(err)
}

// repeatFirst fills a block's padding with its first pixel, as zeros would make every label a best one.
func repeatFirst(u []float32, block, pixels int) {
	start, end := vec.BlockRange(block, pixels)
	for row := range slices.Chunk(u, field.BlockSize) {
		for j := end - start; j < len(row); j++ {
			row[j] = row[0]
		}
	}
}

// take stores the kept labels' energies and the lump's. It returns how near each
// label comes to the best kept one.
func (l *lumped) take(ctx context.Context, threads int) ([]float64, error) {
	pixels, labels := l.original.Size()
	seen, lump := newGaps(threads, pixels, labels), len(l.kept)
	err := blockwise.Each(ctx, threads, pixels, labels, func(worker, block int, scratch []float32) {
		var best, sums, unused [field.BlockSize]float32
		u, stored := storedRows(l.original, block)
		if !stored {
			l.original.ReadBlock(scratch, block)
			repeatFirst(scratch, block, pixels)
			u = vec.RowsOf(scratch)
		}
		compact := l.unary.at(block)
		for row, label := range l.kept {
			copy(vec.Row(compact, row), u.At(label))
		}
		leastOf(best[:], compact[:lump*field.BlockSize])
		for label, row := 0, 0; label < labels; label++ {
			into := sums[:]
			if row < lump && l.kept[row] == label {
				into, row = unused[:], row+1
			}
			seen[worker][label].Lump(into, u.At(label), best[:])
		}
		vec.Log(sums[:], sums[:])
		vec.Sub(vec.Row(compact, lump), best[:], sums[:])
		start, end := vec.BlockRange(block, pixels)
		vec.ClearPadding(compact, end-start)
	})
	gaps, err := seen.least(err)
	if gaps == nil || slices.ContainsFunc(l.kept, func(label int) bool { return gaps[label] < 0 }) { // an energy is below −forbidden
		l.unary.release()
		return nil, err
	}
	return gaps, nil
}

// leastOf sets a row to the least of each column, within the range that a solver takes.
func leastOf(best, u []float32) {
	vec.MinRows(best, u)
	vec.Clamp(best, best, -forbidden, forbidden)
}

// gaps is what each worker has seen of each label.
type gaps [][]vec.Gap

func newGaps(threads, pixels, labels int) gaps {
	seen := make(gaps, blockwise.Workers(threads, pixels))
	for worker := range seen {
		seen[worker] = slices.Repeat([]vec.Gap{vec.NewGap()}, labels)
	}
	return seen
}

// least returns each label's gap, or nil if the energies have a fault, which the solver reports.
func (g gaps) least(err error) ([]float64, error) {
	least := slices.Repeat([]float64{math.Inf(1)}, len(g[0]))
	for _, seen := range g {
		for label := range least {
			least[label] = min(least[label], float64(seen[label].Least()))
		}
	}
	if err != nil || slices.ContainsFunc(least, math.IsNaN) {
		return nil, err
	}
	return least, nil
}

// keptLabels lumps labels from the faintest up, and returns the others in order.
func keptLabels(gaps, attractions []float64, o Options) (kept []int) {
	labels := make([]int, len(gaps))
	for label := range labels {
		labels[label] = label
	}
	slices.SortStableFunc(labels, func(a, b int) int { return cmp.Compare(gaps[b], gaps[a]) })
	room, method := lumpMass, o.Method
	if method == convexFW { // whose added term favours faint labels, by up to W
		room = min(lumpMass, math.Exp(-(1+lumpMass)*slices.Max(attractions)))
	}
	for _, label := range labels {
		peak := math.Exp(-gaps[label])
		if method == binaryEntropyFW { // whose tails fall half as fast
			peak = math.Sqrt(peak)
		}
		faint := peak <= min(lumpPeak, math.Sqrt(lumpError/attractions[label]))
		// A label with no votes to lose need only be nowhere the best, unless its
		// probabilities are to be decided on.
		beaten := attractions[label] == 0 && peak < 1 && !o.Compact
		if method == MeanField && (faint || beaten) || faint && peak <= room {
			room -= peak
		} else {
			kept = append(kept, label)
		}
	}
	slices.Sort(kept)
	return kept
}

// expand writes a block of the lumped solution to the result.
func (l *lumped) expand(result *Result, block int, x []float32) {
	result.Compact.write(block, x)
	if result.Labels != nil {
		start, end := vec.BlockRange(block, len(result.Labels))
		labels := result.Labels[start:end]
		vec.ArgMax(labels, x[:len(l.kept)*field.BlockSize])
		for j, row := range labels {
			labels[j] = field.Label(l.kept[row])
		}
	}
	if result.Probs == nil {
		return
	}
	scratch := pool.Get[float32](result.Probs.Channels * field.BlockSize)
	defer pool.Put(scratch)
	energies, stored := storedRows(l.original, block)
	if !stored {
		l.original.ReadBlock(scratch, block)
		energies = vec.RowsOf(scratch)
	}
	pixels, lump, row := result.Probs.Shape.Pixels(), len(l.kept), 0
	start, end := vec.BlockRange(block, pixels)
	total, share := vec.Row(l.unary.at(block), lump), vec.Row(x, lump)
	for label := range result.Probs.Channels {
		plane := result.Probs.Data[label*pixels:][:pixels]
		if row < lump && l.kept[row] == label {
			vec.Prefetch(plane[end:min(end+field.BlockSize, pixels)])
			copy(plane[start:end], vec.Row(x, row))
			row++
		} else {
			vec.ExpBelow(plane[start:end], energies.At(label), total, share)
		}
	}
}
