package metric

import (
	"iter"

	"github.com/crfine/crfine/field"
)

// runEnd returns where the stretch of equal labels that begins at start ends.
func runEnd(labels []field.Label, start int) int {
	label, rest := labels[start], labels[start:]
	same := [4]field.Label{label, label, label, label} // compared as one word
	for len(rest) >= 8 && *(*[4]field.Label)(rest) == same && *(*[4]field.Label)(rest[4:]) == same {
		rest = rest[8:]
	}
	for len(rest) > 0 && rest[0] == label {
		rest = rest[1:]
	}
	return len(labels) - len(rest)
}

// runs yields the stretches [start, end) over which neither of two equally long
// labellings changes. Masks have far fewer of those than pixels.
func runs(a, b []field.Label) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for start, endA, endB := 0, 0, 0; start < len(a); start = min(endA, endB) {
			if endA == start {
				endA = runEnd(a, start)
			}
			if endB == start {
				endB = runEnd(b, start)
			}
			if !yield(start, min(endA, endB)) {
				return
			}
		}
	}
}
