package files

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
)

func TestAnInputThatIsRewrittenWhileItIsReadByPartsIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	longAgo := time.Now().Add(-time.Hour)
	for _, rewrite := range []bool{false, true} {
		if WriteArray(path, field.FromSlice(make([]float32, 2*8*9), 2, 8, 9)) != nil || os.Chtimes(path, longAgo, longAgo) != nil {
			t.Fatal("cannot write")
		}
		c := must(Reading{}.Load(t.Context(), Paths{Image: []string{path}, Scores: path}, crfine.Default(), nil, 1))
		if !rewrite {
			if err := c.Close(); err != nil {
				t.Error(err)
			}
			continue
		}
		other := must(os.OpenFile(path, os.O_WRONLY, 0))
		defer other.Close()
		must(other.WriteAt([]byte{1}, 200))
		wantError(t, c.Close(), "a.npy: it changed")
	}
}

func TestACaseWritesItsProbabilities(t *testing.T) {
	t.Chdir(t.TempDir())
	ids := []field.Label{0, 0, 1, 1, 0, 1}
	if WriteMask("a.png", Style{Shape: field.Shape{2, 3}, Palette: field.VOC}, ids, 1) != nil {
		t.Fatal("cannot write")
	}
	if image := must(ReadImage("a.png")); !slices.Equal(image.Shape, []int{2, 3, 3}) || values(t, image)[6] != 128 {
		t.Errorf("the picture's colours are %v", values(t, image))
	}
	c := must(Load(t.Context(), "a.png", "a.png"))
	result := must(crfine.Refine(t.Context(), c.Input, c.Adapt(crfine.Default()), crfine.Outputs{Probs: true}))
	if err := c.WriteProbs("p.npz", result); err != nil {
		t.Fatal(err)
	}
	if got := values(t, must(ReadArray("p.npz", ""))); !slices.Equal(got, result.Probs.Data) {
		t.Errorf("read back %v", got)
	}
	wantError(t, c.WriteProbs("p.npz", &crfine.Result{}), "Outputs.Probs")
	wantError(t, WriteMask("a.png", c.Style, ids[1:], 1), "found 5 ids")
}
