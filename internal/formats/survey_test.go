package formats

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/crfine/crfine/field"
)

func TestReplaceChangesEachMatchAndNothingElse(t *testing.T) {
	rng, values := rand.New(rand.NewPCG(1, 2)), []field.Label{0, 1, 255, 256, 511, 0xff00, 0xffff}
	for range 1000 {
		ids, from := make([]field.Label, rng.IntN(100)), values[rng.IntN(len(values))]
		for i := range ids {
			ids[i] = pick(rng.IntN(8) == 0, values[rng.IntN(len(values))], 3)
		}
		want := slices.Clone(ids)
		for i, id := range want {
			want[i] = pick(id == from, 7, id)
		}
		if replace(ids, from, 7); !slices.Equal(ids, want) {
			t.Fatalf("replacing %d gave %v, want %v", from, ids, want)
		}
	}
}
