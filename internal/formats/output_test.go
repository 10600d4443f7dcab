package formats

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/internal/window"
)

// halves cuts a grid in two along each axis.
func halves(t *rapid.T, shape field.Shape) []field.Window {
	windows := []field.Window{shape.All()}
	for axis, extent := range shape {
		cut := rapid.IntRange(0, extent-1).Draw(t, "cut")
		for i := 0; cut > 0 && i < len(windows); i++ {
			if w := windows[i]; w.Shape[axis] == extent {
				rest := field.Window{Origin: slices.Clone(w.Origin), Shape: slices.Clone(w.Shape)}
				w.Shape[axis], rest.Origin[axis], rest.Shape[axis] = cut, cut, extent-cut
				windows = append(windows, rest)
			}
		}
	}
	return rapid.Permutation(windows).Draw(t, "order")
}

func crop[T any](plane []T, shape field.Shape, w field.Window) (part []T) {
	for start, end := range window.Rows(w, shape) {
		part = append(part, plane[start:end]...)
	}
	return part
}

func TestMasksReadBackHoweverTheyAreCut(outer *testing.T) {
	volume := must(open(fixture("plain.nii"), openOptions{})).Grid
	folder := outer.TempDir()
	rapid.Check(outer, func(t *rapid.T) {
		extension := rapid.SampledFrom([]string{".png", ".npy", ".npz", ".nii", ".nii.gz"}).Draw(t, "extension")
		style := Style{Shape: volume.Shape, grid: volume}
		if extension == ".png" {
			style = Style{Shape: rapid.SliceOfN(rapid.IntRange(1, 20), 2, 2).Draw(t, "shape")}
			style.Palette = rapid.SampledFrom([]swatch.Palette{nil, swatch.VOC, {{1, 2, 3}}}).Draw(t, "palette")
		}
		highest, n := rapid.SampledFrom([]int{1, 255, 256, 60000}).Draw(t, "highest"), style.Shape.Pixels()
		ids := rapid.SliceOfN(rapid.Uint16Range(0, uint16(highest)), n, n).Draw(t, "ids")

		whole, cut := filepath.Join(folder, "whole"+extension), filepath.Join(folder, "cut"+extension)
		file := must(os.Create(cut))
		defer file.Close()
		output := must(NewMaskWriter(file, style, highest))
		var err error
		for _, w := range halves(t, slices.Clone(style.Shape)) {
			err = errors.Join(err, output.WriteLabels(w, crop(ids, style.Shape, w)))
		}
		if err := errors.Join(output.Finish(err), WriteMask(whole, style, ids, highest)); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(must(os.ReadFile(whole)), must(os.ReadFile(cut))) {
			t.Fatal("the file depends on how it was cut")
		}
		f := must(open(cut, openOptions{}))
		if mask := must(f.mask(outer.Context(), nil)); !mask.Shape.Equal(style.Shape) || !slices.Equal(mask.IDs, ids) {
			t.Fatalf("read back %v", mask)
		}
		if style.Palette != nil && highest < 256 && f.palette()[0] != style.Palette[0] {
			t.Fatalf("the palette starts with %v", f.palette()[0])
		}
		if style.grid != nil && f.Grid != nil && style.grid.Covers(f.Grid) != nil {
			t.Fatal(style.grid.Covers(f.Grid))
		}
	})
	if left := must(filepath.Glob(filepath.Join(folder, ".*"))); len(left) > 0 {
		outer.Errorf("drafts were left: %v", left)
	}
}

func TestProbabilitiesByWindows(outer *testing.T) {
	path := filepath.Join(outer.TempDir(), "probs.npy")
	rapid.Check(outer, func(t *rapid.T) {
		probs := field.New(rapid.SliceOfN(rapid.IntRange(1, 5), 2, 3).Draw(t, "shape"), rapid.IntRange(1, 3).Draw(t, "labels"))
		for i := range probs.Data {
			probs.Data[i] = float32(i)
		}
		file := must(os.Create(path))
		defer file.Close()
		output := must(NewProbsWriter(file, Style{Shape: probs.Shape}, field.Meaning{Labels: probs.Channels}))
		var err error
		for _, w := range halves(t, slices.Clone(probs.Shape)) {
			part := &field.Field{Shape: w.Shape, Channels: probs.Channels}
			for k := range probs.Channels {
				part.Data = append(part.Data, crop(probs.Plane(k), probs.Shape, w)...)
			}
			err = errors.Join(err, output.WriteProbs(w, part))
		}
		if err := output.Finish(err); err != nil {
			t.Fatal(err)
		}
		if got := must(open(path, openOptions{})).Array; !slices.Equal(got.Shape, probs.Array().Shape) || !slices.Equal(values(outer, got), probs.Data) {
			t.Fatalf("read back %v", values(outer, got))
		}
	})
}

func TestFormatsThatCannotHoldAResult(t *testing.T) {
	volume := Style{Shape: field.Shape{2, 2, 2}}
	wantError(t, WriteMask(filepath.Join(t.TempDir(), "a.png"), volume, make([]field.Label, 8), 1), "need .npy")
	wantError(t, WriteMask(filepath.Join(t.TempDir(), "a.nii"), volume, make([]field.Label, 8), 1), "affine")
}

func BenchmarkWriteMask(b *testing.B) {
	style, path := Style{Shape: field.Shape{375, 500}, Palette: swatch.VOC}, filepath.Join(b.TempDir(), "mask.png")
	ids := make([]field.Label, style.Shape.Pixels())
	for i := range ids {
		if y, x := i/500-180, i%500-250; x*x+y*y < 150*150 {
			ids[i] = 15
		}
	}
	for b.Loop() {
		if err := WriteMask(path, style, ids, 20); err != nil {
			b.Fatal(err)
		}
	}
}
