package nifti

import (
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/r3"

	"github.com/crfine/crfine/field"
)

func gridOf(t *testing.T, contents []byte) *Grid {
	t.Helper()
	_, grid, err := Open(io.NewSectionReader(bytes.NewReader(contents), 0, int64(len(contents))), nil)
	if err != nil {
		t.Fatal(err)
	}
	return grid
}

// The files were written by nibabel, all on one grid.
func TestEveryFormOfHeaderGivesTheSameGrid(t *testing.T) {
	paths, _ := filepath.Glob("../testdata/*.nii*")
	if len(paths) < 8 {
		t.Fatalf("found only %v", paths)
	}
	var first *Grid
	for _, path := range paths {
		contents, _ := os.ReadFile(path)
		grid := gridOf(t, contents)
		if first == nil {
			first = grid
		}
		if err := first.Covers(grid); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		if spacing, err := grid.Spacing(); err != nil || !floats.EqualApprox(spacing, []float64{3, 2, 0.5}, 1e-5) {
			t.Errorf("%s: the spacing is %v (%v)", path, spacing, err)
		}
		if a := grid.affine(); a.orientation() != "LAS" || r3.Norm(r3.Sub(a.origin, r3.Vec{X: 10, Y: -20, Z: 30})) > 1e-4 {
			t.Errorf("%s: the axes are %s, from %v", path, a.orientation(), a.origin)
		}
		if written := gridOf(t, append(grid.Header(field.Uint8, 1), make([]byte, 60)...)); written.affine() != grid.affine() || written.codes != grid.codes {
			t.Errorf("%s: written as %+v", path, written)
		}
	}
}

func TestGridsThatDisagreeSayHow(t *testing.T) {
	grid := func(extent int, rows ...float64) *Grid {
		g := &Grid{Shape: field.Shape{extent, extent, extent}, codes: [2]int64{0, 1}}
		copy(g.transforms[6:], rows)
		return g
	}
	base := grid(8, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0)
	sin, cos := math.Sincos(math.Pi / 18)
	for phrase, other := range map[string]*Grid{
		"RAS and LAS":                        grid(8, -1, 0, 0, 7, 0, 1, 0, 0, 0, 0, 1, 0),
		"1 × 1 × 1 mm and 1 × 1 × 2 mm":      grid(8, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 2, 0),
		"origins are (0, 0, 0) and (0, 3, 0": grid(8, 1, 0, 0, 0, 0, 1, 0, 3, 0, 0, 1, 0),
		"by 10°":                             grid(8, cos, -sin, 0, 0, sin, cos, 0, 0, 0, 0, 1, 0),
		"and 6 × 6 × 6 voxels":               grid(6, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0),
	} {
		if err := base.Covers(other); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
	if err := base.Covers(grid(4, 2, 0, 0, 0.5, 0, 2, 0, 0.5, 0, 0, 2, 0.5)); err != nil {
		t.Errorf("a coarser grid over the same box: %v", err)
	}
}
