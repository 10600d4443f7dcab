package service

import (
	"context"
	"runtime"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/schedule"
)

func init() { Register("share-out", withParams(shareOut)) }

type shareOutArgs struct {
	Choice
	Image, Scores []int
	Items         int
}

// shareOut says how many items of two shapes to refine at once, and with how many threads each.
func shareOut(_ context.Context, _ *Call, args shareOutArgs, p crfine.Params) (any, error) {
	layout, err := p.Match(args.Image, args.Scores, nil)
	if err != nil { // the values may yet tell, and each item reports its own fault
		p.LabelAxis = "first"
		layout, err = p.Match(args.Image, args.Scores, nil)
	}
	workers := 1
	if err == nil {
		rough := crfine.Plan{Reading: field.Reading{Layout: layout, Meaning: field.Meaning{Labels: max(2, layout.Channels)}}, Params: p.Fixed()}
		rough.Scaling.Low = make([]float64, layout.Bands)
		workers = schedule.AtOnce(0, int64(p.Budget()), args.Items, int64(rough.Memory(crfine.Outputs{Probs: true})))
	}
	return []int{workers, runtime.GOMAXPROCS(0) / workers}, nil
}
