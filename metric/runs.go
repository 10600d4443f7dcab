package metric

import (
	"iter"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// runs yields the stretches [start, end) over which neither of two equally long
// labellings changes. Masks have far fewer of those than pixels.
func runs(a, b []field.Label) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for start, endA, endB := 0, 0, 0; start < len(a); start = min(endA, endB) {
			if endA == start {
				endA = start + vec.RunLength(a[start:])
			}
			if endB == start {
				endB = start + vec.RunLength(b[start:])
			}
			if !yield(start, min(endA, endB)) {
				return
			}
		}
	}
}
