package batch

import (
	"context"
	"fmt"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/report"
)

// writer stores the result of each tile as it comes.
type writer struct {
	*files.Case
	plan                  *crfine.Plan
	mask, probs, overlay  *files.Output
	tracePath, boundsPath string
	failure               error
}

func (w *writer) create(t *Task, in files.Paths) error {
	maskExtension, probsExtension := fileio.PNG, fileio.NumPy
	switch volume := pick(fileio.IsNIfTI(in.Image[0]), in.Image[0], in.Scores); {
	case w.Style.IsNIfTI():
		maskExtension = pick(fileio.IsNIfTI(volume), fileio.Extension(volume), fileio.NIfTIGzip)
		probsExtension = maskExtension
	case len(w.Style.Shape) == 3:
		maskExtension = fileio.NumPy
	}
	paths := map[string]string{}
	for _, output := range [][2]string{{maskRole, maskExtension}, {probsRole, probsExtension}, {overlayRole, fileio.PNG}, {traceRole, ".json"}, {boundsRole, ".json"}} {
		var err error
		if paths[output[0]], err = t.Output(output[0], output[1]); err != nil {
			return err
		}
	}

	meaning, shape := w.plan.Meaning, w.Style.Shape
	var err error
	w.tracePath, w.boundsPath = paths[traceRole], paths[boundsRole]
	w.mask, err = files.CreateMask(paths[maskRole], w.MaskStyle(meaning), meaning.HighestID())
	if err == nil && paths[probsRole] != "" {
		w.probs, err = files.CreateProbs(paths[probsRole], w.Style, meaning.Labels)
	}
	if err == nil && paths[overlayRole] != "" {
		w.overlay, err = files.CreateRGB(paths[overlayRole], shape[len(shape)-2], shape[len(shape)-1])
	}
	return err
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

func (w *writer) writeTrace(result *crfine.Result) error {
	if w.tracePath == "" {
		return nil
	}
	if fileio.Extension(w.tracePath) != ".csv" {
		return fileio.WriteJSON(w.tracePath, result.Trace)
	}
	table := []byte("iteration,relaxed_energy,objective,discrete_energy,gap,step\n")
	for _, it := range result.Trace {
		table = fmt.Appendf(table, "%d,%v,%v,%v,%v,%v\n", it.Iteration, it.Energy, it.Objective, it.Discrete, it.Gap, it.Step)
	}
	return fileio.WriteBytes(w.tracePath, table)
}

func (w *writer) writeBounds(result *crfine.Result) error {
	if w.boundsPath == "" {
		return nil
	}
	return fileio.WriteJSON(w.boundsPath, map[string]any{"iterations": result.Iterations, "reason": result.Reason, "bounds": result.Bounds})
}
