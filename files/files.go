// Package files reads and writes the files that the crfine command does: PNG, JPEG,
// BMP, GIF and plain TIFF pictures, NumPy arrays, NIfTI volumes and graph files.
//
// Start with [Load]. A format is told from a file's contents when reading, and
// from its name when writing. A file that is written appears only once it is
// whole, and replaces any other of its name. Errors name the file.
package files

import (
	"context"
	"fmt"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/formats/graphfile"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/metric"
)

// Case is an image and its scores, ready to refine.
type Case struct {
	// Input has its channels first. Use it with the result of [Case.Adapt].
	Input crfine.Input
	*formats.Case
}

// Request says what [Open] is to read. It names the files in Image (one, or one for
// each modality), Scores, Pins and Valid. Its fields Exif, Axes, Key, Palette and
// SameGrid settle what files leave open, as the flags of those names do.
type Request = formats.Request

// Load reads an image and its scores as the command does. It turns a photo to fit
// its scores, and takes a volume's voxel size from its header. If the files can be
// read in two ways, it is an error; [Open] settles that.
func Load(ctx context.Context, image, scores string) (*Case, error) {
	var r Request
	r.Image, r.Scores = []string{image}, scores
	return Open(ctx, r, crfine.Default())
}

// Open is [Load] with more to say. Of p it uses the settings for reading the input.
func Open(ctx context.Context, r Request, p crfine.Params) (*Case, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	r.OwnSpacing = p.Spacing != nil
	c, err := formats.Load(ctx, r, input.WithSpacing(p.Options, p.Spacing))
	if err != nil {
		return nil, err
	}
	a := c.Input
	return &Case{crfine.Input{Image: a.Image, Scores: a.Scores, Pins: a.Pins, Valid: a.Valid, Spacing: c.Spacing, Held: crfine.Bytes(c.Held)}, c}, nil
}

// Adapt returns p with what the files say about themselves.
func (c *Case) Adapt(p crfine.Params) crfine.Params {
	p.Options = c.Options(p.Options)
	return p
}

// WriteMask writes the labels of a result in the style of the case's files.
func (c *Case) WriteMask(path string, result *crfine.Result) error {
	return formats.WriteMask(path, c.MaskStyle(result.Meaning), result.Labels, input.HighestID(result.Meaning))
}

// WriteProbs writes the probabilities of a result, with the labels first. A PNG gets
// that of any label but 0.
func (c *Case) WriteProbs(path string, result *crfine.Result) error {
	if result.Probs == nil {
		return fmt.Errorf("cannot write %s: the result has no probabilities; ask for them with Outputs.Probs", path)
	}
	return fileio.Write(path, func(draft *fileio.Draft) error {
		w, err := formats.NewProbsWriter(draft, c.Style, result.Meaning)
		if err != nil {
			return err
		}
		return w.Finish(w.WriteProbs(c.Style.Shape.All(), result.Probs))
	})
}

// ReadArray returns any file's numbers by themselves, as they are stored: a picture with
// a palette gives its indices. The key names an array in a .npz archive, and may be "".
func ReadArray(path, key string) (field.Array, error) { return formats.ReadArray(path, key) }

// ReadImage is [ReadArray] for an image. An EXIF rotation is not applied. A picture
// is (H, W) or (H, W, bands), and a volume (channels, Z, Y, X).
func ReadImage(path string) (field.Array, error) { return formats.ReadImage(path) }

// ReadMask returns a mask's ids as they are stored, but for negative ones, which become [metric.Void].
func ReadMask(ctx context.Context, path string) ([]field.Label, field.Shape, error) {
	ids, style, err := formats.Masks{Ignore: metric.Void}.Read(ctx, path)
	return ids, style.Shape, err
}

// WriteMask writes labels as a PNG, a .npy or a .npz file, or as COCO run lengths in a .json file.
func WriteMask(path string, labels []field.Label, shape field.Shape) error {
	if len(labels) == 0 {
		return fmt.Errorf("cannot write %s: the mask is empty", path)
	}
	highest := int(slices.Max(labels))
	return formats.WriteMask(path, formats.Style{Shape: shape, Palette: formats.PaletteFor(highest)}, labels, highest)
}

// Graph is a sparse CRF and what a graph file may store with it: the fields Graph,
// TruthCounts, Superpixels with their Shape, and Candidates with their Lambdas.
// docs/graphs.md describes them.
type Graph = graphfile.File

// ReadGraph reads and validates a graph file.
func ReadGraph(ctx context.Context, path string) (*Graph, error) { return graphfile.Read(ctx, path) }

// WriteGraph writes a graph file, unless [ReadGraph] would refuse it.
func WriteGraph(ctx context.Context, path string, g *Graph) error {
	return fileio.Write(path, func(draft *fileio.Draft) error { return graphfile.Encode(ctx, draft, g) })
}
