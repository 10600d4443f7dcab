package batch

import (
	"context"
	"fmt"
	"io"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/formats/graphfile"
	"github.com/crfine/crfine/metric"
)

// Graphing describes a call of `crfine superpixels`.
type Graphing struct {
	// Operands holds the images, their scores and perhaps their truth.
	Operands []string
	Output   string
	Options  crfine.SuperpixelOptions
	Params   crfine.Params
	Reading  formats.Reading
}

// Job returns the batch that writes the graph files.
func (g Graphing) Job(version string, messages io.Writer) (*Job, error) {
	if err := g.Options.Validate(); err != nil {
		return nil, err
	}
	settings, err := describeSettings(version, g.Params, g.Reading, g.Options)
	var dataset *Dataset
	return &Job{
		Verb:     "building graphs",
		Operands: g.Operands,
		Suffixes: g.Reading.Suffixes,
		Outputs:  []destination{{maskRole, g.Output, []string{fileio.NumPyZip}, nil}},
		Settings: settings,
		Threads:  g.Params.Threads,
		Budget:   int64(g.Params.Budget()),
		Messages: messages,
		Settle: func(ctx context.Context, pairing *paired) (_ *field.Dataset, err error) {
			dataset, err = survey(ctx, g.Reading, pairing, g.Params, messages)
			return dataset.params.Dataset, err
		},
		Work: func(ctx context.Context, t *task) error { return g.work(ctx, t, dataset) },
	}, err
}

func (g Graphing) work(ctx context.Context, t *task, dataset *Dataset) error {
	e, err := dataset.read(ctx, t.fileSet, forReading(t.Share))
	if err != nil {
		return err
	}
	p := e.Adapt(g.Params)
	p.Threads = t.Threads
	if layout, err := field.Fit(ctx, e.Input.Image.Shape, e.Input.Scores, p.Options); err == nil {
		// The scores are held as they came, and with their rows enlarged.
		scores := 4 * int64(layout.Channels) * int64(layout.Coarse.Pixels()+layout.Coarse[0]*layout.Grid[1:].Pixels())
		if err := t.reserveWhole(superpixelBytes(layout) + scores); err != nil {
			return err
		}
	}
	crf, err := crfine.NewSuperpixelCRF(ctx, e.Input, p, g.Options)
	if err != nil {
		return fmt.Errorf("%s and %s: %w", t.Paths[0], t.Paths[1], err)
	}
	file := graphfile.File{Graph: *crf.Graph, Superpixels: crf.Map.Of, Shape: crf.Map.Shape}
	if e.Truth != nil {
		if file.TruthCounts, err = crf.TruthCounts(e.Truth, metric.Void); err != nil {
			return fmt.Errorf("%s: %w", t.Paths[2], err)
		}
	}
	t.Notes.Pixels = len(crf.Map.Of)
	return t.write(maskRole, fileio.NumPyZip, func(to formats.File) error { return graphfile.Encode(ctx, to, &file) })
}
