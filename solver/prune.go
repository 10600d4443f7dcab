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
	gaps, err := leastGaps(ctx, unary, o.Threads)
	if gaps == nil {
		return nil, err
	}
	kept := keptLabels(gaps, attractions, o)
	if len(kept) == 0 || 4*(len(kept)+1) > 3*labels { // a copy of the energies would cost more than it saves
		return nil, nil
	}
	l := &lumped{kept: kept, unary: newBlocks(pixels, len(kept)+1), original: unary}
	if l.Model, err = full.Restrict(append(slices.Clone(kept), unrelated)); err != nil {
		return nil, err
	}
	return l, blockwise.Read(ctx, o.Threads, unary, func(_, block int, u []float32) {
		compact := l.unary.at(block)
		for i, label := range kept {
			copy(vec.Row(compact, i), vec.Row(u, label))
		}
		vec.SoftMinRows(vec.Row(compact, len(kept)), l.withoutKept(u))
	})
}

// leastGaps returns how near each label comes to being some pixel's best. It
// returns nil if the energies have a fault, which the solver then reports.
func leastGaps(ctx context.Context, unary field.Source, threads int) ([]float64, error) {
	pixels, labels := unary.Size()
	seen := make([]vec.Gaps, blockwise.Workers(threads, pixels))
	for worker := range seen {
		seen[worker] = vec.NewGaps(labels)
	}
	faulty := make([]bool, len(seen))
	err := blockwise.Read(ctx, threads, unary, func(worker, block int, u []float32) {
		start, end := field.BlockRange(block, pixels)
		for label := 0; label < labels && end-start < field.BlockSize; label++ {
			row := vec.Row(u, label)
			for j := end - start; j < len(row); j++ {
				row[j] = row[0] // zeros would make every label a best one
			}
		}
		if acceptable := seen[worker].Add(u) > -forbidden; !acceptable {
			faulty[worker] = true
		}
	})
	if err != nil || slices.Contains(faulty, true) {
		return nil, err
	}
	gaps := make([]float64, labels)
	for label := range gaps {
		gaps[label] = math.Inf(1)
		for _, g := range seen {
			gaps[label] = min(gaps[label], float64(g.Of(label)))
		}
	}
	return gaps, nil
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
		if method == BinaryEntropyFW { // whose tails fall half as fast
			peak = math.Sqrt(peak)
		}
		faint := peak <= min(lumpPeak, math.Sqrt(lumpError/attractions[label]))
		// A label with no votes to lose need only be nowhere the best, unless its
		// probabilities are to be decided on.
		beaten := attractions[label] == 0 && peak < 1 && o.Want&WantCompact == 0
		if method == MeanField && (faint || beaten) || faint && peak <= room {
			room -= peak
		} else {
			kept = append(kept, label)
		}
	}
	slices.Sort(kept)
	return kept
}

var forbiddenRow = slices.Repeat([]float32{forbidden}, field.BlockSize)

// withoutKept forbids the kept labels in a block of energies.
func (l *lumped) withoutKept(u []float32) []float32 {
	for _, label := range l.kept {
		copy(vec.Row(u, label), forbiddenRow)
	}
	return u
}

// expand writes a block of the lumped solution to the result.
func (l *lumped) expand(result *Result, block int, x []float32) {
	result.Compact.write(block, x)
	if result.Labels != nil {
		start, end := field.BlockRange(block, len(result.Labels))
		labels := result.Labels[start:end]
		vec.ArgMax(labels, x[:len(l.kept)*field.BlockSize])
		for j, row := range labels {
			labels[j] = field.Label(l.kept[row])
		}
	}
	if result.Probs == nil {
		return
	}
	shares := pool.Get[float32](result.Probs.Channels * field.BlockSize)
	defer pool.Put(shares)
	l.original.ReadBlock(shares, block)
	vec.Softmax(shares, l.withoutKept(shares), -1)
	for row := range slices.Chunk(shares, field.BlockSize) {
		vec.Mul(row, row, vec.Row(x, len(l.kept)))
	}
	for i, label := range l.kept {
		copy(vec.Row(shares, label), vec.Row(x, i))
	}
	result.Probs.WriteBlock(shares, block)
}
