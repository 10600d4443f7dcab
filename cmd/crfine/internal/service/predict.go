package service

import (
	"context"
	"runtime/debug"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/formats/graphfile"
)

func init() { Register("predict", withArgs(predict)) }

type predictArgs struct {
	graphfile.Settings
	Path string `json:"path"`
}

// predict applies one predictor to the graph in a file, or in the call's arrays.
func predict(ctx context.Context, call *Call, args predictArgs) (any, error) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(args.Budget()))
	file, err := graphOf(ctx, call, args.Path, &args.Settings)
	if err != nil {
		return nil, err
	}
	options, err := file.Options(args.Settings)
	if err != nil {
		return nil, err
	}
	p, err := file.Predict(ctx, options)
	if err != nil {
		return nil, err
	}
	nodes := file.Nodes()
	copy(Output[field.Label](call, "labels", nodes), p.Labels)
	if file.Superpixels != nil {
		copy(Output[field.Label](call, "mask", file.Shape...), file.Paint(p.Labels))
	}
	if candidates := p.Prediction.Candidates; candidates != nil {
		all := Output[field.Label](call, "candidates", len(candidates), nodes)
		for i, c := range candidates {
			copy(all[i*nodes:], c.Labels)
		}
	}
	return p, nil
}

func graphOf(ctx context.Context, call *Call, path string, s *graphfile.Settings) (_ *graphfile.File, err error) {
	if path != "" {
		return graphfile.ReadFor(ctx, path, s)
	}
	arrays := map[string]field.Array{}
	for _, given := range call.request.Arrays {
		if arrays[given.Name], err = call.Array(given.Name); err != nil {
			return nil, err
		}
	}
	if err := graphfile.SizesOf(arrays).Fit(s); err != nil {
		return nil, err
	}
	return graphfile.Decode(ctx, arrays)
}
