package formats

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/npy"
)

func fixture(name string) string { return filepath.Join("testdata", name) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func values(t testing.TB, a field.Array) []float32 { return must(a.Float32(t.Context(), 1)) }

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got the error %v, want one with %q", err, phrase)
	}
}

func openBytes(t *testing.T, contents []byte, o openOptions) (*file, error) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, contents, 0o600); err != nil {
		t.Fatal(err)
	}
	return open(path, o)
}

func TestFilesReadAsPillowNumPyAndNibabelReadThem(t *testing.T) {
	for name, want := range must(npy.ReadArchive(fixture("expected.npz"))) {
		for _, leaveAbove := range []int64{0, 1} {
			f, err := open(fixture(name), openOptions{LeaveAbove: leaveAbove})
			if err != nil {
				t.Fatal(err)
			}
			got := f.colors()
			if f.Picture != nil {
				got = f.Picture.Orientation.Apply(got)
			}
			if byParts := leaveAbove > 0 && slices.Contains([]string{".npy", ".nii"}, filepath.Ext(name)); (got.Data == nil) != byParts {
				t.Errorf("%s: left in its file is %v, want %v", name, got.Data == nil, byParts)
			}
			near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-3 }
			if !slices.Equal(got.Shape, want.Shape) || !slices.EqualFunc(values(t, got), values(t, want), near) {
				t.Errorf("%s: its values of shape %v are not the expected ones of shape %v", name, got.Shape, want.Shape)
			}
			f.Close()
		}
	}
}

func TestRefusalsNameTheFileAndTheCause(t *testing.T) {
	for name, phrase := range map[string]string{
		"refused_geo.tif": "GeoTIFF; use crfine-geo", "refused_big.tif": "BigTIFF; use crfine-geo",
		"refused_ycbcr.tif": "crfine-geo", "refused_pages.tif": "several pages", "refused_sparse.tif": "no-data value; use crfine-geo",
		"refused_pickle.npy": "pickled", "refused_complex.npy": "<c16", "refused_records.npy": "structured",
		"refused_two.npz": "--key", "make.py": "format is unknown", ".": "not an ordinary file", "absent.png": "",
	} {
		_, err := open(fixture(name), openOptions{})
		wantError(t, err, phrase)
		wantError(t, err, fixture(name)+": ")
	}
	if f, err := open(fixture("refused_two.npz"), openOptions{Key: "b"}); err != nil || f.Key != "b" {
		t.Errorf("with a key: %v", err)
	}
}

func TestTruncatedFilesAreRefused(t *testing.T) {
	for _, name := range []string{"420.jpg", "progressive.jpg", "restarts.jpg", "rgb.png", "rgb.bmp", "runs.bmp", "palette.gif", "int32.tif", "half.npy", "named.npz", "plain.nii", "channels.nii.gz"} {
		whole := must(os.ReadFile(fixture(name)))
		for length := len(whole) - 4; length >= 0; length -= 1 + len(whole)/20 {
			if _, err := openBytes(t, whole[:length], openOptions{}); err == nil {
				t.Errorf("%s cut to %d of %d bytes was accepted", name, length, len(whole))
			}
		}
		_, err := openBytes(t, whole[:len(whole)*9/10], openOptions{})
		wantError(t, err, "truncated")
	}
}

func TestCorruptCompressedDataIsRefused(t *testing.T) {
	for name, at := range map[string]int{"stored.npz": 300, "channels.nii.gz": 250, "rgb.png": 300} {
		contents := must(os.ReadFile(fixture(name)))
		contents[at] ^= 1
		_, err := openBytes(t, contents, openOptions{})
		wantError(t, err, "damaged")
	}
}

func TestHugeHeadersAreRefusedBeforeAllocating(t *testing.T) {
	patched := func(name string, at int, patch ...byte) []byte {
		contents := must(os.ReadFile(fixture(name)))
		copy(contents[at:], patch)
		return contents
	}
	frame := bytes.Index(must(os.ReadFile(fixture("420.jpg"))), []byte{0xff, 0xc0})
	for name, contents := range map[string][]byte{
		"npy":      npy.Header(field.Float32, []int{21, 1e6, 1e6}, false),
		"overflow": npy.Header(field.Float32, []int{1 << 31, 1 << 31, 1 << 31}, false),
		"jpeg":     patched("420.jpg", frame+5, 0xff, 0xff, 0xff, 0xff),
		"bmp":      patched("rgb.bmp", 18, 0, 0, 8, 0, 0, 0, 8, 0),
		"nifti":    patched("plain.nii", 42, 0, 0x7f, 0, 0x7f, 0, 0x7f),
	} {
		_, err := openBytes(t, contents, openOptions{Reserve: func(bytes int64) error {
			if bytes > 1<<20 {
				t.Fatalf("%s: %d bytes were about to be allocated", name, bytes)
			}
			return nil
		}})
		wantError(t, err, "truncated or damaged")
	}
}

func TestFilesPastTheBudgetAreRefused(t *testing.T) {
	for _, name := range []string{"420.jpg", "rgb.png", "fortran.npy", "named.npz", "channels.nii.gz"} {
		_, err := open(fixture(name), openOptions{Reserve: fileio.Limit(100)})
		wantError(t, err, "--memory")
	}
}

func BenchmarkOpenPhoto(b *testing.B) {
	for b.Loop() {
		must(open("../cmd/crfine/sample/astronaut.jpg", openOptions{})).Close()
	}
}
