package graph

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine/field"
)

// logMessages serves any model at any temperature, by keeping the logs of the
// messages. It is the slow and plain form, which the others must equal.
type logMessages struct {
	setting
	k        int
	edge     []int32   // of each arc
	incoming []float64 // for each arc, the message from its head to its tail

	belief, cavity, fresh, terms []float64
}

func newLogMessages(s setting) *logMessages {
	k := s.g.Labels
	l := &logMessages{
		setting: s, k: k, edge: make([]int32, len(s.arcs)), incoming: make([]float64, len(s.arcs)*k),
		belief: make([]float64, k), cavity: make([]float64, k), fresh: make([]float64, k), terms: make([]float64, k),
	}
	for e, out := range s.forward {
		back := s.arcs[out].reverse
		l.edge[out], l.edge[back] = int32(e), int32(e)
		for label := 0; label < k && s.centered; label++ {
			l.message(out)[label] = l.potential(out, label, int(s.center[s.arcs[out].head]))
			l.message(back)[label] = l.potential(back, label, int(s.center[s.arcs[back].head]))
		}
	}
	return l
}

func (l *logMessages) message(a int32) []float64 { return l.incoming[int(a)*l.k:][:l.k] }

// potential returns the log of an arc's factor, for labels at its tail and head.
func (l *logMessages) potential(a int32, tail, head int) float64 {
	if l.forward[l.edge[a]] != a {
		tail, head = head, tail
	}
	return -l.beta * l.pair(int(l.edge[a]), field.Label(tail), field.Label(head))
}

// believe writes a node's log belief, which is 0 at the center's label, and
// returns what it was there before that shift.
func (l *logMessages) believe(i int, gate float64, belief []float64) (stay float64) {
	for label := range belief {
		belief[label] = -l.beta * float64(l.g.Unary[i*l.k+label])
	}
	for a := l.first[i]; a < l.first[i+1]; a++ {
		floats.Add(belief, l.message(a))
	}
	stay = belief[l.center[i]]
	floats.AddConst(gate-stay, belief)
	belief[l.center[i]] = 0
	return stay
}

// send writes to l.fresh the message along an arc, from its tail's log belief.
func (l *logMessages) send(a int32, belief []float64) {
	floats.SubTo(l.cavity, belief, l.message(a))
	if l.attractive {
		coupling := l.potential(a, 0, 1)
		floor, slope := coupling+floats.LogSumExp(l.cavity), math.Log(-math.Expm1(coupling))
		for label, cavity := range l.cavity {
			l.fresh[label] = logAdd(floor, slope+cavity)
		}
		return
	}
	for head := range l.fresh {
		for tail, cavity := range l.cavity {
			l.terms[tail] = cavity + l.potential(a, tail, head)
		}
		l.fresh[head] = floats.LogSumExp(l.terms)
	}
}

func logAdd(a, b float64) float64 {
	if a < b {
		a, b = b, a
	}
	if b-a < -40 {
		return a
	}
	return a + math.Log1p(math.Exp(b-a))
}

func (l *logMessages) gather(leave []float64) {
	for i := range leave {
		l.believe(i, 0, l.belief)
		l.belief[l.center[i]] = math.Inf(-1)
		leave[i] = floats.LogSumExp(l.belief)
	}
}

func (l *logMessages) sweep(gate []float64, damping float64) (residual float64) {
	for i := range gate {
		l.believe(i, gate[i], l.belief)
		for a := l.first[i]; a < l.first[i+1]; a++ {
			l.send(a, l.belief)
			top := floats.Max(l.fresh)
			outgoing := l.message(l.arcs[a].reverse)
			for label, old := range outgoing {
				outgoing[label] = damping*old + (1-damping)*(l.fresh[label]-top)
				residual = max(residual, math.Abs(outgoing[label]-old))
			}
		}
	}
	return residual
}

func (l *logMessages) finish(gate []float64, marginals *field.Field) (logZ float64) {
	k := l.k
	beliefs := make([]float64, len(gate)*k)
	for i := range gate {
		belief := beliefs[i*k:][:k]
		logZ += l.believe(i, gate[i], belief)
		// In two steps, since a huge maximum would swallow the log of the sum.
		floats.AddConst(-floats.Max(belief), belief)
		floats.AddConst(-floats.LogSumExp(belief), belief)
		for label, value := range belief {
			marginals.Data[label*len(gate)+i] = float32(math.Exp(value))
		}
	}
	for e, ends := range l.g.Edges {
		out := l.forward[e]
		l.send(out, beliefs[int(ends[0])*k:][:k])
		floats.Add(l.fresh, beliefs[int(ends[1])*k:][:k])
		floats.Sub(l.fresh, l.message(l.arcs[out].reverse))
		logZ += floats.LogSumExp(l.fresh)
	}
	return logZ
}
