package formats

import (
	"slices"
	"testing"

	"github.com/crfine/crfine/field"
)

func TestWidenKeepsEveryIDAtAnyLength(t *testing.T) {
	var row []uint8
	var want []field.Label
	for i := range 40 {
		ids := make([]field.Label, len(row))
		if widen(ids, row); !slices.Equal(ids, want) {
			t.Fatalf("got %v, want %v", ids, want)
		}
		id := uint8(255 - 37*i)
		row, want = append(row, id), append(want, field.Label(id))
	}
}
