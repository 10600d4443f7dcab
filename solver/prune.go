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
	gaps, err := leastGaps(ctx, sample{unary}, o.Threads, func(int, []float32) {})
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
		gaps, err = leastGaps(ctx, unary, o.Threads, l.take)
	}
	return nil, err
}

// take stores a block of the energies, which it overwrites.
func (l *lumped) take(block int, u []float32) {
	compact := l.unary.at(block)
	for i, label := range l.kept {
		copy(vec.Row(compact, i), vec.Row(u, label))
		copy(vec.Row(u, label), forbiddenRow)
	}
	vec.SoftMinRows(vec.Row(compact, len(l.kept)), u)
}

// sample is some evenly spaced blocks of a source.
type sample struct{ field.Source }

const sampleStep = 7

func (s sample) Size() (pixels, channels int) {
	pixels, channels = s.Source.Size()
	return min(pixels, max(1, pixels/field.BlockSize/sampleStep)*field.BlockSize), channels
}

func (s sample) ReadBlock(dst []float32, block int) { s.Source.ReadBlock(dst, block*sampleStep) }

// leastGaps returns how near each label comes to being some pixel's best, and hands
// each block to then. It returns nil if the energies have a fault, which the solver reports.
func leastGaps(ctx context.Context, unary field.Source, threads int, then func(block int, u []float32)) ([]float64, error) {
	pixels, labels := unary.Size()
	seen := make([]vec.Gaps, blockwise.Workers(threads, pixels))
	for worker := range seen {
		seen[worker] = vec.NewGaps(labels)
	}
	faulty := make([]bool, len(seen))
	err := blockwise.Read(ctx, threads, unary, func(worker, block int, u []float32) {
		start, end := vec.BlockRange(block, pixels)
		for label := 0; label < labels && end-start < field.BlockSize; label++ {
			row := vec.Row(u, label)
			for j := end - start; j < len(row); j++ {
				row[j] = row[0] // zeros would make every label a best one
			}
		}
		if acceptable := seen[worker].Add(u) > -forbidden; !acceptable {
			faulty[worker] = true
		}
		vec.ClearPadding(u, end-start)
		then(block, u)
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

var forbiddenRow = slices.Repeat([]float32{forbidden}, field.BlockSize)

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
	energies := pool.Get[float32](result.Probs.Channels * field.BlockSize)
	defer pool.Put(energies)
	l.original.ReadBlock(energies, block)
	pixels, lump, row := result.Probs.Shape.Pixels(), len(l.kept), 0
	start, end := vec.BlockRange(block, pixels)
	total, share := vec.Row(l.unary.at(block), lump), vec.Row(x, lump)
	for label := range result.Probs.Channels {
		plane := result.Probs.Data[label*pixels:][:pixels]
		vec.Prefetch(plane[end:min(end+field.BlockSize, pixels)])
		if row < lump && l.kept[row] == label {
			copy(plane[start:end], vec.Row(x, row))
			row++
		} else {
			vec.ExpBelow(plane[start:end], vec.Row(energies, label), total, share)
		}
	}
}
