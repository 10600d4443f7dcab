package formats

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/jpeg"
	"github.com/crfine/crfine/internal/formats/nifti"
	"github.com/crfine/crfine/internal/formats/npy"
	"github.com/crfine/crfine/internal/formats/picture"
)

var fuzzLimit = fileio.Limit(1 << 22)

// fuzzReader checks that a reader never panics, and that whatever it accepts is an
// array whose elements can all be read.
func fuzzReader(f *testing.F, seeds string, read func(*io.SectionReader) (field.Array, error)) {
	paths, _ := filepath.Glob(filepath.Join("testdata", seeds))
	for _, path := range paths {
		if contents, err := os.ReadFile(path); err == nil && len(contents) < 4096 {
			f.Add(contents)
		}
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		array, err := read(io.NewSectionReader(bytes.NewReader(contents), 0, int64(len(contents))))
		if err != nil || fileio.Bytes(1, array.Shape...) == 0 || len(array.Shape) == 0 {
			return
		}
		if values, err := array.Float32(t.Context(), 1); err != nil || len(values) != field.Shape(array.Shape).Pixels() {
			t.Errorf("an array of shape %v was accepted, but gives %d values: %v", array.Shape, len(values), err)
		}
	})
}

func FuzzNPY(f *testing.F) {
	fuzzReader(f, "*.npy", func(r *io.SectionReader) (field.Array, error) { return npy.Decode(r, r.Size(), fuzzLimit) })
}

func FuzzNPZ(f *testing.F) {
	fuzzReader(f, "*.npz", func(r *io.SectionReader) (field.Array, error) {
		archive, err := npy.OpenArchive(r, r.Size())
		if err != nil || len(archive.Names()) == 0 {
			return field.Array{}, err
		}
		return archive.Array(archive.Names()[0], fuzzLimit)
	})
}

func FuzzNIfTI(f *testing.F) {
	fuzzReader(f, "*.nii*", func(r *io.SectionReader) (field.Array, error) {
		array, grid, err := nifti.Open(r, fuzzLimit)
		if err != nil {
			return array, err
		}
		grid.Header(field.Uint8, 1)
		if _, err := grid.Spacing(); err != nil {
			return array, err
		}
		return array, grid.Covers(grid)
	})
}

func FuzzJPEG(f *testing.F) {
	fuzzReader(f, "*.jpg", func(r *io.SectionReader) (field.Array, error) {
		contents, _ := io.ReadAll(r)
		photo, err := jpeg.Decode(contents, fuzzLimit)
		if err != nil {
			return field.Array{}, err
		}
		return field.FromSlice(photo.Pix, photo.Height, photo.Width, photo.Channels), nil
	})
}

func FuzzPicture(f *testing.F) {
	fuzzReader(f, "*.[pbgt][nmi][gpf]", func(r *io.SectionReader) (field.Array, error) {
		p, err := picture.Decode(r, fuzzLimit)
		if err != nil {
			return field.Array{}, err
		}
		if p.Palette != nil {
			p.Pixels = picture.Paint(p.Palette, p.Pixels)
		}
		return p.Orientation.Apply(p.Pixels), nil
	})
}
