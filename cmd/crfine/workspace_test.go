package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"image"
	"image/color"
	"image/png"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/metric"
)

// workspace runs commands in an empty folder.
type workspace struct {
	*testing.T
	fixtures string
}

func newWorkspace(t *testing.T) workspace {
	fixtures, _ := filepath.Abs("../../internal/formats/testdata")
	t.Chdir(t.TempDir())
	return workspace{t, fixtures}
}

func (w workspace) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// expect runs a command line, checks its exit status and that stderr has the
// phrases, and returns stdout.
func (w workspace) expect(status int, line string, phrases ...string) string {
	w.Helper()
	var stdout, stderr strings.Builder
	if got := run(w.Context(), strings.Fields(line), &stdout, &stderr); got != status {
		w.Fatalf("crfine %s: exit status %d, want %d\n%s", line, got, status, &stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(stderr.String(), phrase) {
			w.Errorf("crfine %s: no %q in\n%s", line, phrase, &stderr)
		}
	}
	return stdout.String()
}

func (w workspace) object(line string, phrases ...string) (result map[string]any) {
	w.Helper()
	w.check(json.Unmarshal([]byte(w.expect(0, line+" --json", phrases...)), &result))
	return result
}

func (w workspace) write(path string, contents []byte) {
	w.Helper()
	w.check(fileio.WriteBytes(path, contents))
}

func (w workspace) read(path string) []byte {
	w.Helper()
	contents, err := os.ReadFile(path)
	w.check(err)
	return contents
}

func (w workspace) copyFixture(name, path string) {
	w.write(path, w.read(filepath.Join(w.fixtures, name)))
}

func (w workspace) writePNG(path string, img image.Image) {
	var file bytes.Buffer
	w.check(png.Encode(&file, img))
	w.write(path, file.Bytes())
}

func (w workspace) writeMask(path string, shape field.Shape, palette swatch.Palette, ids ...field.Label) {
	w.Helper()
	w.check(formats.WriteMask(path, formats.Style{Shape: shape, Palette: palette}, ids, int(slices.Max(ids))))
}

func (w workspace) array(path string, key ...string) field.Array {
	w.Helper()
	a, err := formats.ReadArray(path, cmp.Or(key...))
	w.check(err)
	return a
}

func (w workspace) mask(path string) ([]field.Label, formats.Style) {
	w.Helper()
	ids, style, err := formats.Masks{Ignore: metric.Void}.Read(w.Context(), path)
	w.check(err)
	return ids, style
}

func (w workspace) palette(path string) swatch.Palette {
	_, style := w.mask(path)
	return style.Palette
}

func (w workspace) values(path string) []float32 {
	w.Helper()
	values, err := w.array(path).Float32(w.Context(), 1)
	w.check(err)
	return values
}

func (w workspace) wantMask(path string, want []field.Label) {
	w.Helper()
	if ids, _ := w.mask(path); !slices.Equal(ids, want) {
		w.Errorf("%s is not the expected mask", path)
	}
}

// tree returns the contents of every file under a folder, hidden ones too.
func (w workspace) tree(folder string) map[string]string {
	found := map[string]string{}
	w.check(fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[path] = string(w.read(filepath.Join(folder, path)))
		}
		return err
	}))
	return found
}

// discScene is a bright disc on a dark ground, with labels of which one in twelve
// is wrong. Any working refinement recovers the disc exactly.
type discScene struct {
	shape        field.Shape
	truth, noisy []field.Label
}

func newDiscScene(seed uint64, shape ...int) discScene {
	s, random := discScene{shape: shape}, rand.New(rand.NewPCG(seed, 0))
	for i := range s.shape.Pixels() {
		distance := 0.0
		for _, extent := range slices.Backward(shape) {
			distance, i = math.Hypot(distance, float64(i%extent)/float64(extent)-0.4), i/extent
		}
		var label, flip field.Label
		if distance < 0.3+0.002*float64(seed) {
			label = 1
		}
		if random.IntN(12) == 0 {
			flip = 1
		}
		s.truth, s.noisy = append(s.truth, label), append(s.noisy, label^flip)
	}
	return s
}

func recode[T any](labels []field.Label, ground, disc T) []T {
	values := make([]T, len(labels))
	for i, label := range labels {
		values[i] = [2]T{ground, disc}[label]
	}
	return values
}

func (s discScene) paint(labels []field.Label, ground, disc color.NRGBA) *image.NRGBA {
	img := image.NewNRGBA(image.Rect(0, 0, s.shape[1], s.shape[0]))
	for i, c := range recode(labels, ground, disc) {
		img.SetNRGBA(i%s.shape[1], i/s.shape[1], c)
	}
	return img
}

func (s discScene) photo() *image.NRGBA {
	return s.paint(s.truth, color.NRGBA{20, 40, 90, 255}, color.NRGBA{230, 200, 120, 255})
}

func (s discScene) logits() field.Array {
	planes := slices.Concat(recode[float32](s.noisy, 2, 1.5), recode[float32](s.noisy, 1.5, 2))
	return field.FromSlice(planes, append([]int{2}, s.shape...)...)
}

// writeScene writes a photo and its logits, and returns their scene.
func (w workspace) writeScene(seed uint64, photo, logits string) discScene {
	s := newDiscScene(seed, 30, 40)
	w.writePNG(photo, s.photo())
	w.check(formats.WriteArray(logits, s.logits()))
	return s
}
