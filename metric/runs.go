package metric

import (
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/crfine/crfine/field"
)

// runEnd returns where the stretch of equal labels that begins at start ends.
// The labels are given as their bytes, to be compared four to a word.
func runEnd(raw []byte, start int) int {
	rest := raw[2*start:]
	label := binary.LittleEndian.Uint16(rest)
	same := uint64(label) * 0x0001000100010001
	for len(rest) >= 32 && (word(rest)^same)|(word(rest[8:])^same)|(word(rest[16:])^same)|(word(rest[24:])^same) == 0 {
		rest = rest[32:]
	}
	for ; len(rest) >= 8; rest = rest[8:] {
		if differ := word(rest) ^ same; differ != 0 {
			return (len(raw)-len(rest))/2 + bits.TrailingZeros64(differ)/16
		}
	}
	for len(rest) >= 2 && binary.LittleEndian.Uint16(rest) == label {
		rest = rest[2:]
	}
	return (len(raw) - len(rest)) / 2
}

func word(raw []byte) uint64 { return binary.LittleEndian.Uint64(raw) }

// runs yields the stretches [start, end) over which neither of two equally long
// labellings changes. Masks have far fewer of those than pixels.
func runs(a, b []field.Label) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		rawA, rawB := field.FromSlice(a, len(a)).Data, field.FromSlice(b, len(b)).Data
		for start, endA, endB := 0, 0, 0; start < len(a); start = min(endA, endB) {
			if endA == start {
				endA = runEnd(rawA, start)
			}
			if endB == start {
				endB = runEnd(rawB, start)
			}
			if !yield(start, min(endA, endB)) {
				return
			}
		}
	}
}
