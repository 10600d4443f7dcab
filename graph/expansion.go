package graph

import (
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
)

// expandAll makes α-expansion moves (Boykov, Veksler and Zabih 2001) until no
// label's move lowers the energy.
func (s *Search) expandAll(ctx context.Context) error {
	nodes, k := s.model.Size()
	if s.labels == nil {
		s.labels = make([]field.Label, nodes)
		for i := range s.labels {
			for label := range k {
				if s.rise(i, field.Label(label)) < 0 {
					s.labels[i] = field.Label(label)
				}
			}
		}
	}
	moved := make([]field.Label, nodes)
	for alpha, settled := 0, 0; settled < k; alpha = (alpha + 1) % k {
		if err := ctx.Err(); err != nil {
			return err
		}
		settled++
		if s.expand(field.Label(alpha), moved) && s.lowers(moved) {
			s.labels, moved, settled = moved, s.labels, 1
		}
	}
	return nil
}

// rise returns how much a node's unary energy grows if it takes a label.
func (s *Search) rise(i int, label field.Label) float64 {
	g := &s.model.g
	to, from := i*g.Labels+int(label), i*g.Labels+int(s.labels[i])
	if s.unary == nil {
		return float64(g.Unary[to]) - float64(g.Unary[from])
	}
	return s.unary[to] - s.unary[from]
}

// expand writes to moved the best labelling in which each node keeps its label
// or takes alpha, and reports whether that is a change.
func (s *Search) expand(alpha field.Label, moved []field.Label) bool {
	m := s.model
	// A node whose edges cannot repay the cost of alpha stays out of the cut.
	// With many labels that is most nodes, and often all.
	for i, label := range s.labels {
		moved[i] = label
		if s.rise(i, alpha) < m.sway[i] {
			moved[i] = alpha
		}
	}
	if slices.Equal(moved, s.labels) {
		return false
	}
	s.flow.reset()
	for i, label := range moved {
		s.flow.nodes[i].excess = s.rise(i, label)
	}
	for e, ends := range m.g.Edges {
		a, b := ends[0], ends[1]
		a0, a1, b0, b1 := s.labels[a], moved[a], s.labels[b], moved[b]
		switch {
		case a0 != a1 && b0 != b1:
			e00, e01, e10, e11 := m.pair(e, a0, b0), m.pair(e, a0, b1), m.pair(e, a1, b0), m.pair(e, a1, b1)
			lack := max(0, e00+e11-e01-e10) / 2
			s.flow.addPair(e, e00, e01+lack, e10+lack, e11)
		case a0 != a1:
			s.flow.nodes[a].excess += m.pair(e, a1, b0) - m.pair(e, a0, b0)
		case b0 != b1:
			s.flow.nodes[b].excess += m.pair(e, a0, b1) - m.pair(e, a0, b0)
		}
	}
	s.flow.plant()
	s.flow.solve()
	for i, label := range s.labels {
		if !s.flow.onSinkSide(i) {
			moved[i] = label
		}
	}
	return !slices.Equal(moved, s.labels)
}

// lowers reports whether moved beats the current labelling by more than
// rounding could explain, which is what makes the search end.
func (s *Search) lowers(moved []field.Label) bool {
	m := s.model
	var change, scale float64
	add := func(term float64) { change, scale = change+term, scale+math.Abs(term) }
	for i, label := range moved {
		add(s.rise(i, label))
	}
	for e, ends := range m.g.Edges {
		if a, b := ends[0], ends[1]; moved[a] != s.labels[a] || moved[b] != s.labels[b] {
			add(m.pair(e, moved[a], moved[b]) - m.pair(e, s.labels[a], s.labels[b]))
		}
	}
	return change < -1e-12*scale
}
