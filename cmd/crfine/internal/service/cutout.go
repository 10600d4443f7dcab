package service

import (
	"context"
	"runtime/debug"

	"github.com/crfine/crfine"
)

func init() { Register("cutout", withParams(cutout)) }

func cutout(ctx context.Context, call *Call, _ Choice, p crfine.Params) (any, error) {
	in, err := call.refineInput()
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
