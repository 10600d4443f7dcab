package crfine

import (
	"cmp"
	"context"
	"errors"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/scribble"
	"github.com/crfine/crfine/superpixel"
)

// Limits on what [Segment] accepts.
const (
	maxSegmentPixels = 1 << 27
	maxSuperpixels   = 100_000
)

// SegmentOptions configures [Segment]. The zero value of every field asks for the default.
type SegmentOptions struct {
	// Superpixels is about how many to divide the image into. The default is 2000.
	Superpixels int `json:"superpixels"`
	// Smoothness is the cost of a border between labels. The default is 3.
	Smoothness float64 `json:"smoothness"`
	// Candidates is how many masks to choose from. The default is 10.
	Candidates int `json:"candidates"`
	// Alternatives asks for the distinct ones among them.
	Alternatives bool `json:"alternatives"`
	// Islands lets an object have parts that touch none of its strokes.
	Islands bool `json:"islands"`
	// Threads limits the cores used. The default is all of them.
	Threads int `json:"threads"`
}

// DefaultSegmentOptions returns the defaults, spelled out.
func DefaultSegmentOptions() SegmentOptions { return SegmentOptions{}.filled() }

func (o SegmentOptions) filled() SegmentOptions {
	o.Superpixels, o.Smoothness, o.Candidates = cmp.Or(o.Superpixels, superpixel.DefaultOptions().Count), cmp.Or(o.Smoothness, 3), cmp.Or(o.Candidates, usualCandidates)
	return o
}

// Validate reports the first option that is out of range.
func (o SegmentOptions) Validate() error {
	switch {
	case o.Superpixels < 0 || o.Superpixels > maxSuperpixels:
		return badSetting("superpixels is %d; expected 1 to %d", o.Superpixels, maxSuperpixels)
	case !(o.Smoothness >= 0 && o.Smoothness <= 100):
		return badSetting("smoothness is %g; expected a number above 0, up to 100", o.Smoothness)
	case o.Candidates < 0 || o.Candidates > maxCandidates:
		return badSetting("candidates is %d; expected 1 to %d", o.Candidates, maxCandidates)
	case o.Threads < 0:
		return badSetting("threads is %d; expected 1 or more, or 0 for all cores", o.Threads)
	}
	return nil
}

// Segmentation is the mask that strokes describe.
type Segmentation struct {
	Shape  field.Shape
	Labels []field.Label
	// Colors holds the paint of each label, if the strokes were painted.
	Colors [][3]uint8
	// Alternatives, if they were asked for, start with Labels and follow in the
	// order of their expected IoU.
	Alternatives []decide.Candidate
}

// Segment labels every pixel of a 2-D image, given strokes on it for two or
// more labels. Pixels under a stroke keep its label.
//
// The strokes are a label map, (H, W), in which 0 is unmarked and k marks label
// k−1. Or they are paint on a transparent layer, (H, W, 4), with one colour for
// each label. The colour that surrounds the others is then label 0, and the
// rest follow in the order of their red, green and blue values.
func Segment(ctx context.Context, image, strokes field.Array, o SegmentOptions) (result *Segmentation, err error) {
	defer fault.Recover(&err)
	if err := o.Validate(); err != nil {
		return nil, err
	}
	reading := field.Options{Flat: true, Cores: o.Threads}
	if image, strokes, err = strokeViews(image, strokes, reading); err != nil {
		return nil, err
	}
	marked, err := scribble.ReadStrokes(ctx, strokes, o.Threads)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), badInput("%w", err))
	}
	photo, err := field.ReadImage(ctx, image, reading)
	if err != nil {
		return nil, err
	}
	defer photo.Release()
	masks, err := scribble.Segment(ctx, &photo.Field, marked, scribble.Options(o.filled()))
	if err != nil {
		return nil, err
	}
	result = &Segmentation{Shape: photo.Shape, Labels: masks[0].Labels}
	if marked.Colors != nil {
		result.Colors = make([][3]uint8, len(marked.Colors))
		for k, color := range marked.Colors {
			result.Colors[marked.IDs[k]] = color
		}
	}
	if o.Alternatives {
		result.Alternatives = masks
	}
	return result, nil
}

// strokeViews returns the image and the strokes with the axes (channels, H, W).
func strokeViews(image, strokes field.Array, o field.Options) (_, _ field.Array, err error) {
	if err := cmp.Or(image.Check(), strokes.Check()); err != nil {
		return image, strokes, err
	}
	layout, err := field.Match(image.Shape, strokes.Shape, o)
	switch {
	case errors.Is(err, fault.ErrSwapped):
		err = badInput("strokes of shape %v do not fit an image of shape %v; are height and width swapped?", field.Shape(strokes.Shape), field.Shape(image.Shape))
	case err != nil || !layout.Coarse.Equal(layout.Grid):
		err = badInput("strokes of shape %v do not fit an image of shape %v; expected a 2-D image, (H, W) or (H, W, bands), and strokes of the same height and width", field.Shape(strokes.Shape), field.Shape(image.Shape))
	case layout.Grid.Pixels() > maxSegmentPixels:
		err = badInput("the image has %d pixels, past the limit of %d for strokes; segment a smaller copy, and refine its mask against the original", layout.Grid.Pixels(), maxSegmentPixels)
	}
	if err != nil {
		return image, strokes, err
	}
	return layout.Views(image, strokes)
}
