package metric

import (
	"iter"

	"github.com/crfine/crfine/field"
)

// mismatch returns the first place where b differs from a, or b's length. Arrays
// are compared many labels at a time.
func mismatch(a, b []field.Label) int {
	i := 0
	for i+64 <= len(b) && *(*[64]field.Label)(a[i:]) == *(*[64]field.Label)(b[i:]) {
		i += 64
	}
	for i+4 <= len(b) && *(*[4]field.Label)(a[i:]) == *(*[4]field.Label)(b[i:]) {
		i += 4
	}
	for i < len(b) && a[i] == b[i] {
		i++
	}
	return i
}

// runs yields the stretches [start, end) over which none of some equally long
// labellings changes. Masks have far fewer of those than pixels.
func runs(labellings ...[]field.Label) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		ends := make([]int, len(labellings))
		for start, n := 0, len(labellings[0]); start < n; {
			end := n
			for i, labels := range labellings {
				if ends[i] == start {
					ends[i] += 1 + mismatch(labels[start:], labels[start+1:])
				}
				end = min(end, ends[i])
			}
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}
