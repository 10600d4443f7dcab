package graph

import (
	"math"
	"sync"
)

// ballFactor is the factor that lets at most radius nodes leave the center.
//
// Far in the tail of the count its sums would underflow. So it lowers all log
// odds by a tilt, until radius nodes are expected to leave, and puts the tilt
// back in its answers.
type ballFactor struct {
	radius int
	// leave is the factor's input: each node's log odds of leaving.
	leave []float64
	// gate is its answer: log P(at most radius−1 others leave) − log P(at most radius do).
	gate []float64
	// logSum is the log of the sum, over the sets of at most radius nodes, of
	// the product of their odds.
	logSum float64

	tilt float64
	odds []float64 // of leaving, tilted
	tree countTree
}

var ballFactors = sync.Pool{New: func() any { return new(ballFactor) }}

func newBallFactor(nodes, radius int) *ballFactor {
	b := ballFactors.Get().(*ballFactor)
	b.radius, b.tilt = radius, 0
	b.leave, b.gate, b.odds = zeros(b.leave, nodes), zeros(b.gate, nodes), zeros(b.odds, nodes)
	return b
}

func (b *ballFactor) release() { ballFactors.Put(b) }

// zeros returns n zeros, in the memory of buffer if they fit.
func zeros[T any](buffer []T, n int) []T { return append(buffer[:0], make([]T, n)...) }

// track moves all gates with the tilt. That is nearly all of their change from
// one sweep to the next, at a fraction of the cost of count.
func (b *ballFactor) track() {
	before := b.tilt
	b.retilt()
	for i := range b.gate {
		b.gate[i] += before - b.tilt
	}
}

// count sets the gates and logSum exactly, and returns the largest change in a gate.
func (b *ballFactor) count() (change float64) {
	mean, variance := b.retilt()
	b.logSum = b.tilt * float64(b.radius)
	factors := newLogProduct()
	for i, odds := range b.odds {
		if odds > 1e100 {
			b.logSum += b.leave[i] - b.tilt // the odds may have been clamped
		} else {
			factors.multiply(1 + odds)
		}
	}
	b.logSum += factors.value()

	// Bernstein's inequality often shows that the ball is too wide to matter.
	slack := float64(b.radius-1) - mean
	binds := b.radius < len(b.odds) && (slack <= 0 || slack*slack < 2*(variance+slack/3)*negligibleLog)
	if binds {
		b.logSum += math.Log(b.tree.solve(b.odds, b.radius, b.tilt))
	}
	for i, old := range b.gate {
		b.gate[i] = 0
		if binds {
			b.gate[i] = math.Log(b.tree.ratio(i)) - b.tilt
		}
		if step := math.Abs(b.gate[i] - old); step > change {
			change = step
		}
	}
	return change
}

// retilt finds the least tilt, 0 or more, at which no more than radius nodes
// are expected to leave. It sets the odds, and returns the count's moments.
func (b *ballFactor) retilt() (mean, variance float64) {
	// The tilt is above low and below high. The odds were last exponentiated at anchor.
	low, high, anchor := math.Inf(-1), math.Inf(1), math.NaN()
	for step, stride := 0, 4.0; ; step++ {
		if !(math.Abs(b.tilt-anchor) < 30) {
			anchor = b.tilt
			for i, leave := range b.leave {
				b.odds[i] = boundedExp(leave - anchor)
			}
		}
		scale := math.Exp(anchor - b.tilt)
		mean, variance = moments(b.odds, scale)
		surplus := mean - float64(b.radius)
		if math.Abs(surplus) <= 1e-9+1e-6*variance || surplus < 0 && b.tilt == 0 || step == maxTiltSteps {
			for i := range b.odds {
				b.odds[i] *= scale
			}
			return mean, variance
		}
		if surplus > 0 {
			low = b.tilt
		} else {
			high = b.tilt
		}
		// Newton's step on the log of the mean, which is nearly linear in the tail.
		newton := math.Log(mean/float64(b.radius)) * mean / variance
		if !(math.Abs(newton) < stride) {
			newton, stride = math.Copysign(stride, surplus), stride*4
		}
		if b.tilt = max(0, b.tilt+newton); !(b.tilt > low && b.tilt < high) {
			b.tilt = (max(low, 0) + min(high, max(low, 0)+stride)) / 2
		}
	}
}

// maxTiltSteps is enough to bracket and bisect a tilt of any size.
const maxTiltSteps = 400

// moments returns the mean and variance of the number of events, from their odds times scale.
func moments(odds []float64, scale float64) (mean, variance float64) {
	for _, each := range odds {
		stay := 1 / (1 + each*scale)
		leave := each * scale * stay
		mean, variance = mean+leave, variance+leave*stay
	}
	return mean, variance
}
