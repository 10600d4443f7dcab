package batch

import (
	"context"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/classnames"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/matte"
	"github.com/crfine/crfine/internal/report"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/internal/window"
)

// pictures makes the overlay and the cut-out. Both look across the seams of tiles,
// so they wait for the whole mask. A volume shows its middle slice.
type pictures struct {
	overlay, cutout formats.File
	names           classnames.Names

	grid field.Shape
	// spool is nil if neither is wanted.
	spool *formats.Spool
}

func (p *pictures) create(t *task, plan *crfine.Plan) (err error) {
	if _, wanted := t.destination(cutoutRole); wanted {
		if err := matte.Check(plan.Reading); err != nil {
			return err
		}
	}
	if err := p.names.Cover(input.HighestID(plan.Meaning)); err != nil {
		return err
	}
	if p.overlay, err = t.create(overlayRole, fileio.PNG); err != nil {
		return err
	}
	if p.cutout, err = t.create(cutoutRole, fileio.PNG); err != nil {
		return err
	}
	if file := pick(p.overlay != nil, p.overlay, p.cutout); file != nil {
		p.grid = plan.Layout.Grid
		p.spool = formats.NewSpool(file.Name(), p.grid[len(p.grid)-2:])
	}
	return nil
}

func (p *pictures) add(core field.Window, labels []field.Label) error {
	if p.spool == nil {
		return nil
	}
	if len(core.Shape) == 3 {
		depth := p.grid[0]/2 - core.Origin[0]
		if depth < 0 || depth >= core.Shape[0] {
			return nil
		}
		core = field.Window{Origin: core.Origin[1:], Shape: core.Shape[1:]}
		labels = labels[depth*core.Shape.Pixels():][:core.Shape.Pixels()]
	}
	return p.spool.Add(core, labels)
}

func (p *pictures) write(ctx context.Context, view input.View, palette swatch.Palette, threads int) (err error) {
	mask := p.spool.Mask
	if p.cutout != nil {
		err = formats.EncodePicture(p.cutout, mask.Shape, 4, func(rgba []uint8, top int) error {
			return matte.Cut(ctx, rgba, top, view, mask, threads)
		})
	}
	if err != nil || p.overlay == nil {
		return err
	}
	var photo *field.Image // of the rows that were last asked for
	defer func() { photo.Release() }()
	return encodeOverlay(ctx, p.overlay, mask, palette, p.names, func(rows field.Window) (*field.Field, error) {
		if len(p.grid) == 3 {
			rows = field.Window{Origin: slices.Insert(rows.Origin, 0, p.grid[0]/2), Shape: slices.Insert(rows.Shape, 0, 1)}
		}
		photo.Release()
		if photo, err = view.Crop(rows).Image(ctx); err != nil {
			return nil, err
		}
		return &photo.Field, nil
	})
}

// encodeOverlay draws a mask and its legend on a photo, of which it asks for some rows at a time.
func encodeOverlay(ctx context.Context, to formats.File, mask field.Array, palette swatch.Palette, names classnames.Names, read func(rows field.Window) (*field.Field, error)) error {
	grid := field.Shape(mask.Shape)
	legend := report.NewLegend(grid, palette, names.Of)
	for top := 0; top < grid[0]; top += 64 {
		labels, err := labelsIn(ctx, mask, field.Window{Origin: []int{top, 0}, Shape: field.Shape{min(64, grid[0]-top), grid[1]}})
		if err != nil {
			return err
		}
		legend.Count(labels)
	}
	return formats.EncodePicture(to, grid, 3, func(rgb []uint8, top int) error {
		rows := window.Grown(field.Window{Origin: []int{top, 0}, Shape: field.Shape{len(rgb) / 3 / grid[1], grid[1]}}, grid, report.OverlayReach)
		labels, err := labelsIn(ctx, mask, rows)
		if err != nil {
			return err
		}
		skipped := 3 * grid[1] * (top - rows.Origin[0])
		photo, err := read(rows)
		if err != nil {
			return err
		}
		copy(rgb, report.Overlay(photo, labels, palette)[skipped:])
		return legend.Draw(rgb, top)
	})
}

func labelsIn(ctx context.Context, mask field.Array, w field.Window) ([]field.Label, error) {
	ids, err := mask.Crop(w.Origin, w.Shape).Float32(ctx, 1)
	labels := make([]field.Label, len(ids))
	for i, id := range ids {
		labels[i] = field.Label(id)
	}
	return labels, err
}
