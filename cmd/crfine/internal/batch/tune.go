package batch

import (
	"context"
	"io"
	"runtime/debug"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/learn"
)

// Tune runs [learn.Tune] on a dataset with truth, shows its progress, and writes
// the recommended settings to output unless that is "".
func (d *Dataset) Tune(ctx context.Context, start crfine.Params, options learn.TuneOptions, output string, messages io.Writer) (*learn.Tuned, error) {
	file, err := ToFile(output, d.Files...)
	if err != nil {
		return nil, err
	}
	if err := d.checkNumbering(ctx); err != nil {
		return nil, err
	}
	const steps = 100
	progress, shown := newProgress(messages, "tuning", steps), 0
	defer progress.close()
	options.Progress = func(done float64) {
		for ; shown < int(done*(steps-1)); shown++ {
			progress.step()
		}
	}
	load := func(ctx context.Context, i int) (learn.Example, error) {
		e, err := d.example(ctx, i)
		if err != nil {
			return learn.Example{}, err
		}
		return learn.Example{Name: e.Name, Input: e.Input, Truth: e.Truth, Adapt: e.Adapt}, nil
	}
	start.Dataset = d.params.Dataset
	// Kept kernels fill the heap. They hold no pointers, so to collect often costs little.
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	tuned, err := learn.Tune(ctx, learn.Dataset{Len: len(d.Sets), Load: load}, start, options)
	if err != nil || output == "" {
		return tuned, err
	}
	text, err := tuned.TOML()
	if err != nil {
		return nil, err
	}
	return tuned, file.Write(Bytes(text))
}
