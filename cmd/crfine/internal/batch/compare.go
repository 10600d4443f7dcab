package batch

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/crfine/crfine/compare"
)

// CompareSolvers runs an experiment on the whole dataset, with overlays for so
// many evenly spread images. If only some images fail, it returns both the
// results of the others and an error.
func (d *Dataset) CompareSolvers(ctx context.Context, e *compare.Experiment, samples int, messages io.Writer) (*compare.Results, error) {
	if samples < 0 {
		return nil, WrongCall("samples is %d; expected 0 or more", samples)
	}
	if err := d.checkNumbering(ctx); err != nil {
		return nil, err
	}
	count := len(d.Sets)
	progress := newProgress(messages, "solving", count)
	defer progress.close()
	var measurements []*compare.Measurement
	var failures []error
	// One image at a time, so that each solver is timed on all the cores.
	for i := range d.Sets {
		m, err := d.measure(ctx, e, i, i*min(samples, count)%count < samples)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			failures = append(failures, err)
		default:
			measurements = append(measurements, m)
		}
		progress.step()
	}
	if len(measurements) == 0 {
		return nil, errors.Join(failures...)
	}
	results, err := e.Summarize(measurements)
	if err == nil && failures != nil {
		err = fmt.Errorf("%d of %d images failed:\n%w", len(failures), count, errors.Join(failures...))
	}
	return results, err
}

func (d *Dataset) measure(ctx context.Context, experiment *compare.Experiment, i int, sample bool) (*compare.Measurement, error) {
	e, err := d.example(ctx, i)
	if err != nil {
		return nil, err
	}
	reading := e.Adapt(d.params).Options
	m, err := experiment.Measure(ctx, compare.Case{Name: e.Name, Input: e.Input, Reading: &reading, Truth: e.Truth, Sample: sample})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Sets[i].Paths[1], err)
	}
	return m, nil
}
