package service

import (
	"cmp"
	"context"
	"os"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/compare"
	"github.com/crfine/crfine/internal/formats"
)

func init() { Register("compare-solvers", withArgs(compareSolvers)) }

type compareSolversArgs struct {
	Choice
	compare.Options
	Folders []string `json:"folders"`
	Page    string   `json:"page"`
	Samples int      `json:"samples"`

	TruthMap formats.TruthMap `json:"truth_map"`
}

// compareSolvers runs the experiment on two or three folders.
func compareSolvers(ctx context.Context, _ *Call, args compareSolversArgs) (any, error) {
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
	data, err := batch.OpenDataset(ctx, formats.Reading{TruthMap: args.TruthMap}, args.Folders, p, os.Stderr)
	if err != nil {
		return nil, err
	}
	page, err := batch.ToFile(args.Page, append(data.Files, args.ConfigName)...)
	if err != nil {
		return nil, err
	}
	results, err := data.CompareSolvers(ctx, experiment, args.Samples, os.Stderr)
	if err == nil && args.Page != "" {
		err = page.Write(func(file formats.File) error { return results.WriteHTML(file) })
	}
	return results, err
}
