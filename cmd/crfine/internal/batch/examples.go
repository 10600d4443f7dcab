package batch

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/swatch"
)

// example is a case with its ground truth.
type example struct {
	*files.Case
	Name string
	// Truth has a label for each pixel, or metric.Void. It is nil if no truth was given.
	Truth []field.Label

	truthPalette swatch.Palette
	dataset      *field.Dataset
}

// Adapt returns p with what the files, and the others of their dataset, say about themselves.
func (e *example) Adapt(p crfine.Params) crfine.Params {
	p.Dataset = e.dataset
	return e.Case.Adapt(p)
}

// Dataset is images, their scores and perhaps their truth, read on demand.
type Dataset struct {
	*paired
	reading formats.Reading
	params  crfine.Params
	truth   formats.Masks
	// scores surveys them as masks, which only those of one channel can be.
	scores func() formats.Masks
}

// OpenDataset pairs IMAGES, SCORES and, if given, TRUTH, and tells messages about
// the files that are left over.
func OpenDataset(ctx context.Context, r formats.Reading, operands []string, p crfine.Params, messages io.Writer) (*Dataset, error) {
	pairing, err := pair(r.Suffixes, operands...)
	if err != nil {
		return nil, err
	}
	printList(messages, "unpaired", pairing.Unpaired)
	return survey(ctx, r, pairing, p, messages)
}

func survey(ctx context.Context, r formats.Reading, pairing *paired, p crfine.Params, messages io.Writer) (d *Dataset, err error) {
	p.Dataset, err = settle(ctx, pairing, fileSet.files, r, p, messages)
	r.Multilabel = p.Multilabel
	d = &Dataset{paired: pairing, reading: r, params: p}
	if err == nil && len(pairing.Sets[0].Paths) > 2 {
		limit := fileio.Limit(int64(p.Budget()))
		d.truth = r.SurveyTruth(ctx, pairing.column(2), p.Ignore, limit)
		d.scores = sync.OnceValue(func() formats.Masks { return r.Survey(ctx, pairing.column(1), p.Ignore, limit) })
	}
	return d, err
}

// highestLabel returns that of a case's masks, as far as its channels tell.
func (d *Dataset) highestLabel(c *files.Case) int {
	switch p, channels := d.params, c.Input.Scores.Shape[0]; {
	case p.Multilabel, p.Dataset != nil && p.Dataset.Account.Form == "cut-out":
		return 1
	case len(p.IDs) > 0:
		return slices.Max(p.IDs)
	case p.Background != nil:
		return channels
	default:
		return channels - 1
	}
}

// example reads set i into memory. It is safe for concurrent use.
func (d *Dataset) example(ctx context.Context, i int) (*example, error) {
	return d.read(ctx, d.Sets[i], fileio.Limit(int64(d.params.Budget())))
}

func (d *Dataset) read(ctx context.Context, set fileSet, reserve fileio.Reserve) (*example, error) {
	if set.Err != nil {
		return nil, set.Err
	}
	c, err := files.Open(ctx, files.Request{Paths: set.files(), Reading: d.reading, Reserve: reserve}, d.params)
	if err != nil {
		return nil, err
	}
	e := &example{Case: c, Name: JSONName(set.Name), dataset: d.params.Dataset}
	if len(set.Paths) < 3 {
		return e, nil
	}
	if err := d.truth.Suits(d.highestLabel(c)); err != nil {
		return nil, fmt.Errorf("%s: %w", set.Paths[2], err)
	}
	if e.Truth, e.truthPalette, err = d.truth.ReadOn(ctx, set.Paths[2], c.Style, set.Paths[0]); err != nil {
		return nil, err
	}
	// Results keep the ids of hard labels, so if those are black and white, the truth must be too.
	if kind := c.Adapt(d.params).Kind; c.Input.Scores.Shape[0] == 1 && !d.params.Multilabel && d.params.Background == nil && (kind == field.Auto || kind == field.Labels) && d.scores().Object != 0 {
		white := d.scores().Object
		for i, label := range e.Truth {
			e.Truth[i] = pick(label == 1, white, label)
		}
	}
	return e, nil
}
