package graph

// stepsPerGathering, for each node and arc, makes gathering a small part of the work.
const stepsPerGathering = 8

// gather moves all excess that opposes a terminal towards that terminal's nearest
// nodes, as far as the arcs allow. It changes no cut's rank, and spoils the trees.
//
// In a chain or a strip, thousands of small excesses would each take the same long
// path. Here they add up on the way, and pass each arc once.
func (f *network) gather(t tree) {
	order := f.orphans[:0]
	for i := range f.nodes {
		n := &f.nodes[i]
		if n.tree = noTree; float64(t)*n.excess > 0 {
			n.tree, order = t, append(order, int32(i))
		}
	}
	roots := len(order)
	for next := 0; next < len(order); next++ { //nolint:intrange // the list grows
		for a := f.first[order[next]]; a < f.first[order[next]+1]; a++ {
			if other := &f.nodes[f.arcs[a].head]; other.tree == noTree && f.residual[f.outward(a, t)] > 0 {
				other.tree, other.parent, order = t, f.arcs[a].reverse, append(order, f.arcs[a].head)
			}
		}
	}
	for next := len(order) - 1; next >= roots; next-- {
		n := &f.nodes[order[next]]
		along := f.outward(n.parent, -t)
		flow := min(-float64(t)*n.excess, f.residual[along])
		f.residual[along] -= flow
		f.residual[f.arcs[along].reverse] += flow
		n.excess += float64(t) * flow
		f.nodes[f.arcs[n.parent].head].excess -= float64(t) * flow
	}
	f.orphans = order[:0]
}
