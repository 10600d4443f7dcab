package field

import (
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/vec"
)

// bounds is the range of some values, NaN aside.
type bounds struct {
	low, high float32
	nan       bool
}

func noBounds() bounds { return bounds{low: float32(math.Inf(1)), high: float32(math.Inf(-1))} }

func boundsOf(values []float32) bounds {
	b := noBounds()
	for chunk := range slices.Chunk(values, 4096) { // read thrice, from the first-level cache
		if isFinite(vec.Sum(chunk)) {
			b.low, b.high = min(b.low, vec.Min(chunk)), max(b.high, vec.Max(chunk))
			continue
		}
		for _, v := range chunk {
			if isNaN(v) {
				b.nan = true
			} else {
				b.low, b.high = min(b.low, v), max(b.high, v)
			}
		}
	}
	return b
}

func (b bounds) join(other bounds) bounds {
	return bounds{min(b.low, other.low), max(b.high, other.high), b.nan || other.nan}
}

func (b bounds) within(low, high float32) bool { return b.low >= low && b.high <= high }

func joinAll(parts []bounds) bounds {
	all := noBounds()
	for _, part := range parts {
		all = all.join(part)
	}
	return all
}

// measure is boundsOf on several cores.
func measure(ctx context.Context, values []float32, threads int) (bounds, error) {
	parts := make([]bounds, parallel.Spans(len(values), taskElements))
	err := parallel.ForSpans(ctx, threads, len(values), taskElements, func(_, start, end int) {
		parts[start/taskElements] = boundsOf(values[start:end])
	})
	return joinAll(parts), err
}

func isFinite(v float32) bool { return v >= -math.MaxFloat32 && v <= math.MaxFloat32 }

func isNaN(v float32) bool { return math.IsNaN(float64(v)) }
