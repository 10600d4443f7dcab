package nifti

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/spatial/r3"

	"github.com/crfine/crfine/field"
)

// Grid places a volume's voxels in space. It keeps the header's fields as they
// are, so that every reader finds the same affine in an output as in the input.
type Grid struct {
	// Shape is (Z, Y, X).
	Shape field.Shape

	// Flat says that the file has only the axes X and Y.
	Flat bool

	wide       bool
	units      int64
	codes      [2]int64    // of qform and sform; 0 is unset
	pixdim     [4]float64  // qform's handedness, then the voxel's size
	transforms [18]float64 // qform's quaternion and offset, then sform's rows
}

// affine holds, in millimetres, the steps along X, Y and Z and the centre of the
// first voxel.
type affine struct {
	steps  [3]r3.Vec
	origin r3.Vec
}

func (g *Grid) placed() bool { return g.codes[0] > 0 || g.codes[1] > 0 }

// affine prefers sform to qform, as nibabel does.
func (g *Grid) affine() (a affine) {
	t := g.transforms[:]
	column := func(j int) r3.Vec { return r3.Vec{X: t[6+j], Y: t[10+j], Z: t[14+j]} }
	switch {
	case g.codes[1] > 0:
		a = affine{[3]r3.Vec{column(0), column(1), column(2)}, column(3)}
	case g.codes[0] > 0:
		a = affine{g.plainSteps(), r3.Vec{X: t[3], Y: t[4], Z: t[5]}}
		if g.pixdim[0] < 0 {
			a.steps[2].Z *= -1
		}
		rotation := r3.Rotation{Real: math.Sqrt(max(0, 1-t[0]*t[0]-t[1]*t[1]-t[2]*t[2])), Imag: t[0], Jmag: t[1], Kmag: t[2]}
		for axis, step := range a.steps {
			a.steps[axis] = rotation.Rotate(step)
		}
	default:
		a.steps = g.plainSteps()
	}
	const metre, micrometre = 1, 3
	if scale, ok := map[int64]float64{metre: 1e3, micrometre: 1e-3}[g.units]; ok {
		for axis, step := range a.steps {
			a.steps[axis] = r3.Scale(scale, step)
		}
		a.origin = r3.Scale(scale, a.origin)
	}
	return a
}

func (g *Grid) plainSteps() [3]r3.Vec {
	size := func(axis int) float64 {
		if g.pixdim[1+axis] == 0 {
			return 1
		}
		return math.Abs(g.pixdim[1+axis])
	}
	return [3]r3.Vec{{X: size(0)}, {Y: size(1)}, {Z: size(2)}}
}

// Spacing returns a voxel's size in millimetres along Z, Y and X.
func (g *Grid) Spacing() ([]float64, error) {
	spacing := make([]float64, 3)
	for axis, step := range g.affine().steps {
		if spacing[2-axis] = r3.Norm(step); !finite(spacing[2-axis]) || spacing[2-axis] == 0 {
			return nil, fmt.Errorf("its header gives voxels of %s; set --spacing", g.affine().voxel())
		}
	}
	return spacing, nil
}

// slack is how far, in voxels, two grids' corners may be apart. It allows for
// headers that were rounded to float32 or went through a quaternion.
const slack = 0.05

// Covers returns an error that says how other differs, unless it spans the same
// box in space with the same axes. It may have fewer voxels.
func (g *Grid) Covers(other *Grid) error {
	if !g.placed() || !other.placed() {
		return nil
	}
	// Many writers copy an affine and leave its unit out.
	own, theirs := *g, *other
	own.units, theirs.units = cmp.Or(g.units, other.units), cmp.Or(other.units, g.units)
	if own.units+theirs.units != g.units+other.units && own.Covers(&theirs) == nil {
		return nil
	}
	a, b := g.affine(), other.affine()
	if a.orientation() != b.orientation() {
		return fmt.Errorf("their axes point %s and %s", a.orientation(), b.orientation())
	}
	tolerance := slack * min(r3.Norm(a.steps[0]), r3.Norm(a.steps[1]), r3.Norm(a.steps[2]))
	cornerA, cornerB := a.origin, b.origin
	for axis := range 3 {
		if axis == 2 && g.Flat {
			break
		}
		edgeA, edgeB := r3.Scale(float64(g.Shape[2-axis]), a.steps[axis]), r3.Scale(float64(other.Shape[2-axis]), b.steps[axis])
		if math.Abs(r3.Norm(edgeA)-r3.Norm(edgeB)) > tolerance {
			if g.Shape.Equal(other.Shape) {
				return fmt.Errorf("their voxel spacings are %s and %s", a.voxel(), b.voxel())
			}
			return fmt.Errorf("their shapes are %s voxels of %s and %s voxels of %s", g, a.voxel(), other, b.voxel())
		}
		if r3.Norm(r3.Sub(edgeA, edgeB)) > tolerance {
			return fmt.Errorf("their axes are rotated against each other by %.3g°", math.Acos(min(1, r3.Cos(edgeA, edgeB)))*180/math.Pi)
		}
		cornerA, cornerB = r3.Sub(cornerA, r3.Scale(0.5, a.steps[axis])), r3.Sub(cornerB, r3.Scale(0.5, b.steps[axis]))
	}
	if apart := r3.Norm(r3.Sub(cornerA, cornerB)); apart > tolerance {
		return fmt.Errorf("their origins are %s and %s, which shifts one by %.3g mm", point(a.origin), point(b.origin), apart)
	}
	return nil
}

// String gives the extents in the order X, Y, Z, as viewers show them.
func (g *Grid) String() string {
	return fmt.Sprintf("%d × %d × %d", g.Shape[2], g.Shape[1], g.Shape[0])
}

func (a affine) voxel() string {
	return fmt.Sprintf("%.6g × %.6g × %.6g mm", r3.Norm(a.steps[0]), r3.Norm(a.steps[1]), r3.Norm(a.steps[2]))
}

func point(p r3.Vec) string { return fmt.Sprintf("(%.6g, %.6g, %.6g)", p.X, p.Y, p.Z) }

// orientation names the anatomical direction nearest to each axis, as in "RAS".
func (a affine) orientation() string {
	var letters [3]byte
	for axis, step := range a.steps {
		farthest := math.Inf(-1)
		for i, reach := range []float64{step.X, -step.X, step.Y, -step.Y, step.Z, -step.Z} {
			if reach > farthest {
				farthest, letters[axis] = reach, "RLAPSI"[i]
			}
		}
	}
	return string(letters[:])
}
