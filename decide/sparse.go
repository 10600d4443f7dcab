package decide

import (
	"context"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/graph"
)

// Sparse returns a sparse CRF as a [Model], answered by graph cuts and by
// belief propagation with its default settings.
func Sparse(m *graph.Model) Model { return sparse{m} }

type sparse struct{ *graph.Model }

func (s sparse) NewSearch() (Search, error) { return s.Model.NewSearch() }

func (s sparse) Energy(_ context.Context, labels []field.Label) (float64, error) {
	return s.Model.Energy(labels)
}

func (s sparse) Ball(ctx context.Context, center []field.Label, radius int, temperature float64) (Ball, error) {
	var beliefs *graph.Beliefs
	var err error
	if settings := (graph.Propagation{Temperature: temperature}); center == nil {
		beliefs, err = s.Marginals(ctx, settings)
	} else {
		beliefs, err = s.Model.Ball(ctx, center, radius, settings)
	}
	if err != nil {
		return Ball{}, err
	}
	return Ball{LogMass: beliefs.LogZ, Marginals: beliefs.Marginals, Unconverged: !beliefs.Converged}, nil
}
