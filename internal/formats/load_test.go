package formats

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/crfine/crfine/field"
)

func TestAnInputThatIsRewrittenWhileItIsReadByPartsIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	longAgo := time.Now().Add(-time.Hour)
	for _, rewrite := range []bool{false, true} {
		if WriteArray(path, field.FromSlice(make([]float32, 2*8*9), 2, 8, 9)) != nil || os.Chtimes(path, longAgo, longAgo) != nil {
			t.Fatal("cannot write")
		}
		c := must(Load(t.Context(), Request{Paths: Paths{Image: []string{path}, Scores: path}, LeaveAbove: 1}, field.DefaultOptions()))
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
