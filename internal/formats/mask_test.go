package formats

import (
	"slices"
	"testing"

	"github.com/crfine/crfine/field"
)

func TestWidenKeepsEveryIDAtAnyLength(t *testing.T) {
	var row []uint8
	var want []field.Label
	for i := range 80 {
		ids := slices.Repeat([]field.Label{0xffff}, len(row))
		if widen(field.FromSlice(ids, len(ids)).Data, row); !slices.Equal(ids, want) {
			t.Fatalf("got %v, want %v", ids, want)
		}
		id := uint8(255-37*i) * uint8(1-i/20%2) // with stretches of background
		row, want = append(row, id), append(want, field.Label(id))
	}
}
