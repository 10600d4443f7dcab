package graph

import (
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
)

// pottsMessages serves attractive models with many labels. A message is a
// factor for each label, from the edge's coupling up to 1.
type pottsMessages struct {
	setting
	k        int
	coupling []float64
	incoming []float64 // for each arc, the message from its head to its tail
	// A node's unary factors, over that of the center's label, are
	// exp(lead)·shape, where the largest shape of another label is 1. The
	// gate can then cancel a lead that is too large to exponentiate.
	lead, shape    []float64
	belief, cavity []float64 // of the node in hand
}

func newPottsMessages(s setting) *pottsMessages {
	nodes, k := s.Size()
	p := &pottsMessages{
		setting: s, k: k, coupling: s.couplings(), incoming: pool.Get[float64](len(s.arcs) * k),
		lead: make([]float64, nodes), shape: pool.Get[float64](nodes * k), belief: make([]float64, k), cavity: make([]float64, k),
	}
	for i, center := range s.center {
		unary, least := s.g.Unary[i*k:][:k], float32(math.Inf(1))
		for label, u := range unary {
			if u < least && label != int(center) {
				least = u
			}
		}
		for label, u := range unary {
			p.shape[i*k+label] = boundedExp(s.beta * (float64(least) - float64(u)))
		}
		p.lead[i], p.shape[i*k+int(center)] = s.beta*(float64(unary[center])-float64(least)), 1
	}
	for a, arc := range s.arcs {
		message, start := p.message(int32(a)), 1.0
		if s.centered {
			start = p.coupling[a]
		}
		for label := range message {
			message[label] = start
		}
		message[s.center[arc.head]] = 1
	}
	return p
}

func (p *pottsMessages) message(a int32) []float64 { return p.incoming[int(a)*p.k:][:p.k] }

// collect writes shape times the incoming messages to belief. It returns the
// value at the center's label, and the sum of the others.
func (p *pottsMessages) collect(i int, belief []float64) (stay, leave float64) {
	copy(belief, p.shape[i*p.k:])
	for a := p.first[i]; a < p.first[i+1]; a++ {
		for label, factor := range p.message(a)[:len(belief)] {
			belief[label] *= factor
		}
	}
	stay, belief[p.center[i]] = belief[p.center[i]], 0
	for _, value := range belief {
		leave += value
	}
	return stay, leave
}

// believe writes a node's marginal to belief, and returns what the messages
// give the center's label.
func (p *pottsMessages) believe(i int, gate float64, belief []float64) float64 {
	stay, leave := p.collect(i, belief)
	opening := boundedExp(p.lead[i] + gate)
	scale := 1 / (stay + opening*leave)
	for label := range belief {
		belief[label] *= opening * scale
	}
	belief[p.center[i]] = stay * scale
	return stay
}

func (p *pottsMessages) gather(leave []float64) {
	for i := range leave {
		stay, others := p.collect(i, p.belief)
		leave[i] = p.lead[i] + math.Log(others/stay)
	}
}

func (p *pottsMessages) sweep(gate []float64, damping float64) (residual float64) {
	belief := p.belief
	cavity := p.cavity[:len(belief)]
	for i := range gate {
		p.believe(i, gate[i], belief)
		for a := p.first[i]; a < p.first[i+1]; a++ {
			sum := 0.0
			for label, factor := range p.message(a)[:len(belief)] {
				cavity[label] = belief[label] / factor
				sum += cavity[label]
			}
			floor, slope := (1-damping)*p.coupling[a], (1-damping)*(1-p.coupling[a])/sum
			outgoing := p.message(p.arcs[a].reverse)[:len(belief)]
			for label, old := range outgoing {
				fresh := floor + slope*cavity[label] + damping*old
				outgoing[label], residual = fresh, raise(residual, old, fresh)
			}
		}
	}
	return residual
}

func (p *pottsMessages) finish(gate []float64, marginals *field.Field) (logZ float64) {
	k := p.k
	beliefs := pool.Get[float64](len(p.shape))
	factors := newLogProduct()
	for i, center := range p.center {
		belief := beliefs[i*k:][:k]
		factors.multiply(p.believe(i, gate[i], belief))
		logZ -= p.beta * float64(p.g.Unary[i*k+int(center)])
		for label, value := range belief {
			marginals.Data[label*len(gate)+i] = float32(value)
		}
	}
	for e, ends := range p.g.Edges {
		out := p.forward[e]
		beliefU, beliefV := beliefs[int(ends[0])*k:][:k], beliefs[int(ends[1])*k:][:k]
		toU, toV := p.message(out)[:k], p.message(p.arcs[out].reverse)[:k]
		var sumU, sumV, equal float64
		for label := range beliefU {
			u, v := beliefU[label]/toU[label], beliefV[label]/toV[label]
			sumU, sumV, equal = sumU+u, sumV+v, equal+u*v
		}
		factors.multiply(p.coupling[out]*sumU*sumV + (1-p.coupling[out])*equal)
	}
	pool.Put(beliefs)
	pool.Put(p.incoming)
	pool.Put(p.shape)
	return logZ + factors.value()
}
