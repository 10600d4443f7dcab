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

// SparseBytes bounds the memory of a [Session] on a [Sparse] model of these sizes,
// which uses the options with so many values of Lambda. Each thread takes perThread more.
func (o Options) SparseBytes(nodes, edges, labels, lambdas int) (shared, perThread float64) {
	o = o.Effective()
	f, n, k := graph.FootprintOf(nodes, edges, labels), float64(nodes), float64(labels)
	runs, m := float64(lambdas), float64(o.Candidates)
	marginals := 4 * n * k
	shared = f.Model + f.Search + 4*n
	if o.Predictor.usesCandidates() {
		const score = 128 // an entry in a map that grows
		shared += runs * (f.Search + f.Penalties + 2*n*float64(max(o.Candidates, o.Pool)) + 2*score*m*m)
	}
	if o.Predictor == crfGreedy || o.Predictor == crfEnum {
		shared += marginals + f.Propagation
	}
	if o.Radius > 0 {
		shared, perThread = shared+runs*m*(marginals+24*k), f.Propagation
	}
	if o.Predictor == crfGreedy || o.Predictor == c3rfGreedy {
		// Each node's options, under each belief, in lists that grow.
		options := min(k, 1+1/o.Objective.Floor)
		shared += marginals + 2.25*n*(32+options*(2+4*max(m, 1)))
		if o.Radius == 0 || o.Disjoint || o.Radius*n < 1 {
			shared += m * marginals // for balls of one labelling
		}
	}
	return shared, perThread
}
