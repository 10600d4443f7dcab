package vec

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// RunLength returns how many labels at the start equal the first. Masks are
// mostly long runs, so it compares them four to a word.
func RunLength(labels []uint16) int {
	rest := unsafe.Slice((*byte)(unsafe.Pointer(&labels[0])), 2*len(labels))
	label := binary.LittleEndian.Uint16(rest)
	same := uint64(label) * 0x0001000100010001
	for len(rest) >= 32 && (word(rest)^same)|(word(rest[8:])^same)|(word(rest[16:])^same)|(word(rest[24:])^same) == 0 {
		rest = rest[32:]
	}
	for ; len(rest) >= 8; rest = rest[8:] {
		if differ := word(rest) ^ same; differ != 0 {
			return len(labels) - len(rest)/2 + bits.TrailingZeros64(differ)/16
		}
	}
	for len(rest) >= 2 && binary.LittleEndian.Uint16(rest) == label {
		rest = rest[2:]
	}
	return len(labels) - len(rest)/2
}

func word(raw []byte) uint64 { return binary.LittleEndian.Uint64(raw) }
