package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/input"
)

// writer stores the result of each tile as it comes.
type writer struct {
	*files.Case
	plan        *crfine.Plan
	mask, probs *formats.Writer
	pictures    pictures
	failure     error
}

// volumeExtension is that of the outputs of a set that has a NIfTI volume.
func volumeExtension(set fileSet) string {
	volume := pick(fileio.IsNIfTI(set.Paths[0]), set.Paths[0], set.Paths[1])
	return pick(fileio.IsNIfTI(volume), fileio.Extension(volume), fileio.NIfTIGzip)
}

// likelyExtensions lists those that an output may get, as far as the inputs' names
// tell. Flat is the one that it gets for a picture.
func likelyExtensions(set fileSet, flat string) []string {
	switch image, scores := set.Paths[0], set.Paths[1]; {
	case fileio.IsNIfTI(image):
		return []string{volumeExtension(set)}
	case fileio.IsNIfTI(scores):
		return []string{volumeExtension(set), fileio.NumPy}
	case fileio.IsNumPy(image) && fileio.IsNumPy(scores):
		return slices.Compact([]string{flat, fileio.NumPy})
	}
	return []string{flat}
}

// formatted returns a destination whose files have the format that the user chose, if any.
func (d destination) formatted(format string) destination {
	if format != "" {
		d.Extensions, d.inFolder = []string{"." + format}, nil
	}
	return d
}

// extension returns what follows a set's name in a folder: the chosen format's, or else the usual.
func (t *task) extension(role, usual string) string {
	if d, wanted := t.destination(role); wanted && d.inFolder == nil {
		return d.Extensions[0]
	}
	return usual
}

// usualExtensions returns those of a set's mask and probabilities, if the user has not chosen.
func usualExtensions(set fileSet, style formats.Style) (mask, probs string) {
	if style.IsNIfTI() {
		return volumeExtension(set), volumeExtension(set)
	}
	return pick(len(style.Shape) == 3, fileio.NumPy, fileio.PNG), fileio.NumPy
}

func (w *writer) create(t *task) error {
	meaning := w.plan.Meaning
	maskExtension, probsExtension := usualExtensions(t.fileSet, w.Style)
	if meaning.Multilabel { // a picture has no room for channels
		maskExtension = probsExtension
	}
	return cmp.Or(
		t.write(maskRole, t.extension(maskRole, maskExtension), func(file formats.File) (err error) {
			w.mask, err = formats.NewMaskWriter(file, w.MaskStyle(meaning), input.HighestID(meaning))
			return err
		}),
		t.write(probsRole, t.extension(probsRole, probsExtension), func(file formats.File) (err error) {
			w.probs, err = formats.NewProbsWriter(file, w.Style, meaning)
			return err
		}),
		w.pictures.create(t, w.plan))
}

func (w *writer) write(core field.Window, result *crfine.Result) error {
	err := w.mask.WriteLabels(core, result.Labels)
	if err == nil && w.probs != nil {
		err = w.probs.WriteProbs(core, result.Probs)
	}
	return cmp.Or(err, w.pictures.add(core, result.Labels))
}

// finish completes the files if err, the outcome of the work, is nil.
func (w *writer) finish(ctx context.Context, err error) error {
	defer w.pictures.spool.Close()
	if err = w.mask.Finish(w.probs.Finish(err)); err != nil || w.pictures.spool == nil {
		return err
	}
	in, p := w.Input, w.plan.Params
	p.Cores = p.Threads
	view, err := input.Whole(w.plan.Reading, field.Arrays{Image: in.Image, Scores: in.Scores, Pins: in.Pins, Valid: in.Valid}, p.Options)
	if err != nil {
		return err
	}
	return w.pictures.write(ctx, view, w.Style.Palette, p.Threads)
}

func writeTrace(t *task, result *crfine.Result) error {
	return t.write(traceRole, ".json", func(file formats.File) error {
		if fileio.Extension(file.Name()) != ".csv" {
			return JSON(result.Trace)(file)
		}
		table := []byte("iteration,relaxed_energy,objective,discrete_energy,gap,step\n")
		for _, it := range result.Trace {
			table = fmt.Appendf(table, "%d,%v,%v,%v,%v,%v\n", it.Iteration, it.Energy, it.Objective, it.Discrete, it.Gap, it.Step)
		}
		return Bytes(table)(file)
	})
}

func writeBounds(t *task, result *crfine.Result) error {
	return t.write(boundsRole, ".json", JSON(map[string]any{"iterations": result.Iterations, "reason": result.Reason, "bounds": result.Bounds}))
}
