// Package graph does inference in sparse conditional random fields, such as
// those on superpixels: lowest-energy and diverse labellings by graph cuts, and
// marginals and masses, also inside a Hamming ball, by belief propagation.
package graph

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
)

// Graph describes a CRF. The energy of a labelling y is
//
//	Σ_i Unary[i*Labels+y_i] + Σ_e Weights[e]·V_e(y_a, y_b), with (a, b) = Edges[e],
//
// and y has probability proportional to exp(−energy/T) at temperature T.
type Graph struct {
	// Labels is the number of labels, K.
	Labels int
	// Unary holds K finite energies for each node. A large one, such as
	// 10000, rules its label out.
	Unary []float32
	// Edges holds pairs of different nodes, counted from 0.
	Edges [][2]int32
	// Weights holds one factor for each edge.
	Weights []float32
	// Pairwise holds V as one K × K table that all edges share, or one for each
	// edge, with y_a as the row. Nil is Potts: 1 if the labels differ, else 0.
	Pairwise []float32
	// Areas holds the size of each node, usually in pixels. Nil is 1 each.
	// Areas count in IoU and Dice, not in the energy.
	Areas []float32
}

// Nodes returns the number of nodes.
func (g *Graph) Nodes() int { return len(g.Unary) / max(g.Labels, 1) }

// Validate returns an error that names the first fault in the graph, if any.
func (g *Graph) Validate() error {
	if g == nil {
		return errors.New("the graph is nil")
	}
	if g.Labels < 1 || g.Labels > field.MaxLabels {
		return fmt.Errorf("the graph has %d labels; expected 1 to %d", g.Labels, field.MaxLabels)
	}
	n, m, k := g.Nodes(), len(g.Edges), g.Labels
	switch {
	case n == 0 || len(g.Unary) != n*k:
		return fmt.Errorf("unary has %d values; expected %d for each of one or more nodes", len(g.Unary), k)
	case n > math.MaxInt32 || m > math.MaxInt32/2:
		return fmt.Errorf("the graph has %d nodes and %d edges; the limits are 2³¹ and 2³⁰", n, m)
	case len(g.Weights) != m:
		return fmt.Errorf("weights has %d values; expected one for each of the %d edges", len(g.Weights), m)
	case g.Pairwise != nil && len(g.Pairwise) != k*k && len(g.Pairwise) != m*k*k:
		return fmt.Errorf("pairwise has %d values; expected one %d × %d table, or one for each of the %d edges", len(g.Pairwise), k, k, m)
	case g.Areas != nil && len(g.Areas) != n:
		return fmt.Errorf("areas has %d values; expected one for each of the %d nodes", len(g.Areas), n)
	}
	return g.validateValues()
}

func (g *Graph) validateValues() error {
	if i := firstNonFinite(g.Unary); i >= 0 {
		return fmt.Errorf("unary is %v at node %d, label %d; expected a finite energy (10000 rules a label out)", g.Unary[i], i/g.Labels, i%g.Labels)
	}
	if e := firstNonFinite(g.Weights); e >= 0 {
		return fmt.Errorf("the weight of edge %d is %v; expected a finite number", e, g.Weights[e])
	}
	if i := firstNonFinite(g.Pairwise); i >= 0 {
		return fmt.Errorf("value %d of pairwise is %v; expected a finite energy", i, g.Pairwise[i])
	}
	n := g.Nodes()
	for e, ends := range g.Edges {
		if min(ends[0], ends[1]) < 0 || int(max(ends[0], ends[1])) >= n {
			return fmt.Errorf("edge %d joins nodes %d and %d; expected nodes from 0 to %d", e, ends[0], ends[1], n-1)
		}
		if ends[0] == ends[1] {
			return fmt.Errorf("edge %d joins node %d to itself; remove it", e, ends[0])
		}
	}
	for i, area := range g.Areas {
		if !(area >= 0 && area <= math.MaxFloat32) {
			return fmt.Errorf("the area of node %d is %v; expected a finite number, 0 or more", i, area)
		}
	}
	return nil
}

func firstNonFinite(values []float32) int {
	for i, v := range values {
		if v-v != 0 {
			return i
		}
	}
	return -1
}

// Model is a valid graph, indexed for inference. It is safe for concurrent use.
type Model struct {
	g Graph
	adjacency
	// attractive is set if every edge is Potts with a weight of 0 or more.
	attractive bool
	// sway bounds, for each node, how far its edges can favour one of its labels over another.
	sway    []float64
	coupled atomic.Pointer[couplings]
}

// New validates and indexes a graph. The model shares the graph's slices,
// which must not change afterwards.
func New(g *Graph) (*Model, error) {
	if err := g.Validate(); err != nil {
		return nil, err
	}
	m := &Model{g: *g, adjacency: newAdjacency(g.Nodes(), g.Edges), attractive: g.Pairwise == nil, sway: make([]float64, g.Nodes())}
	spread := 1.0
	for e, ends := range g.Edges {
		if g.Pairwise != nil && (e == 0 || len(g.Pairwise) > g.Labels*g.Labels) {
			spread = spreadOf(m.table(e))
		}
		m.attractive = m.attractive && g.Weights[e] >= 0
		sway := math.Abs(float64(g.Weights[e])) * spread
		m.sway[ends[0]] += sway
		m.sway[ends[1]] += sway
	}
	return m, nil
}

func spreadOf(values []float32) float64 {
	low, high := values[0], values[0]
	for _, v := range values {
		low, high = min(low, v), max(high, v)
	}
	return float64(high) - float64(low)
}

// Size returns the number of nodes and of labels.
func (m *Model) Size() (nodes, labels int) { return len(m.sway), m.g.Labels }

// Areas returns the graph's areas, or nil if every node counts as 1.
func (m *Model) Areas() []float32 { return m.g.Areas }

// Energy returns the energy of a labelling.
func (m *Model) Energy(labels []field.Label) (float64, error) {
	if err := check.Labelling(labels, m, "node"); err != nil {
		return 0, err
	}
	energy := 0.0
	for i, label := range labels {
		energy += float64(m.g.Unary[i*m.g.Labels+int(label)])
	}
	for e, ends := range m.g.Edges {
		energy += m.pair(e, labels[ends[0]], labels[ends[1]])
	}
	return energy, nil
}

// pair returns the energy of an edge whose first end has label a and second end b.
func (m *Model) pair(edge int, a, b field.Label) float64 {
	if m.g.Pairwise != nil {
		return float64(m.g.Weights[edge]) * float64(m.table(edge)[int(a)*m.g.Labels+int(b)])
	}
	if a == b {
		return 0
	}
	return float64(m.g.Weights[edge])
}

func (m *Model) table(edge int) []float32 {
	size := m.g.Labels * m.g.Labels
	if len(m.g.Pairwise) == size {
		return m.g.Pairwise
	}
	return m.g.Pairwise[edge*size:][:size]
}

// adjacency stores each edge as two arcs, grouped by the node that they leave.
type adjacency struct {
	first   []int32 // the arcs of node i are first[i] up to first[i+1]
	arcs    []arc
	forward []int32 // for each edge, its arc from the first end to the second
}

type arc struct{ head, reverse int32 }

func newAdjacency(nodes int, edges [][2]int32) adjacency {
	// first is filled one place to the right, and placing the arcs shifts it back.
	first := make([]int32, nodes+2)
	for _, ends := range edges {
		first[ends[0]+2]++
		first[ends[1]+2]++
	}
	for i := 2; i < len(first); i++ {
		first[i] += first[i-1]
	}
	arcs, forward := make([]arc, 2*len(edges)), make([]int32, len(edges))
	for e, ends := range edges {
		out, back := first[ends[0]+1], first[ends[1]+1]
		first[ends[0]+1]++
		first[ends[1]+1]++
		arcs[out], arcs[back], forward[e] = arc{ends[1], back}, arc{ends[0], out}, out
	}
	return adjacency{first[:nodes+1], arcs, forward}
}
