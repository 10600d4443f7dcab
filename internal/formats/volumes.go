package formats

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
)

var errAxes = errors.New("the NumPy array fits the volume both as (X, Y, Z) and as (Z, Y, X); pass --axes xyz if it comes from nibabel or MONAI, or --axes zyx for SimpleITK or nnU-Net")

// reversed returns a view with the order of so many last axes reversed.
func reversed(a field.Array, axes int) field.Array {
	a.Shape, a.Strides = slices.Clone(a.Shape), fileio.Strides(a)
	first := max(0, len(a.Shape)-axes)
	slices.Reverse(a.Shape[first:])
	slices.Reverse(a.Strides[first:])
	return a
}

// flatten drops Z from the array of a NIfTI file that goes with a picture. Scores
// may have their labels there.
func flatten(f *file) {
	if f.Grid == nil {
		return
	}
	if unit := slices.Index(f.Array.Shape[:2], 1); unit >= 0 {
		strides := slices.Clone(fileio.Strides(f.Array))
		f.Array.Shape, f.Array.Strides = slices.Delete(slices.Clone(f.Array.Shape), unit, unit+1), slices.Delete(strides, unit, unit+1)
	}
}

// sameGrid checks that two files, if both are volumes, lie in the same place.
func (r Reading) sameGrid(a, b *file) error {
	if a.Grid == nil || b.Grid == nil || r.SameGrid {
		return nil
	}
	if err := a.Grid.Covers(b.Grid); err != nil {
		return fmt.Errorf("the grids disagree: %w; resample one onto the other, or pass --same-grid if only a header is wrong", err)
	}
	return nil
}

// matchVolumes brings both arrays to a volume's order, (channels, Z, Y, X).
func (l loader) matchVolumes(image, scores *file) error {
	if err := l.sameGrid(image, scores); err != nil {
		return err
	}
	p := l.params
	axes := 3
	if image.Grid != nil && image.Grid.Flat || image.Picture != nil && scores.Grid.Flat {
		axes = 2
		flatten(image)
		flatten(scores)
	}
	p.Kind, p.Volume, p.Flat = l.kind, axes == 3, axes == 2
	p.BandAxis, p.LabelAxis = pick(image.Grid != nil, "first", p.BandAxis), pick(scores.Grid != nil, "first", p.LabelAxis)
	// An array in nibabel's order is matched against the volume as nibabel shows it.
	shown := func(f *file, xyz bool) field.Array {
		return pick(xyz && f.Grid != nil, reversed(f.Array, axes), f.Array)
	}
	match := func(xyz bool) (field.Layout, error) {
		return field.Match(shown(image, xyz).Shape, shown(scores, xyz).Shape, p)
	}
	xyz := false
	if (image.Grid == nil || scores.Grid == nil) && image.Picture == nil && scores.Picture == nil {
		var err error
		xyz, err = choose(l.Axes, "zyx", "xyz", func(xyz bool) error {
			_, err := match(xyz)
			return err
		})
		if errors.Is(err, errBothFit) {
			return errAxes
		}
	}
	layout, err := match(xyz)
	if err != nil {
		return fmt.Errorf("%w (a volume's shape is given as channels, %s)", err, pick(xyz, "X, Y, Z", "Z, Y, X"))
	}
	if l.Input.Image, l.Input.Scores, err = layout.Views(shown(image, xyz), shown(scores, xyz)); err != nil {
		return err
	}
	if xyz {
		l.Input.Image, l.Input.Scores = reversed(l.Input.Image, axes), reversed(l.Input.Scores, axes)
	}

	l.Stored = layout
	l.Style.Shape, l.Style.reversed = l.Input.Image.Shape[1:], xyz
	if l.Style.grid = image.Grid; image.Grid == nil && l.Style.Shape.Equal(scores.Grid.Shape[3-axes:]) {
		l.Style.grid = scores.Grid
	}
	if l.Style.grid != nil && !l.OwnSpacing {
		if l.Spacing, err = l.Style.grid.Spacing(); err == nil {
			l.Spacing = l.Spacing[3-axes:]
		}
	}
	return err
}

// align checks that a mask's file lies on the grid of the named image, and gives
// its array that grid's axis order.
func (r Reading) align(mask *file, on Style, image string) error {
	fits := func(reverse bool) error {
		if shape := pick(reverse, reversed(mask.Array, len(on.Shape)), mask.Array).Shape; !longAxes(gridOf(mask, shape)).Equal(longAxes(on.Shape)) {
			return fmt.Errorf("the shapes are %v and %v%s; expected a mask at the same size", on.Shape, gridOf(mask, shape), pick(on.grid != nil || mask.Grid != nil, " (a volume's is given as Z, Y, X)", ""))
		}
		return nil
	}
	err := r.sameGrid(&file{Grid: on.grid}, mask)
	if err == nil && (len(on.Shape) == 3 || on.grid != nil && mask.Picture == nil) && (on.grid == nil) != (mask.Grid == nil) {
		var reverse bool
		if reverse, err = choose(r.Axes, "zyx", "xyz", fits); errors.Is(err, errBothFit) {
			err = errAxes
		}
		mask.Array = pick(reverse, reversed(mask.Array, len(on.Shape)), mask.Array)
	} else if err == nil {
		err = fits(false)
	}
	if err != nil {
		return fmt.Errorf("%s and %s: %w", image, mask.Path, err)
	}
	return nil
}

// gridOf leaves out the axis of a picture's colours or a volume's one channel.
func gridOf(f *file, shape field.Shape) field.Shape {
	switch {
	case f.Picture != nil:
		return shape[:2]
	case f.Grid != nil && shape[0] == 1:
		return shape[1:]
	}
	return shape
}

func longAxes(shape field.Shape) field.Shape {
	return slices.DeleteFunc(slices.Clone(shape), func(extent int) bool { return extent == 1 })
}

// openImage returns the first file, with the bands of all in its array.
func (l loader) openImage(ctx context.Context, paths []string) (*file, error) {
	var modalities []field.Array
	var first *file
	for _, path := range paths {
		f, err := l.openFile(path, openOptions{})
		if err != nil {
			return nil, err
		}
		if f.palette() != nil {
			if err := l.reserve(fileio.Bytes(3, f.Array.Shape...)); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			f.Array = f.colors()
		}
		if f.Picture != nil && f.Picture.Bands != nil && f.Picture.Bands.Shape[2] == 4 { // its values tell alpha from infrared
			f.Array = *f.Picture.Bands
		}
		if len(paths) == 1 {
			return f, nil
		}
		if first == nil {
			first = f
		}
		if err := l.sameModality(first, f); err != nil {
			return nil, fmt.Errorf("%s and %s: %w", first.Path, path, err)
		}
		modalities = append(modalities, f.Array)
	}
	stacked, err := stack(ctx, modalities, l.reserve)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", first.Path, err)
	}
	first.Array = stacked
	return first, nil
}

func (l loader) sameModality(first, other *file) error {
	switch {
	case first.Grid == nil || other.Grid == nil:
		return errors.New("only NIfTI volumes can be joined as modalities; stack other bands in one .npy array")
	case !first.Grid.Shape.Equal(other.Grid.Shape):
		return fmt.Errorf("the grids disagree: their shapes are %v and %v voxels; resample one onto the other", first.Grid, other.Grid)
	}
	return l.sameGrid(first, other)
}

// stack joins volumes along their first axis. Types may differ, so it makes floats.
func stack(ctx context.Context, volumes []field.Array, reserve fileio.Reserve) (field.Array, error) {
	shape := slices.Clone(volumes[0].Shape)
	for _, volume := range volumes[1:] {
		shape[0] += volume.Shape[0]
	}
	if err := reserve.Check(fileio.Bytes(4, shape...)); err != nil {
		return field.Array{}, err
	}
	all := make([]float32, 0, field.Shape(shape).Pixels())
	for _, volume := range volumes {
		values, err := volume.Float32(ctx, 1)
		if err != nil {
			return field.Array{}, err
		}
		all = append(all, values...)
	}
	return field.FromSlice(all, shape...), nil
}
