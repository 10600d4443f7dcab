package solver

import (
	"math"

	"github.com/crfine/crfine/internal/engine/vec"
)

func init() {
	methods[proximalGradient] = definition{algorithm: func(r *run) algorithm {
		m := &pgm{run: r, x: r.newBlocks(), y: r.newBlocks(), momentum: newMomentum()}
		if r.monitor != nil {
			m.gradientAtX = r.newBlocks()
		}
		return m
	}}
}

// pgm is FISTA: x⁺ = Π(y − α∇E(y)), then y = x⁺ + β(x⁺ − x).
type pgm struct {
	*run
	x, y *blocks
	// gradientAtX is kept only for the monitor.
	gradientAtX *blocks
	momentum    momentum
	// before is the β that made y.
	before float32
}

// momentum is FISTA's series t⁺ = (1 + √(1+4t²))/2, with β = (t − 1)/t⁺.
type momentum struct{ t float64 }

func newMomentum() momentum { return momentum{1} }

func (m momentum) next() momentum { return momentum{(1 + math.Sqrt(1+4*m.t*m.t)) / 2} }

func (m momentum) beta() float32 { return float32((m.t - 1) / m.next().t) }

func (m *pgm) start(w *worker, x []float32) {
	copy(m.x.at(w.block), x)
	copy(m.y.at(w.block), x)
	if m.gradientAtX != nil {
		clear(m.gradientAtX.at(w.block))
	}
}

func (m *pgm) update(w *worker, product []float32) []float32 {
	x, y := m.x.at(w.block), m.y.at(w.block)
	c := m.gradient(w, product)
	if m.monitor != nil {
		// ∇E is affine, so undoing the extrapolation saves a product with x.
		atX := m.gradientAtX.at(w.block)
		vec.Axpby(atX, 1/(1+m.before), c, m.before/(1+m.before), atX)
		m.monitor.observeUnregularized(w, x, atX)
	}
	vec.Axpby(c, float32(m.stepAt(m.iteration)), c, -1, y)
	next := m.minimizeWith(euclidean{1}, w, m.iteration, c)
	if m.deliver(w, next) == nil {
		return nil
	}
	beta := m.momentum.beta()
	vec.Axpby(y, 1+beta, next, -beta, x)
	copy(x, next)
	return y
}

func (m *pgm) complete() (float64, error) {
	m.before, m.momentum = m.momentum.beta(), m.momentum.next()
	return m.stepAt(m.iteration), nil
}
