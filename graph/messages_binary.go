package graph

import (
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
)

// binaryMessages serves attractive models with two labels, where a message is
// one number: the odds of label 1.
type binaryMessages struct {
	setting
	coupling []float64
	incoming []float64 // for each arc, the message from its head to its tail
}

func newBinaryMessages(s setting) *binaryMessages {
	b := &binaryMessages{setting: s, coupling: s.couplings(), incoming: pool.Get[float64](len(s.arcs))}
	for a, arc := range s.arcs {
		switch {
		case !s.centered:
			b.incoming[a] = 1
		case s.center[arc.head] == 1:
			b.incoming[a] = 1 / b.coupling[a]
		default:
			b.incoming[a] = b.coupling[a]
		}
	}
	return b
}

// prior returns the log odds of label 1 under the unary energies alone.
func (b *binaryMessages) prior(i int) float64 {
	return b.beta * (float64(b.g.Unary[2*i]) - float64(b.g.Unary[2*i+1]))
}

// sign turns the log odds of label 1 into those of leaving the center, and back.
func (b *binaryMessages) sign(i int) float64 { return 1 - 2*float64(b.center[i]) }

func (b *binaryMessages) product(i int) float64 {
	product := 1.0
	for _, message := range b.incoming[b.first[i]:b.first[i+1]] {
		product *= message
	}
	return product
}

func (b *binaryMessages) odds(i int, gate float64) float64 {
	return boundedExp(b.prior(i)+b.sign(i)*gate) * b.product(i)
}

func (b *binaryMessages) gather(leave []float64) {
	for i := range leave {
		leave[i] = b.sign(i) * (b.prior(i) + math.Log(b.product(i)))
	}
}

func (b *binaryMessages) sweep(gate []float64, damping float64) (residual float64) {
	for i := range gate {
		odds := b.odds(i, gate[i])
		start, end := b.first[i], b.first[i+1]
		incoming, coupling := b.incoming[start:end], b.coupling[start:end]
		for a, arc := range b.arcs[start:end] {
			old := b.incoming[arc.reverse]
			fresh := (odds + coupling[a]*incoming[a]) / (coupling[a]*odds + incoming[a])
			if damping > 0 {
				// Mixing the two as probabilities treats the labels alike.
				kept, taken := damping*(1+fresh), (1-damping)*(1+old)
				fresh = (kept*old + taken*fresh) / (kept + taken)
			}
			b.incoming[arc.reverse], residual = fresh, raise(residual, old, fresh)
		}
	}
	return residual
}

func (b *binaryMessages) finish(gate []float64, marginals *field.Field) (logZ float64) {
	beliefs := pool.Get[float64](2 * len(gate))
	factors := newLogProduct()
	for i, label := range b.center {
		odds := b.odds(i, gate[i])
		beliefs[2*i] = 1 / (1 + odds)
		beliefs[2*i+1] = odds * beliefs[2*i]
		marginals.Data[i], marginals.Data[len(gate)+i] = float32(beliefs[2*i]), float32(beliefs[2*i+1])
		logZ -= b.beta * float64(b.g.Unary[2*i+int(label)])
		if label == 1 {
			factors.multiply(b.product(i))
		}
	}
	for e, ends := range b.g.Edges {
		out := b.forward[e]
		u0, u1 := beliefs[2*int(ends[0])], beliefs[2*int(ends[0])+1]/b.incoming[out]
		v0, v1 := beliefs[2*int(ends[1])], beliefs[2*int(ends[1])+1]/b.incoming[b.arcs[out].reverse]
		factors.multiply(u0*v0 + u1*v1 + b.coupling[out]*(u0*v1+u1*v0))
	}
	pool.Put(beliefs)
	pool.Put(b.incoming)
	return logZ + factors.value()
}
