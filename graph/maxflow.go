package graph

import "math"

// network finds minimum cuts by growing a search tree from each terminal
// (Boykov and Kolmogorov 2004). After terminal capacities change, it carries on
// from the flow and the trees that it has (Kohli and Torr 2005).
type network struct {
	adjacency
	residual []float64 // of each arc
	nodes    []flowNode
	active   queue // nodes whose tree may still grow through them
	orphans  []int32
	debtors  []int32 // nodes whose excess may have come to oppose their tree
	clock    int64
	// steps counts the nodes passed on ways to a terminal. Each time that it has
	// grown by patience, and so passes due, flow is moved in bulk.
	steps, due, patience int
}

type flowNode struct {
	// excess is the residual capacity from the source, or minus that to the sink.
	excess float64
	// depth, the distance to the terminal, was last known to be right at clock time checked.
	checked int64
	depth   int32
	parent  int32 // the arc to the parent, or a constant below
	tree    tree
	queued  bool
}

const (
	parentTerminal = -1
	parentLost     = -2
)

type tree int8

const (
	noTree     tree = 0
	sourceTree tree = 1
	sinkTree   tree = -1
)

func newNetwork(a adjacency) *network {
	nodes := len(a.first) - 1
	return &network{
		adjacency: a, residual: make([]float64, len(a.arcs)), nodes: make([]flowNode, nodes), active: queue{items: make([]int32, nodes+1)},
		patience: stepsPerGathering * (nodes + len(a.arcs)),
	}
}

// reset removes all capacity. The network must be solved or new.
func (f *network) reset() {
	clear(f.residual)
	clear(f.nodes)
}

// addPair adds the energy of an edge, given for its ends on the source's side
// (0) or the sink's (1). It needs e00+e11 ≤ e01+e10, and precedes plant.
func (f *network) addPair(edge int, e00, e01, e10, e11 float64) {
	out := f.forward[edge]
	back := f.arcs[out].reverse
	// Splitting evenly leaves a Potts edge with no terminal capacity to cancel.
	capacity := max(0, (e01+e10-e00-e11)/2)
	f.residual[out], f.residual[back] = capacity, capacity
	f.nodes[f.arcs[back].head].excess += e10 - e00 - capacity
	f.nodes[f.arcs[out].head].excess += e01 - e00 - capacity
}

// plant starts the two trees anew, once the capacities are in. It keeps the flow.
func (f *network) plant() {
	f.orphans, f.debtors = f.orphans[:0], f.debtors[:0]
	for i := range f.nodes {
		if f.nodes[i].tree = noTree; f.nodes[i].excess != 0 {
			f.root(int32(i))
		}
	}
}

func treeOf(excess float64) tree {
	if excess > 0 {
		return sourceTree
	}
	return sinkTree
}

// shift raises the cost of putting a node on the sink's side, between solves.
func (f *network) shift(i int32, cost float64) {
	n := &f.nodes[i]
	n.excess += cost
	if n.excess != 0 && n.tree != -treeOf(n.excess) {
		f.root(i)
		return
	}
	if n.tree != noTree && n.parent == parentTerminal {
		f.orphan(i)
	}
	f.debtors = append(f.debtors, i)
}

// root joins a node to the terminal that its excess is from. It must not be in the other tree.
func (f *network) root(i int32) {
	n := &f.nodes[i]
	if n.tree == noTree {
		f.activate(i)
	}
	n.tree, n.parent, n.depth, n.checked = treeOf(n.excess), parentTerminal, 1, f.clock
}

// settle cancels a debtor's excess with flow from its own tree, and lets it
// change sides only if that runs out. Changing sides at once would tear down a
// subtree that most often grows straight back.
func (f *network) settle(i int32) {
	n := &f.nodes[i]
	for float64(n.tree)*n.excess < 0 {
		if f.steps > f.due {
			return
		}
		flow := f.bottleneck(i, math.Abs(n.excess))
		n.excess += float64(n.tree) * flow
		f.push(i, flow)
		f.adoptOrphans()
	}
	if n.excess != 0 {
		f.root(i)
	}
}

// onSinkSide reports a node's side of the minimum cut with the smallest sink side.
func (f *network) onSinkSide(i int) bool { return f.nodes[i].tree == sinkTree }

// solve pushes flow until no path joins the terminals.
func (f *network) solve() {
	for f.due = f.steps + f.patience; !f.augmentAll(); f.due = f.steps + f.patience {
		f.gather(sourceTree)
		f.gather(sinkTree)
		f.plant()
	}
}

// augmentAll pushes flow path by path. It gives up if the paths prove too long.
func (f *network) augmentAll() (finished bool) {
	f.adoptOrphans()
	for _, i := range f.debtors {
		f.settle(i)
	}
	f.debtors = f.debtors[:0]
	for !f.active.empty() && f.steps <= f.due {
		i := f.active.pop()
		for f.nodes[i].tree != noTree && f.steps <= f.due {
			bridge := f.grow(i)
			if bridge < 0 {
				break
			}
			f.augment(bridge)
			f.adoptOrphans()
		}
		f.nodes[i].queued = false
	}
	return f.steps <= f.due
}

// outward returns the direction of arc a that flow takes when its tail is the parent.
func (f *network) outward(a int32, t tree) int32 {
	if t == sourceTree {
		return a
	}
	return f.arcs[a].reverse
}

// grow adds the free neighbours of a node to its tree. It returns an arc from
// the source's tree to the sink's if it meets one, and otherwise −1.
func (f *network) grow(i int32) int32 {
	n := &f.nodes[i]
	for a, end := f.first[i], f.first[i+1]; a < end; a++ {
		along := f.outward(a, n.tree)
		if f.residual[along] == 0 {
			continue
		}
		switch other := &f.nodes[f.arcs[a].head]; {
		case other.tree == -n.tree:
			return along
		case other.tree == noTree:
			other.tree = n.tree
			f.activate(f.arcs[a].head)
			fallthrough
		case other.checked <= n.checked && other.depth > n.depth+1:
			other.parent, other.checked, other.depth = f.arcs[a].reverse, n.checked, n.depth+1
		}
	}
	return -1
}

// augment saturates the path from source to sink that crosses bridge.
func (f *network) augment(bridge int32) {
	from, to := f.arcs[f.arcs[bridge].reverse].head, f.arcs[bridge].head
	flow := f.bottleneck(to, f.bottleneck(from, f.residual[bridge]))
	f.residual[bridge] -= flow
	f.residual[f.arcs[bridge].reverse] += flow
	f.push(from, flow)
	f.push(to, flow)
}

func (f *network) bottleneck(i int32, flow float64) float64 {
	n := &f.nodes[i]
	for ; n.parent != parentTerminal; n = &f.nodes[f.arcs[n.parent].head] {
		if r := f.residual[f.outward(n.parent, -n.tree)]; r < flow {
			flow = r
		}
	}
	return min(flow, math.Abs(n.excess))
}

func (f *network) push(i int32, flow float64) {
	n := &f.nodes[i]
	for n.parent != parentTerminal {
		along, next := f.outward(n.parent, -n.tree), f.arcs[n.parent].head
		f.residual[f.arcs[along].reverse] += flow
		if f.residual[along] -= flow; f.residual[along] == 0 {
			f.orphan(i)
		}
		i, n = next, &f.nodes[next]
		f.steps++
	}
	if n.excess -= float64(n.tree) * flow; n.excess == 0 {
		f.orphan(i)
	}
}

func (f *network) orphan(i int32) {
	f.nodes[i].parent = parentLost
	f.orphans = append(f.orphans, i)
}

func (f *network) activate(i int32) {
	if !f.nodes[i].queued {
		f.nodes[i].queued = true
		f.active.push(i)
	}
}

// adoptOrphans gives each orphan the nearest parent that still reaches its
// terminal, or sets it free.
func (f *network) adoptOrphans() {
	f.clock++
	for next := 0; next < len(f.orphans); next++ { //nolint:intrange // the list grows
		i := f.orphans[next]
		n := &f.nodes[i]
		if n.parent != parentLost || n.tree == noTree {
			continue // shift has since given it a terminal
		}
		parent, nearest := int32(parentLost), int32(math.MaxInt32)
		for a, end := f.first[i], f.first[i+1]; a < end && nearest > 1; a++ {
			if j := f.arcs[a].head; f.nodes[j].tree == n.tree && f.residual[f.outward(a, -n.tree)] > 0 {
				if depth := f.rootedDepth(j); depth < nearest {
					parent, nearest = a, depth
				}
			}
		}
		if parent == parentLost {
			f.leave(i)
		} else {
			n.parent, n.depth, n.checked = parent, nearest+1, f.clock
		}
	}
	f.orphans = f.orphans[:0]
}

// rootedDepth returns a node's distance to its terminal, or MaxInt32 if an
// orphan lies on the way. It remembers the answer along the path.
func (f *network) rootedDepth(i int32) int32 {
	steps, n := int32(0), &f.nodes[i]
	for ; n.parent >= 0 && n.checked != f.clock; n = &f.nodes[f.arcs[n.parent].head] {
		steps++
	}
	f.steps += int(steps)
	switch n.parent {
	case parentLost:
		return math.MaxInt32
	case parentTerminal:
		n.depth, n.checked = 1, f.clock
	}
	total := n.depth + steps
	n = &f.nodes[i]
	for depth := total; n.checked != f.clock; depth-- {
		n.depth, n.checked = depth, f.clock
		n = &f.nodes[f.arcs[n.parent].head]
	}
	return total
}

// leave takes a node out of its tree: its children become orphans, and the
// neighbours that could reach it become active.
func (f *network) leave(i int32) {
	own := f.nodes[i].tree
	f.nodes[i].tree = noTree
	for a, end := f.first[i], f.first[i+1]; a < end; a++ {
		j := f.arcs[a].head
		other := &f.nodes[j]
		if other.tree != own {
			continue
		}
		if f.residual[f.outward(a, -own)] > 0 {
			f.activate(j)
		}
		if other.parent == f.arcs[a].reverse {
			f.orphan(j)
		}
	}
}

// queue is a ring that holds fewer nodes than it has items.
type queue struct {
	items      []int32
	head, tail int
}

func (q *queue) empty() bool { return q.head == q.tail }

func (q *queue) push(i int32) {
	q.items[q.tail] = i
	if q.tail++; q.tail == len(q.items) {
		q.tail = 0
	}
}

func (q *queue) pop() int32 {
	i := q.items[q.head]
	if q.head++; q.head == len(q.items) {
		q.head = 0
	}
	return i
}
