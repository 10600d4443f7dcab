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
	"github.com/crfine/crfine/internal/report"
)

// writer stores the result of each tile as it comes.
type writer struct {
	*files.Case
	plan                 *crfine.Plan
	mask, probs, overlay *formats.Writer
	failure              error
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

func (w *writer) create(t *task) error {
	meaning, shape := w.plan.Meaning, w.Style.Shape
	maskExtension, probsExtension := pick(len(shape) == 3, fileio.NumPy, fileio.PNG), fileio.NumPy
	if w.Style.IsNIfTI() {
		maskExtension, probsExtension = volumeExtension(t.fileSet), volumeExtension(t.fileSet)
	}
	return cmp.Or(
		t.write(maskRole, maskExtension, func(file formats.File) (err error) {
			w.mask, err = formats.NewMaskWriter(file, w.MaskStyle(meaning), meaning.HighestID())
			return err
		}),
		t.write(probsRole, probsExtension, func(file formats.File) (err error) {
			w.probs, err = formats.NewProbsWriter(file, w.Style, meaning.Labels)
			return err
		}),
		t.write(overlayRole, fileio.PNG, func(file formats.File) error {
			w.overlay = formats.NewRGBWriter(file, shape[len(shape)-2], shape[len(shape)-1])
			return nil
		}))
}

func (w *writer) write(ctx context.Context, core field.Window, result *crfine.Result) error {
	err := w.mask.WriteLabels(core, result.Labels)
	if err == nil && w.probs != nil {
		err = w.probs.WriteProbs(core, result.Probs)
	}
	if err == nil && w.overlay != nil {
		err = w.writeOverlay(ctx, core, result.Labels)
	}
	return err
}

// writeOverlay draws a picture, or the middle slice of a volume.
func (w *writer) writeOverlay(ctx context.Context, core field.Window, labels []field.Label) error {
	if len(core.Shape) == 3 {
		middle := w.Style.Shape[0] / 2
		depth := middle - core.Origin[0]
		if depth < 0 || depth >= core.Shape[0] {
			return nil
		}
		core = field.Window{Origin: []int{middle, core.Origin[1], core.Origin[2]}, Shape: field.Shape{1, core.Shape[1], core.Shape[2]}}
		labels = labels[depth*core.Shape.Pixels():][:core.Shape.Pixels()]
	}
	view, err := w.plan.View(field.Arrays{Image: w.Input.Image, Scores: w.Input.Scores, Valid: w.Input.Valid}, w.plan.Params.Options)
	if err != nil {
		return err
	}
	photo, err := view.Crop(core).Image(ctx)
	if err != nil {
		return err
	}
	defer photo.Release()
	flat := len(core.Shape) - 2
	return w.overlay.Write(field.Window{Origin: core.Origin[flat:], Shape: core.Shape[flat:]}, report.Overlay(&photo.Field, labels, w.Style.Palette))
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
