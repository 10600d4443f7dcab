package batch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/classnames"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
)

// superpixelBytes bounds the memory that superpixels take, with the image and the masks.
// Noise takes all of it, as nearly every pixel starts as a piece of its own, and a photo a third.
func superpixelBytes(layout field.Layout) int64 {
	return programBytes + int64(168+4*layout.Bands)*int64(layout.Grid.Pixels())
}

// Segmenting describes a call of `crfine segment`.
type Segmenting struct {
	Image, Strokes string
	Mask, Overlay  string
	Options        crfine.SegmentOptions
	// Exif is as in [formats.Reading].
	Exif   string
	Memory crfine.Bytes
}

// Job returns the batch that does the segmenting.
func (s Segmenting) Job(version string, messages io.Writer) (*Job, error) {
	portable := s.Options
	portable.Threads = 0
	mask := destination{maskRole, s.Mask, []string{fileio.PNG, fileio.NumPy, fileio.NumPyZip}, nil}
	return &Job{
		Verb:     "segmenting",
		Operands: []string{s.Image, s.Strokes},
		Outputs: []destination{
			mask,
			{overlayRole, s.Overlay, []string{fileio.PNG}, nil},
			candidatesBeside(mask, pick(s.Options.Alternatives, max(s.Options.Candidates, 1), 0)),
		},
		Settings: fmt.Sprintf("segment %s %+v %s", version, portable, s.Exif),
		Threads:  s.Options.Threads,
		Budget:   int64(crfine.ResourceParams{Memory: s.Memory}.Budget()),
		Messages: messages,
		Work:     s.work,
	}, s.Options.Validate()
}

func (s Segmenting) work(ctx context.Context, t *task) error {
	image, strokes, err := formats.Reading{Exif: s.Exif}.LoadStrokes(t.Paths[0], t.Paths[1], forReading(t.Share))
	if err != nil {
		return err
	}
	if layout, err := field.Match(image.Shape, strokes.Shape, field.Options{Flat: true}); err == nil {
		if err := t.reserveWhole(superpixelBytes(layout) + 2*int64(pick(s.Options.Alternatives, s.Options.Candidates, 0))*int64(layout.Grid.Pixels())); err != nil {
			return err
		}
	}
	options := s.Options
	options.Threads = t.Threads
	result, err := crfine.Segment(ctx, image, strokes, options)
	if err != nil {
		return fmt.Errorf("%s and %s: %w", t.Paths[0], t.Paths[1], err)
	}
	t.Notes.Pixels = len(result.Labels)
	highest := int(slices.Max(result.Labels))
	style := formats.Style{Shape: result.Shape, Palette: formats.PaletteFor(highest)}
	if result.Colors != nil {
		style.Palette = result.Colors
	}
	if err := t.write(maskRole, fileio.PNG, func(file formats.File) error { return formats.EncodeMask(file, style, result.Labels, highest) }); err != nil {
		return err
	}
	return cmp.Or(
		t.writeCandidates(result.Alternatives, style, highest),
		t.write(overlayRole, fileio.PNG, func(file formats.File) error { return writeWholeOverlay(ctx, file, image, result.Labels, style) }))
}

func writeWholeOverlay(ctx context.Context, file formats.File, image field.Array, labels []field.Label, style formats.Style) error {
	mask, options := field.FromSlice(labels, style.Shape...), field.Options{Flat: true}
	layout, err := field.Match(image.Shape, mask.Shape, options)
	if err == nil {
		image, _, err = layout.Views(image, mask)
	}
	if err != nil {
		return err
	}
	photo, err := field.ReadImage(ctx, image, options)
	if err != nil {
		return err
	}
	defer photo.Release()
	return encodeOverlay(ctx, file, mask, style.Palette, classnames.Names{}, func(rows field.Window) (*field.Field, error) {
		values, err := photo.Array().Crop(rows.Origin, rows.Shape).Float32(ctx, 1)
		return &field.Field{Shape: rows.Shape, Channels: photo.Channels, Data: values}, err
	})
}
