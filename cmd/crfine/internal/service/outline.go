package service

import (
	"context"
	"runtime"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
)

func init() { Register("outline", outline) }

// outline says how many inputs of two shapes can be refined at once without tiles.
func outline(ctx context.Context, call *Call) (any, error) {
	var args struct {
		Choice
		Image, Scores []int
	}
	if err := call.Args(&args); err != nil {
		return nil, err
	}
	p, err := args.Params()
	if err != nil {
		return nil, err
	}
	layout, err := p.Match(args.Image, args.Scores, nil)
	if err != nil {
		return nil, err
	}
	rough := crfine.Plan{Layout: layout, Meaning: field.Meaning{Labels: max(2, layout.Channels)}, Params: p}
	rough.Scaling.Low = make([]float64, layout.Bands)
	atOnce := runtime.GOMAXPROCS(0)
	for ; atOnce > 1; atOnce-- {
		rough.Params.Memory = p.Budget() / crfine.Bytes(atOnce)
		if list, _ := rough.Tiles(ctx, crfine.Input{}, crfine.Outputs{Probs: true}); len(list) == 1 {
			break
		}
	}
	return map[string]int{"at_once": atOnce, "threads": runtime.GOMAXPROCS(0)}, nil
}
