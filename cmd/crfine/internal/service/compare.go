package service

import (
	"cmp"
	"context"
	"os"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/compare"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/fileio"
)

func init() { Register("compare-solvers", compareSolvers) }

// compareSolvers runs the experiment on two or three folders.
func compareSolvers(ctx context.Context, call *Call) (any, error) {
	var args struct {
		Choice
		compare.Options
		Folders []string `json:"folders"`
		Page    string   `json:"page"`
		Samples int      `json:"samples"`
	}
	if err := call.Args(&args); err != nil {
		return nil, err
	}
	if args.Config == nil {
		args.Preset = cmp.Or(args.Preset, compare.Preset)
	}
	p, err := args.Params()
	if err != nil {
		return nil, err
	}
	experiment, err := compare.NewExperiment(p, args.Options)
	if err != nil {
		return nil, err
	}
	data, err := batch.OpenDataset(ctx, files.Reading{}, args.Folders, p, os.Stderr)
	if err != nil {
		return nil, err
	}
	if err := batch.NewInputs(data.Files...).Refuse(args.Page); err != nil {
		return nil, err
	}
	results, err := data.CompareSolvers(ctx, experiment, args.Samples, os.Stderr)
	if err == nil && args.Page != "" {
		err = fileio.Write(args.Page, func(file *os.File) error { return results.WriteHTML(file) })
	}
	return results, err
}
