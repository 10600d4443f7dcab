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

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files/internal/npy"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/metric"
)

// Load reads an image and its scores as the command does. It turns a photo to fit
// its scores, and takes a volume's voxel size from its header. If the files can be
// read in two ways, it is an error; [Reading.Load] settles that.
func Load(ctx context.Context, image, scores string) (*Case, error) {
	return Reading{}.Load(ctx, Paths{Image: []string{image}, Scores: scores}, crfine.Default(), nil, 0)
}

// WriteMask writes the labels of a result in the style of the case's files.
func (c *Case) WriteMask(path string, result *crfine.Result) error {
	return WriteMask(path, c.MaskStyle(result.Meaning), result.Labels, result.Meaning.HighestID())
}

// WriteProbs writes the probabilities of a result, with the labels first.
func (c *Case) WriteProbs(path string, result *crfine.Result) error {
	if result.Probs == nil {
		return fmt.Errorf("cannot write %s: the result has no probabilities; ask for them with Outputs.Probs", path)
	}
	return fileio.Write(path, func(draft *fileio.Draft) error {
		w, err := NewProbsWriter(draft, c.Style, result.Probs.Channels)
		if err != nil {
			return err
		}
		return w.Finish(w.WriteProbs(c.Style.Shape.All(), result.Probs))
	})
}

// ReadImage returns an image by itself, as it is stored: an EXIF rotation is not
// applied. A picture is (H, W) or (H, W, bands), and a volume (channels, Z, Y, X).
func ReadImage(path string) (field.Array, error) {
	f, err := open(path, openOptions{})
	if err != nil {
		return field.Array{}, err
	}
	return f.colors(), nil
}

// ReadArray is [ReadImage] for scores or any other numbers: a picture with a palette
// gives its indices. The key names an array in a .npz archive, and may be "".
func ReadArray(path, key string) (field.Array, error) {
	f, err := open(path, openOptions{Key: key, Map: true})
	if err != nil {
		return field.Array{}, err
	}
	return f.Array, nil
}

// WriteArray writes an array in C order as a .npy file.
func WriteArray(path string, a field.Array) error {
	return fileio.Write(path, func(draft *fileio.Draft) error { return npy.Encode(draft, a) })
}

// ReadMask returns a mask's ids as they are stored, but for negative ones, which
// become [metric.Void]. For a dataset's ground truth, see [Reading.Survey].
func ReadMask(ctx context.Context, path string) ([]field.Label, Style, error) {
	return Masks{Ignore: metric.Void}.Read(ctx, path)
}
