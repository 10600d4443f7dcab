package service

import (
	"context"
	"runtime/debug"

	"github.com/crfine/crfine"
)

func init() { Register("cutout", cutout) }

func cutout(ctx context.Context, call *Call) (any, error) {
	var choice Choice
	if err := call.Args(&choice); err != nil {
		return nil, err
	}
	p, err := choice.Params()
	if err != nil {
		return nil, err
	}
	in, err := call.refineInput("scores")
	if err != nil {
		return nil, err
	}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(int64(p.Budget())))
	picture, err := crfine.Cutout(ctx, in, p)
	if err != nil {
		return nil, err
	}
	copy(Output[uint8](call, "rgba", picture.Rect.Dy(), picture.Rect.Dx(), 4), picture.Pix)
	return nil, nil
}
