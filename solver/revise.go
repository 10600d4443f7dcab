package solver

import (
	"context"
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// reviser is an operator that can pass over settled pixels, if the next iterate
// is minimize(Px + u) and nothing else. A pixel is settled if one label's cost is
// lower than all others by more than lead, and may then be taken to have that label.
type reviser interface {
	Revise(ctx context.Context, unary func(worker, block int) vec.Rows, minimize func(costs []float32), lead float32) error
}

const (
	// settledDoubt is the most probability that a settled pixel gives to other labels.
	settledDoubt = 0.007
	// leastRevised is the fewest pixels among which it pays to look for settled ones.
	leastRevised = 8192
)

// update makes the first sweep of an iteration.
func (r *run) update(a algorithm) error {
	f, isFrankWolfe := a.(*frankWolfe)
	operator, revises := r.operator.(reviser)
	// A caller's regularizer need not treat all labels alike.
	if !revises || !isFrankWolfe || f.x != nil || r.Regularizer != nil || r.last() || r.record != nil || r.KeepLabels || r.pixels < leastRevised {
		return r.sweep(a.update)
	}
	unary := func(number, block int) vec.Rows {
		if rows, stored := storedRows(r.unary, block); stored && !r.infinite.Load() {
			return rows
		}
		return vec.RowsOf(r.unaryOf(r.enter(number, block)))
	}
	return operator.Revise(r.ctx, unary, f.split.g.Minimize, settlingLead(f.split.g, r.workers[0].a))
}

// settlingLead tries a ladder of leads, in a block of scratch space, for the least that settles a pixel.
func settlingLead(g Regularizer, block []float32) float32 {
	clear(vec.Row(block, 0))
	for row := 1; row < len(block)/field.BlockSize; row++ {
		copy(vec.Row(block, row), ladder[:])
	}
	g.Minimize(block)
	for j, p := range vec.Row(block, 0) {
		if p >= 1-settledDoubt {
			return ladder[j]
		}
	}
	return math.MaxFloat32
}

var ladder = func() (leads [field.BlockSize]float32) {
	for j := range leads {
		leads[j] = float32(0.01 * math.Pow(1.05, float64(j)))
	}
	return leads
}()
