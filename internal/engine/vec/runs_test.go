package vec

import (
	"slices"
	"testing"
)

func TestRunLengthEndsAtTheFirstOtherLabel(t *testing.T) {
	for length := 1; length < 50; length++ {
		for _, after := range [][]uint16{nil, {0x0103}, {0x0002, 0x0102}, slices.Repeat([]uint16{7}, 20)} {
			if got := RunLength(append(slices.Repeat([]uint16{0x0102}, length), after...)); got != length {
				t.Errorf("a run of %d before %v has the length %d", length, after, got)
			}
		}
	}
}
