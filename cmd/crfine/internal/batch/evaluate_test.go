package batch

import (
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/formats"
)

func TestATallyGrowsWithTheIDsThatOccur(t *testing.T) {
	t.Chdir(t.TempDir())
	const masks = 40
	for i := range masks {
		if err := formats.WriteMask(fmt.Sprintf("masks/%d.npy", i), formats.Style{Shape: field.Shape{1, 3}}, []field.Label{0, 65000, 65000}, 65000); err != nil {
			t.Fatal(err)
		}
	}
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := live()
	tally, err := Evaluation{Predictions: "masks", Truth: "masks", Budget: 1 << 30}.Run(t.Context(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	// The sums take 3 MiB, and so would each mask if it had a count for every id.
	if grown := live() - before; grown > 16<<20 || tally.Regions[65000].Correct != 2*masks {
		t.Errorf("it holds %d MiB, and counts %v", grown>>20, tally.Regions[65000])
	}
}
