package batch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio/picture"
	"github.com/crfine/crfine/internal/fileio/raster"
	"github.com/crfine/crfine/internal/report"
)

// superpixelBytes is about the memory that superpixels take for each pixel, with
// the image and the masks.
const superpixelBytes = 96

// Segmenting describes a call of `crfine segment`.
type Segmenting struct {
	Image, Strokes string
	Mask, Overlay  string
	Options        crfine.SegmentOptions
	// Exif is as in [Reading].
	Exif   string
	Memory crfine.Bytes
}

// Job returns the batch that does the segmenting.
func (s Segmenting) Job(version string, messages io.Writer) (*Job, error) {
	portable := s.Options
	portable.Threads = 0
	return &Job{
		Verb:     "segmenting",
		Operands: []string{s.Image, s.Strokes},
		Outputs: []Destination{
			{maskRole, s.Mask, []string{raster.PNG, raster.NumPy, raster.NumPyZip}},
			{overlayRole, s.Overlay, []string{raster.PNG}},
			candidatesBeside(s.Mask, s.Options.Alternatives),
		},
		Settings: fmt.Sprintf("segment %s %+v %s", version, portable, s.Exif),
		Threads:  s.Options.Threads,
		Budget:   int64(crfine.ResourceParams{Memory: s.Memory}.Budget()),
		Messages: messages,
		Work:     s.work,
	}, s.Options.Validate()
}

func (s Segmenting) work(ctx context.Context, t *Task) error {
	maskPath, err := t.Output(maskRole, raster.PNG)
	overlayPath, overlayErr := t.Output(overlayRole, raster.PNG)
	if err := cmp.Or(err, overlayErr); err != nil {
		return err
	}
	image, strokes, err := s.load(t)
	if err != nil {
		return err
	}
	options := s.Options
	options.Threads = t.Threads
	result, err := crfine.Segment(ctx, image, strokes, options)
	if err != nil {
		return fmt.Errorf("%s and %s: %w", t.Paths[0], t.Paths[1], err)
	}
	t.Notes.Pixels = len(result.Labels)
	style, highest := raster.Style{Shape: result.Shape, Palette: picture.VOC}, int(slices.Max(result.Labels))
	if result.Colors != nil {
		style.Palette = result.Colors
	}
	if err := t.writeCandidates(result.Alternatives, style, highest); err != nil {
		return err
	}
	if overlayPath != "" {
		if err := writeWholeOverlay(ctx, overlayPath, image, result.Labels, style); err != nil {
			return err
		}
	}
	return raster.WriteMask(maskPath, style, result.Labels, highest)
}

// load returns the image, turned as the strokes were drawn on it, and the strokes.
func (s Segmenting) load(t *Task) (image, strokes field.Array, err error) {
	photo, err := raster.Open(t.Paths[0], raster.Options{Reserve: t.Reserve})
	if err != nil {
		return image, strokes, err
	}
	layer, err := raster.Open(t.Paths[1], raster.Options{Reserve: t.Reserve})
	if err != nil {
		return image, strokes, err
	}
	if image, strokes = photo.Colors(), layer.Array; layer.Picture != nil {
		if layer.Picture.Lossy {
			return image, strokes, fmt.Errorf("%s: it is a JPEG, whose compression alters the strokes; save them as PNG", layer.Path)
		}
		if rgba, transparent := layer.Picture.RGBA(); transparent {
			strokes = rgba
		}
	}
	ambiguous := turnToFit(&image, photo.Picture, s.Exif, func(shape []int) error {
		_, err := field.Match(shape, strokes.Shape, field.Options{Flat: true})
		return err
	})
	if ambiguous {
		return image, strokes, fmt.Errorf("%s has EXIF orientation %d, and its strokes fit it both turned and as stored; pass --exif apply if they were drawn on it as viewers show it, or --exif ignore", photo.Path, photo.Picture.Orientation)
	}
	if layout, err := field.Match(image.Shape, strokes.Shape, field.Options{Flat: true}); err == nil {
		if err := t.reserveWhole((superpixelBytes + 2*int64(pick(s.Options.Alternatives, s.Options.Candidates, 0))) * int64(layout.Grid.Pixels())); err != nil {
			return image, strokes, err
		}
	}
	return image, strokes, nil // Segment has the better words for shapes that do not fit
}

func writeWholeOverlay(ctx context.Context, path string, image field.Array, labels []field.Label, style raster.Style) error {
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
	out, err := raster.CreateRGB(path, style.Shape[0], style.Shape[1])
	if err != nil {
		return err
	}
	return out.Finish(out.Write(style.Shape.All(), report.Overlay(&photo.Field, labels, style.Palette)))
}
