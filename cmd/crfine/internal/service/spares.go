package service

import (
	"context"

	"github.com/crfine/crfine/internal/pipeline"
)

func init() { Register("drop_spares", dropSpares) }

// dropSpares lets a benchmark time a call that builds all its kernels.
func dropSpares(context.Context, *Call) (any, error) {
	pipeline.DropShared()
	return nil, nil
}
