package crfine

import (
	"context"
	"errors"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
)

type kernelCache struct{}

func (*kernelCache) model(_ context.Context, plan *Plan, image *field.Image, _ []int) (solver.Model, error) {
	if len(plan.Params.activeTerms()) > 0 {
		return nil, errors.New("kernels are not available yet; set their weights to 0")
	}
	return solver.NewSparse(image.Shape.Pixels(), plan.Meaning.Labels, nil)
}

func (*kernelCache) release() {}
