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
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/input"
)

// The roles of a refinement's outputs, which are the names of their flags.
const (
	maskRole    = "output"
	probsRole   = "probs"
	overlayRole = "overlay"
	cutoutRole  = "cutout"
	traceRole   = "trace"
	boundsRole  = "bounds"
)

// Refinement describes a call of `crfine refine`. Paths are all files or all
// folders, and those that are not wanted are "".
type Refinement struct {
	formats.Paths
	Mask, Probs, Overlay, Cutout, Trace, Bounds string
	// Format and ProbsFormat, unless "", are the extensions of files in folders, without the dot.
	Format, ProbsFormat string
	// Names are for the overlay's legend.
	Names classnames.Names

	Params  crfine.Params
	Reading formats.Reading
}

// Job returns the batch that does the refinement.
func (r Refinement) Job(version string, messages io.Writer) (*Job, error) {
	if r.Params.Multilabel && r.Overlay != "" {
		return nil, WrongCall("an overlay shows one label for each pixel, and multilabel gives several; leave out --overlay, or set background in place of multilabel")
	}
	settings, err := describeSettings(version, r.Params, r.Reading, len(r.Image), r.Pins != "", r.Valid != "", r.Format, r.ProbsFormat, r.Names.ByLabel)
	if err != nil {
		return nil, err
	}
	operands := slices.Concat([]string{r.Image[0], r.Scores}, r.Image[1:], []string{r.Pins, r.Valid})
	arrays := []string{fileio.NumPy, fileio.NumPyZip, fileio.NIfTI, fileio.NIfTIGzip}
	mask := destination{maskRole, r.Mask, append([]string{fileio.PNG, fileio.JSON}, arrays...), func(set fileSet) []string {
		return likelyExtensions(set, pick(r.Params.Multilabel, fileio.NumPy, fileio.PNG))
	}}.formatted(r.Format)
	return &Job{
		Verb:     "refining",
		Operands: slices.DeleteFunc(operands, func(path string) bool { return path == "" }),
		Outputs: []destination{
			mask,
			destination{probsRole, r.Probs, append(arrays, fileio.PNG), func(set fileSet) []string { return likelyExtensions(set, fileio.NumPy) }}.formatted(r.ProbsFormat),
			{overlayRole, r.Overlay, []string{fileio.PNG}, nil},
			{cutoutRole, r.Cutout, []string{fileio.PNG}, nil},
			{traceRole, r.Trace, []string{".json", ".csv"}, nil},
			{boundsRole, r.Bounds, []string{".json"}, nil},
			candidatesBeside(mask, r.Params.Candidates),
		},
		Suffixes: r.Reading.Suffixes,
		Settings: settings,
		Params:   &r.Params,
		Threads:  r.Params.Threads,
		Budget:   int64(r.Params.Budget()),
		Messages: messages,
		Settle: func(ctx context.Context, pairing *paired) (*field.Dataset, error) {
			return settle(ctx, pairing, r.filesOf, r.Reading, r.Params, messages)
		},
		Work: r.work,
	}, nil
}

// filesOf undoes the order of the operands.
func (r Refinement) filesOf(set fileSet) formats.Paths {
	paths, rest := set.files(), set.Paths[1+len(r.Image):]
	paths.Image = append(paths.Image, set.Paths[2:1+len(r.Image)]...)
	if r.Pins != "" {
		paths.Pins, rest = rest[0], rest[1:]
	}
	if r.Valid != "" {
		paths.Valid = rest[0]
	}
	return paths
}

func (r Refinement) work(ctx context.Context, t *task) (err error) {
	paths := r.filesOf(t.fileSet)
	r.Params.Dataset = t.run.dataset
	c, err := files.Open(ctx, files.Request{Paths: paths, Reading: r.Reading, Reserve: forReading(t.Share), LeaveAbove: leaveAbove(r.Params)}, r.Params)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(c.Close(), err) }()
	named := func(err error) error { return fmt.Errorf("%s and %s: %w", paths.Image[0], paths.Scores, err) }

	p := c.Adapt(r.Params)
	p.Threads = t.Threads
	plan, err := crfine.Inspect(ctx, c.Input, p)
	if err != nil {
		return named(err)
	}
	w := &writer{Case: c, plan: plan, pictures: pictures{names: r.Names}}
	want := crfine.Outputs{Probs: r.Probs != "", Trace: r.Trace != "", Bounds: r.Bounds != ""}
	want.Sink = func(tile crfine.Tile, result *crfine.Result) error {
		w.failure = w.write(tile.Core, result)
		return w.failure
	}
	want.Progress = t.showTiles
	if err := t.Prefer(int64(plan.Memory(want))); err != nil {
		return err
	}

	var result *crfine.Result
	if err = w.create(t); err == nil {
		if result, err = plan.Refine(ctx, c.Input, want); err != nil && w.failure == nil {
			err = named(err)
		}
	}
	if err == nil {
		t.Notes = notes{Pixels: result.Shape.Pixels(), Changed: result.Changed, Vanished: result.Vanished, Tiles: result.Tiles}
		t.Notes.Adapted, t.Notes.reading = adapted(p, plan.Params), new(plan.Account())
		input.SetAxes(t.Notes.reading, c.Stored)
		err = cmp.Or(writeTrace(t, result), writeBounds(t, result), t.writeCandidates(result.Candidates, c.MaskStyle(plan.Meaning), input.HighestID(plan.Meaning)))
	}
	return w.finish(ctx, err)
}
