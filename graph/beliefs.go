package graph

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
)

// Propagation holds the settings of loopy sum-product belief propagation.
// A field left at 0 takes its default.
type Propagation struct {
	// Temperature divides the energy. The default is 1.
	Temperature float64
	// Damping is the share of the old message that each update keeps, below 1.
	// By default it is 0 at first, and ½ if 25 sweeps have not converged.
	Damping float64
	// Tolerance is the relative change in every message below which the
	// messages have converged. The default is 0.001.
	Tolerance float64
	// MaxSweeps limits the updates of each message. The default is 100.
	MaxSweeps int
}

const (
	undampedSweeps = 25
	// countEvery is the most sweeps between two runs of the cardinality tree.
	countEvery = 8
	// linearRange is the most that a node's edges may sway it, in units of the
	// temperature, for products of messages to stay well within a float64.
	linearRange = 200
	// leastTemperature keeps every float32 energy finite when divided by it.
	leastTemperature = 1e-100
)

func (p Propagation) withDefaults() (Propagation, error) {
	p.Temperature, p.Tolerance, p.MaxSweeps = cmp.Or(p.Temperature, 1), cmp.Or(p.Tolerance, 1e-3), cmp.Or(p.MaxSweeps, 100)
	switch {
	case !(p.Temperature >= leastTemperature):
		return p, fmt.Errorf("the temperature is %v; expected %v or more", p.Temperature, leastTemperature)
	case !(p.Damping >= 0 && p.Damping < 1):
		return p, fmt.Errorf("the damping is %v; expected 0 or more, and less than 1", p.Damping)
	case !(p.Tolerance > 0) || p.MaxSweeps < 0:
		return p, fmt.Errorf("the tolerance is %v and the limit on sweeps %d; expected positive numbers", p.Tolerance, p.MaxSweeps)
	}
	return p, nil
}

// Beliefs is what belief propagation says of a set of labellings. It is exact
// for a ball of radius 0, for any ball if there are no edges, and for all
// labellings if the graph is a forest.
type Beliefs struct {
	// Marginals holds the probability of each label at each node, within the set.
	Marginals *field.Field
	// LogZ is the Bethe estimate of the log of Σ exp(−energy/T) over the set.
	LogZ float64
	// Converged reports whether Residual fell below the tolerance.
	Converged bool
	// Residual is the largest relative change of a message in the last of Sweeps sweeps.
	Residual float64
	Sweeps   int
}

// Marginals returns beliefs about all labellings.
func (m *Model) Marginals(ctx context.Context, p Propagation) (*Beliefs, error) {
	nodes, k := m.Size()
	cheapest := make([]field.Label, nodes)
	for i := range cheapest {
		unary := m.g.Unary[i*k:][:k]
		cheapest[i] = field.Label(slices.Index(unary, slices.Min(unary)))
	}
	return m.infer(ctx, cheapest, nodes, p)
}

// Ball returns beliefs about the labellings that differ from center at no more
// than radius nodes.
func (m *Model) Ball(ctx context.Context, center []field.Label, radius int, p Propagation) (*Beliefs, error) {
	if err := check.Labelling(center, m, "node"); err != nil {
		return nil, err
	}
	if radius < 0 {
		return nil, fmt.Errorf("the radius is %d; expected 0 or more nodes", radius)
	}
	if radius >= len(center) {
		return m.Marginals(ctx, p)
	}
	return m.infer(ctx, center, radius, p)
}

// messages holds the messages of the edges. To it, the ball's factor is a gate
// at each node: the log of a factor on every label but the center's.
type messages interface {
	// gather writes each node's log odds of leaving the center, without its gate.
	gather(leave []float64)
	// sweep lets each node in turn send along its edges, and returns the largest
	// relative change.
	sweep(gate []float64, damping float64) float64
	// finish writes the marginals and frees the messages. It returns Bethe's
	// log Z less the log of Σ over the ball of the product of the odds of leaving.
	finish(gate []float64, marginals *field.Field) float64
}

// setting is what every kind of messages works from.
type setting struct {
	*Model
	center []field.Label
	// beta is 1 over the temperature.
	beta float64
	// centered starts the messages as if every node had the center's label, so
	// that a cold model settles on the mode inside the ball.
	centered bool
}

func newMessages(s setting) messages {
	switch {
	case !s.attractive || slices.Max(s.sway)*s.beta > linearRange:
		return newLogMessages(s)
	case s.g.Labels == 2:
		return newBinaryMessages(s)
	}
	return newPottsMessages(s)
}

func (m *Model) infer(ctx context.Context, center []field.Label, radius int, p Propagation) (*Beliefs, error) {
	p, err := p.withDefaults()
	if err != nil {
		return nil, err
	}
	if radius == 0 || m.g.Labels == 1 {
		energy, err := m.Energy(center)
		return &Beliefs{Marginals: field.OneHot(center, m.g.Labels), LogZ: -energy / p.Temperature, Converged: true}, err
	}
	s := setting{Model: m, center: center, beta: 1 / p.Temperature, centered: radius < len(center)}
	return s.propagate(ctx, newMessages(s), radius, p)
}

func (s setting) propagate(ctx context.Context, edges messages, radius int, p Propagation) (*Beliefs, error) {
	nodes, labels := s.Size()
	ball := newBallFactor(nodes, radius)
	defer ball.release()
	b := &Beliefs{Marginals: field.New(field.Shape{nodes}, labels), Residual: math.Inf(1)}
	for ; ; b.Sweeps++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		damping := p.Damping
		if damping == 0 && b.Sweeps >= undampedSweeps {
			damping = 0.5
		}
		settled, last := b.Residual < p.Tolerance, b.Sweeps == p.MaxSweeps
		if s.centered {
			edges.gather(ball.leave)
			if settled || last || b.Sweeps%countEvery == 0 {
				b.Residual = max(b.Residual, ball.count())
			} else {
				ball.track()
			}
		}
		if b.Converged = b.Residual < p.Tolerance; b.Converged || last {
			break
		}
		b.Residual = edges.sweep(ball.gate, damping) / (1 - damping)
	}
	if !s.centered {
		edges.gather(ball.leave)
		ball.count()
	}
	b.LogZ = ball.logSum + edges.finish(ball.gate, b.Marginals)
	return b, nil
}

// logProduct sums the logs of factors between 1e-200 and 1e200 with few calls of Log.
type logProduct struct{ log, pending float64 }

func newLogProduct() logProduct { return logProduct{pending: 1} }

func (p *logProduct) multiply(factor float64) {
	if p.pending *= factor; p.pending < 1e-100 || p.pending > 1e100 {
		p.log, p.pending = p.value(), 1
	}
}

func (p *logProduct) value() float64 { return p.log + math.Log(p.pending) }

// boundedExp is Exp of x clamped to ±300, past which odds are certainties.
func boundedExp(x float64) float64 {
	const bound = 300
	switch {
	case x > bound:
		x = bound
	case x < -bound:
		x = -bound
	}
	return math.Exp(x)
}

// raise returns the larger of a residual and the relative change from old to fresh.
func raise(residual, old, fresh float64) float64 {
	if change := math.Abs(fresh - old); change > residual*old {
		return change / old
	}
	return residual
}

// couplings returns, for each arc of a Potts model, the factor on unequal labels.
func (s setting) couplings() []float64 {
	if cached := s.coupled.Load(); cached != nil && cached.beta == s.beta {
		return cached.factors
	}
	factors := make([]float64, len(s.arcs))
	for e, out := range s.forward {
		factors[out] = math.Exp(-s.beta * float64(s.g.Weights[e]))
		factors[s.arcs[out].reverse] = factors[out]
	}
	s.coupled.Store(&couplings{s.beta, factors})
	return factors
}

// couplings are kept for the latest temperature, which many balls share.
type couplings struct {
	beta    float64
	factors []float64
}
