package formats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/picture"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/swatch"
)

// Reading settles what files leave open. The zero value settles nothing, so that
// a file with two readings is an error.
type Reading struct {
	// Exif is "apply" or "ignore": whether scores and masks follow a photo's EXIF rotation.
	Exif string
	// Axes is "xyz" or "zyx": the order of a NumPy array that goes with a NIfTI volume.
	Axes string
	// Key names the scores in a .npz archive.
	Key string
	// Palette gives the ids of RGB masks, and the colours of masks that are written.
	Palette swatch.Palette
	// SameGrid skips the comparison of NIfTI affines.
	SameGrid bool
	// Multilabel says that a file of masks has one for each channel.
	Multilabel bool
	// OwnSpacing leaves a header's voxel size unread, as the user has given one.
	OwnSpacing bool
	// Suffixes picks among the files of a folder, and TruthMap renumbers a ground truth.
	// Neither changes what is made of a pair of files.
	Suffixes []string `json:"-"`
	TruthMap TruthMap `json:"-"`
}

// Paths names the inputs of one refinement.
type Paths struct {
	// Image is one file, or one for each modality.
	Image  []string
	Scores string
	// Pins and Valid may be "".
	Pins, Valid string
}

// Request is the files of a case, and how to read them.
type Request struct {
	Paths
	Reading
	// Reserve, unless nil, is told the bytes that reading is about to take, and may refuse.
	Reserve fileio.Reserve
	// Arrays of more than LeaveAbove bytes stay in their files until [Case.Close].
	// With 0, none does and Close is not needed.
	LeaveAbove int64
}

// Case is an image and its scores, ready to refine.
type Case struct {
	// Input has its channels first. Use it with the result of [Case.Options].
	Input   field.Arrays
	Spacing []float64
	// Held is the memory that reading took.
	Held int64
	// Style says how to write results so that they match the inputs.
	Style Style
	// Stored has the axes as the files have them.
	Stored field.Layout

	kind   field.Kind
	ignore *int
	image  string
	open   []*file
}

// Options returns p with what the files say about themselves.
func (c *Case) Options(p field.Options) field.Options {
	p.BandAxis, p.LabelAxis = "first", "first"
	p.Volume, p.Flat = len(c.Style.Shape) == 3, len(c.Style.Shape) == 2
	p.Kind, p.Ignore = c.kind, c.ignore
	if c.Style.grid != nil && p.Alpha == "auto" {
		p.Alpha = "none"
	}
	return p
}

// Close ends the use of Input. It returns an error if a file that was read by parts
// changed meanwhile, so that the result is a mix of two.
func (c *Case) Close() (err error) {
	for _, f := range c.open {
		if changed := f.unchanged(); changed != nil {
			err = fmt.Errorf("%s: %w", f.Path, changed)
		}
		f.Close()
	}
	return err
}

// Load reads a case.
func Load(ctx context.Context, r Request, o field.Options) (*Case, error) {
	c := &Case{kind: o.Kind, ignore: o.Ignore, image: r.Image[0]}
	l := loader{Reading: r.Reading, Case: c, params: o, leaveAbove: r.LeaveAbove}
	l.reserve = func(bytes int64) error {
		c.Held += bytes
		return r.Reserve.Check(bytes)
	}
	if err := l.load(ctx, r.Paths); err != nil {
		return nil, cmp.Or(c.Close(), err)
	}
	return c, nil
}

type loader struct {
	Reading
	*Case
	params     field.Options
	reserve    fileio.Reserve
	leaveAbove int64
}

func (l loader) openFile(path string, o openOptions) (*file, error) {
	o.Reserve, o.LeaveAbove = l.reserve, l.leaveAbove
	f, err := open(path, o)
	if err == nil {
		l.open = append(l.open, f)
	}
	return f, err
}

func (l loader) load(ctx context.Context, paths Paths) error {
	image, err := l.openImage(ctx, paths.Image)
	if err != nil {
		return err
	}
	scores, err := l.openFile(paths.Scores, openOptions{Key: l.Key, Map: true})
	if err != nil {
		return err
	}
	if err := l.understand(ctx, scores); err != nil {
		return orSwapped(ctx, err, image, scores)
	}
	if err := l.match(ctx, image, scores); err != nil {
		return orSwapped(ctx, fmt.Errorf("%s and %s: %w", image.Path, scores.Path, err), image, scores)
	}
	// nnU-Net never saves scores at another resolution than the scan's.
	if own := field.Shape(l.Input.Scores.Shape[1:]); scores.Key == "softmax" && len(own) == 3 && !own.Equal(l.Style.Shape) && cmp.Or(l.params.Placement, "auto") == "auto" && l.params.ScoreBox == nil {
		return fmt.Errorf("%s covers %v of the scan's %v voxels, as nnU-Net v1 crops its softmax; give the uncropped mask instead, or set --score-box to the starts and ends of crop_bbox in the .pkl, or if it was resized, pass --placement stretch", scores.Path, own, l.Style.Shape)
	}
	if l.Input.Pins, err = l.openMap(ctx, paths.Pins); err != nil {
		return err
	}
	l.Input.Valid, err = l.openMap(ctx, paths.Valid)
	return err
}

// orSwapped returns the refusal of two files, led by the likelier cause if they make sense the other way round.
func orSwapped(ctx context.Context, refusal error, image, scores *file) error {
	isPhoto := func(f *file) bool {
		return f.Array.DType == field.Uint8 && len(f.Array.Shape) == 3 && f.Array.Shape[2] == 3 && f.palette() == nil
	}
	if isPhoto(scores) && !isPhoto(image) {
		if _, unfit := field.Fit(ctx, scores.Array.Shape, image.Array, field.Options{}); unfit == nil {
			return fmt.Errorf("%s looks like the image and %s like its scores; give the image first. If they are in order: %w", scores.Path, image.Path, refusal)
		}
	}
	return refusal
}

// openMap returns pins or a mask of valid pixels, or nil if there is no path.
func (l loader) openMap(ctx context.Context, path string) (*field.Array, error) {
	if path == "" {
		return nil, nil
	}
	f, err := l.openFile(path, openOptions{Map: true})
	if err != nil {
		return nil, err
	}
	if f.isRGB() || f.Picture != nil && f.Picture.Lossy {
		mask, err := f.mask(ctx, l.Palette)
		if err != nil {
			return nil, err
		}
		f.Array = mask.Array()
	}
	return &f.Array, l.align(f, l.Style, l.image)
}

// understand turns a picture of scores into numbers, and takes note of what the
// file says about their kind and the look of the result.
func (l loader) understand(ctx context.Context, scores *file) error {
	mayBeLabels := l.kind == field.Auto || l.kind == field.Labels
	palette := scores.palette()
	switch {
	case scores.Key == "energies" && l.kind == field.Auto:
		l.kind = field.Energies
	case scores.Picture == nil:
	case scores.Picture.Bands != nil && (l.params.Multilabel || l.params.Background != nil || l.kind == field.Logits || l.kind == field.Energies):
		scores.Array = *scores.Picture.Bands
	case scores.Picture.Lossy && mayBeLabels:
		return fmt.Errorf("%s: it is a JPEG, whose compression alters ids; save labels as PNG, or pass --kind probs to take its grey levels as probabilities", scores.Path)
	case scores.isRGB():
		mask, err := scores.mask(ctx, l.Palette)
		switch {
		case err != nil && mayBeLabels:
			return err
		case err != nil: // three channels of scores, or a cut-out
			scores.Array = scores.Picture.Alpha()
		case l.Palette == nil:
			scores.Array = picture.GreyBand(scores.Array)
		default:
			scores.Array, palette, l.kind = mask.Array(), l.Palette, field.Labels
		}
	case palette != nil && !mayBeLabels:
		if scores.Array = scores.colors(); !palette.IsGrey() {
			return fmt.Errorf("%s: it is a picture with a colour palette, which holds labels and not %s; leave out --kind", scores.Path, l.kind)
		}
	case palette.IsGrey():
		scores.Array.Grey = true
	default:
		l.kind = field.Labels
	}
	if marksVoid(palette) && l.ignore == nil {
		l.ignore = new(usualVoid)
	}
	if l.Style.Palette = l.Palette; l.Palette == nil {
		l.Style.Palette = palette
	}
	return nil
}

// MaskStyle returns the style of the mask for scores with a meaning. Labels that
// came as grey levels leave as grey levels, and other masks get a palette.
func (c *Case) MaskStyle(m field.Meaning) Style {
	style := c.Style
	if m.Multilabel {
		style.masks = m.Labels
	}
	if style.Palette == nil && (m.Kind != field.Labels || !c.Input.Scores.Grey && !slices.Contains(m.IDs, usualVoid)) {
		style.Palette = PaletteFor(input.HighestID(m))
	}
	return style
}

func (l loader) match(ctx context.Context, image, scores *file) error {
	if image.Grid != nil || scores.Grid != nil {
		return l.matchVolumes(image, scores)
	}
	p := l.params
	if p.Kind = l.kind; image.Picture != nil {
		p.Flat, p.BandAxis = true, "last"
	}
	if scores.Picture != nil {
		p.Flat, p.LabelAxis = true, "last"
	}
	ambiguous := turnToFit(&image.Array, image.Picture, l.Exif, func(shape []int) error {
		_, err := field.Fit(ctx, shape, scores.Array, p)
		return err
	})
	if ambiguous {
		return fmt.Errorf("the photo has EXIF orientation %d, and its scores fit it both turned and as stored; %s", image.Picture.Orientation, image.Picture.ExifAdvice())
	}
	layout, err := field.Fit(ctx, image.Array.Shape, scores.Array, p)
	if err != nil {
		return err
	}
	l.Input.Image, l.Input.Scores, err = layout.Views(image.Array, scores.Array)
	l.Style.Shape, l.Stored = layout.Grid, layout
	return err
}

// turnToFit applies a photo's EXIF rotation to its pixels if exif asks for that, or
// if only that fits. It reports whether both ways fit, and nothing was asked.
func turnToFit(pixels *field.Array, photo *picture.Picture, exif string, fits func(shape []int) error) (ambiguous bool) {
	if photo == nil || !photo.Orientation.Turns() {
		return false
	}
	upright := photo.Orientation.Apply(*pixels)
	apply, err := choose(exif, "ignore", "apply", func(apply bool) error { return fits(pick(apply, upright, *pixels).Shape) })
	*pixels = pick(apply, upright, *pixels)
	return errors.Is(err, errBothFit)
}

var errBothFit = errors.New("both readings fit")

// choose reports whether the second of two readings is the one that was asked
// for or else the one that fits. If neither fits, it gives the first's error.
func choose(asked, first, second string, fits func(second bool) error) (bool, error) {
	if asked == first || asked == second {
		return asked == second, fits(asked == second)
	}
	switch errFirst, errSecond := fits(false), fits(true); {
	case errFirst == nil && errSecond == nil:
		return false, errBothFit
	case errSecond == nil:
		return true, nil
	default:
		return false, errFirst
	}
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
