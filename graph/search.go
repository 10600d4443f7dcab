package graph

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
)

// MAP returns a labelling of lowest energy. See [Model.NewSearch] for when it is exact.
func (m *Model) MAP(ctx context.Context) ([]field.Label, error) {
	search, err := m.NewSearch()
	if err != nil {
		return nil, err
	}
	return search.Best(ctx)
}

// Search finds lowest-energy labellings while penalties are added to the unary
// energies, each from where the last left off. It serves one caller at a time.
type Search struct {
	model  *Model
	flow   *network
	unary  []float64     // for α-expansion, once there are penalties
	labels []field.Label // the last answer of α-expansion
}

// NewSearch starts a search with no penalties.
//
// With two labels the answers are exact, and an edge that favours unequal
// labels is an error. With more they come from α-expansion: no switch of any
// set of nodes to one label lowers the energy, provided that every V is a
// metric; for Potts edges and energies of 0 or more, that is within twice the least.
// Other edges are bounded from above in each move, so the energy never rises.
func (m *Model) NewSearch() (*Search, error) {
	s := &Search{model: m, flow: newNetwork(m.adjacency)}
	if m.g.Labels != 2 {
		return s, nil
	}
	for i := range s.flow.nodes {
		s.flow.nodes[i].excess = float64(m.g.Unary[2*i+1]) - float64(m.g.Unary[2*i])
	}
	for e, weight := range m.g.Weights {
		if m.attractive {
			out := m.forward[e]
			s.flow.residual[out], s.flow.residual[m.arcs[out].reverse] = float64(weight), float64(weight)
			continue
		}
		e00, e01, e10, e11 := m.pair(e, 0, 0), m.pair(e, 0, 1), m.pair(e, 1, 0), m.pair(e, 1, 1)
		// The allowance is for a table that was balanced before it was rounded to float32.
		if e00+e11-e01-e10 > 1e-6*(math.Abs(e00)+math.Abs(e11)) {
			return nil, fmt.Errorf("edge %d costs %g in all for equal labels and %g for unequal ones; a cut needs the first to be no greater, as with a Potts weight of 0 or more", e, e00+e11, e01+e10)
		}
		s.flow.addPair(e, e00, e01, e10, e11)
	}
	s.flow.plant()
	return s, nil
}

// Penalize adds lambda to the energy of the label that each node has in labels.
// With boundary set, it passes over nodes whose neighbours all share their label.
func (s *Search) Penalize(labels []field.Label, lambda float64, boundary bool) error {
	m := s.model
	if err := check.Labelling(labels, m, "node"); err != nil {
		return err
	}
	if !(math.Abs(lambda) <= math.MaxFloat32) {
		return fmt.Errorf("the penalty is %v; expected a finite number", lambda)
	}
	var onBoundary []bool
	if boundary {
		onBoundary = make([]bool, len(labels))
		for _, ends := range m.g.Edges {
			if labels[ends[0]] != labels[ends[1]] {
				onBoundary[ends[0]], onBoundary[ends[1]] = true, true
			}
		}
	}
	// To a cut, a penalty on label 0 is a reward on label 1.
	onSinkSide := [2]float64{-lambda, lambda}
	switch {
	case m.g.Labels != 2:
		if s.unary == nil {
			s.unary = make([]float64, len(m.g.Unary))
			for i, u := range m.g.Unary {
				s.unary[i] = float64(u)
			}
		}
		for i, label := range labels {
			if !boundary || onBoundary[i] {
				s.unary[i*m.g.Labels+int(label)] += lambda
			}
		}
	case boundary:
		for i, label := range labels {
			if onBoundary[i] {
				s.flow.shift(int32(i), onSinkSide[label])
			}
		}
	default:
		// When every node changes, new trees cost less than mending the old.
		for i, label := range labels {
			s.flow.nodes[i].excess += onSinkSide[label]
		}
		s.flow.plant()
	}
	return nil
}

// Best returns a labelling of lowest energy under the penalties so far.
func (s *Search) Best(ctx context.Context) ([]field.Label, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.model.g.Labels != 2 {
		if err := s.expandAll(ctx); err != nil {
			return nil, err
		}
		return slices.Clone(s.labels), nil
	}
	s.flow.solve()
	labels := make([]field.Label, len(s.flow.nodes))
	for i := range labels {
		if s.flow.onSinkSide(i) {
			labels[i] = 1
		}
	}
	return labels, nil
}
