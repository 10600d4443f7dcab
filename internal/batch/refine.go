package batch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/fileio/raster"
	"github.com/crfine/crfine/internal/report"
)

// The roles of a refinement's outputs, which are the names of their flags.
const (
	maskRole    = "output"
	probsRole   = "probs"
	overlayRole = "overlay"
	traceRole   = "trace"
	boundsRole  = "bounds"
)

// Refinement describes a call of `crfine refine`. Paths are all files or all
// folders, and those that are not wanted are "".
type Refinement struct {
	Files
	Mask, Probs, Overlay, Trace, Bounds string

	Params  crfine.Params
	Reading Reading
}

// Job returns the batch that does the refinement.
func (r Refinement) Job(version string, messages io.Writer) (*Job, error) {
	settings, err := DescribeSettings(version, r.Params, r.Reading, len(r.Image), r.Pins != "", r.Valid != "")
	if err != nil {
		return nil, err
	}
	operands := slices.Concat([]string{r.Image[0], r.Scores}, r.Image[1:], []string{r.Pins, r.Valid})
	arrays := []string{raster.NumPy, raster.NumPyZip, raster.NIfTI, raster.NIfTIGzip}
	return &Job{
		Verb:     "refining",
		Operands: slices.DeleteFunc(operands, func(path string) bool { return path == "" }),
		Outputs: []Destination{
			{maskRole, r.Mask, append([]string{raster.PNG}, arrays...)},
			{probsRole, r.Probs, arrays},
			{overlayRole, r.Overlay, []string{raster.PNG}},
			{traceRole, r.Trace, []string{".json", ".csv"}},
			{boundsRole, r.Bounds, []string{".json"}},
			candidatesBeside(r.Mask, r.Params.Candidates > 0),
		},
		Settings: settings,
		Threads:  r.Params.Threads,
		Budget:   int64(r.Params.Budget()),
		Messages: messages,
		Work:     r.work,
	}, nil
}

// DescribeSettings returns a [Job]'s Settings. Threads and memory are left out, so
// that a batch can be resumed on another machine.
func DescribeSettings(version string, p crfine.Params, others ...any) (string, error) {
	if err := cmp.Or(p.Set("threads", 0), p.Set("memory", 0)); err != nil {
		return "", err
	}
	text, err := json.Marshal(append([]any{version, p}, others...))
	return string(text), err
}

// filesOf undoes the order of the operands.
func (r Refinement) filesOf(set Set) Files {
	files, rest := set.Files(), set.Paths[1+len(r.Image):]
	files.Image = append(files.Image, set.Paths[2:1+len(r.Image)]...)
	if r.Pins != "" {
		files.Pins, rest = rest[0], rest[1:]
	}
	if r.Valid != "" {
		files.Valid = rest[0]
	}
	return files
}

func (r Refinement) work(ctx context.Context, t *Task) error {
	files := r.filesOf(t.Set)
	c, err := r.Reading.Load(ctx, files, r.Params, t.Reserve, min(64<<20, int64(r.Params.Budget())/32))
	if err != nil {
		return err
	}
	defer c.Close()
	named := func(err error) error { return fmt.Errorf("%s and %s: %w", files.Image[0], files.Scores, err) }

	p := c.Adapt(r.Params)
	p.Threads = t.Threads
	plan, err := crfine.Inspect(ctx, c.Input, p)
	if err != nil {
		return named(err)
	}
	w := &writer{Case: c, plan: plan}
	want := crfine.Outputs{Probs: r.Probs != "", Trace: r.Trace != "", Bounds: r.Bounds != ""}
	want.Sink = func(tile crfine.Tile, result *crfine.Result) error {
		w.failure = w.write(ctx, tile.Core, result)
		return w.failure
	}
	want.Progress = t.ShowTiles
	if err := t.Prefer(int64(plan.Memory(want))); err != nil {
		return err
	}

	var result *crfine.Result
	if err = w.create(t, files); err == nil {
		if result, err = plan.Refine(ctx, c.Input, want); err != nil && w.failure == nil {
			err = named(err)
		}
	}
	if err == nil {
		t.Notes = Notes{Pixels: result.Shape.Pixels(), Changed: result.Changed, Vanished: result.Vanished, Tiles: result.Tiles}
		err = cmp.Or(w.writeTrace(result), w.writeBounds(result), t.writeCandidates(result.Candidates, c.MaskStyle(plan.Meaning), w.highest))
	}
	// The mask comes last: whoever sees it can rely on the rest.
	return w.mask.Finish(w.overlay.Finish(w.probs.Finish(err)))
}

// writer stores the result of each tile as it comes.
type writer struct {
	*Case
	plan                  *crfine.Plan
	mask, probs, overlay  *raster.Output
	highest               int
	tracePath, boundsPath string
	failure               error
}

func (w *writer) create(t *Task, files Files) error {
	maskExtension, probsExtension := raster.PNG, raster.NumPy
	switch volume := pick(raster.IsNIfTI(files.Image[0]), files.Image[0], files.Scores); {
	case w.Style.Grid != nil:
		maskExtension = pick(raster.IsNIfTI(volume), raster.Extension(volume), raster.NIfTIGzip)
		probsExtension = maskExtension
	case len(w.Style.Shape) == 3:
		maskExtension = raster.NumPy
	}
	paths := map[string]string{}
	for _, output := range [][2]string{{maskRole, maskExtension}, {probsRole, probsExtension}, {overlayRole, raster.PNG}, {traceRole, ".json"}, {boundsRole, ".json"}} {
		var err error
		if paths[output[0]], err = t.Output(output[0], output[1]); err != nil {
			return err
		}
	}

	meaning, shape := w.plan.Meaning, w.Style.Shape
	highest := meaning.Labels - 1
	if meaning.IDs != nil {
		highest = int(slices.Max(meaning.IDs))
	}
	var err error
	w.tracePath, w.boundsPath, w.highest = paths[traceRole], paths[boundsRole], highest
	w.mask, err = raster.CreateMask(paths[maskRole], w.MaskStyle(meaning), highest)
	if err == nil && paths[probsRole] != "" {
		w.probs, err = raster.CreateProbs(paths[probsRole], w.Style, meaning.Labels)
	}
	if err == nil && paths[overlayRole] != "" {
		w.overlay, err = raster.CreateRGB(paths[overlayRole], shape[len(shape)-2], shape[len(shape)-1])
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
	options := w.plan.Params.Options
	options.Cores = w.plan.Params.Threads
	var valid *field.Array
	if w.Input.Valid != nil {
		whole, err := field.OnGrid(*w.Input.Valid, w.Style.Shape, "the mask of valid pixels")
		if err != nil {
			return err
		}
		valid = new(whole.Crop(core.Origin, core.Shape))
	}
	photo, err := field.NewImage(ctx, w.Input.Image.Crop(core.Origin, core.Shape), valid, core.Origin, w.plan.Scaling, options)
	if err != nil {
		return err
	}
	defer photo.Release()
	flat := len(core.Shape) - 2
	return w.overlay.Write(field.Window{Origin: core.Origin[flat:], Shape: core.Shape[flat:]}, report.Overlay(&photo.Field, labels, w.Style.Palette))
}

func (w *writer) writeTrace(result *crfine.Result) error {
	if raster.Extension(w.tracePath) != ".csv" {
		return writeJSON(w.tracePath, result.Trace)
	}
	table := []byte("iteration,relaxed_energy,objective,discrete_energy,gap,step\n")
	for _, it := range result.Trace {
		table = fmt.Appendf(table, "%d,%v,%v,%v,%v,%v\n", it.Iteration, it.Energy, it.Objective, it.Discrete, it.Gap, it.Step)
	}
	return fileio.WriteBytes(w.tracePath, table)
}

func (w *writer) writeBounds(result *crfine.Result) error {
	return writeJSON(w.boundsPath, map[string]any{"iterations": result.Iterations, "reason": result.Reason, "bounds": result.Bounds})
}

// writeJSON does nothing if there is no path.
func writeJSON(path string, value any) error {
	if path == "" {
		return nil
	}
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return fileio.WriteBytes(path, append(text, '\n'))
}
