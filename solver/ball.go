package solver

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/fault"
)

const (
	// leastStay is the least probability that a pixel keeps for the centre's
	// label, so that some finite penalty brings it back.
	leastStay = 1e-30
	// settledMotion is the mean squared change in a pixel's marginals, over one
	// iteration, below which mean field counts as converged.
	settledMotion = 1e-4
	// stillMotion is so little that the remaining iterations are skipped.
	stillMotion = 1e-8
)

// SolveBall finds the marginals of the labellings that differ from center at no more than
// radius pixels, each with the mass exp(−energy/temperature). A nil center admits them all.
//
// It runs mean field from the centre, with a penalty τ ≥ 0 on leaving it.
// In each iteration τ is the least for which the expected distance is at most the
// radius. It also returns the log of the ball's mass, which is about
// entropy(x) − E(x)/T. Of the options it reads Iterations and Threads.
func SolveBall(ctx context.Context, model Model, unary field.Source, center []field.Label, radius int, temperature float64, o Options) (_ *Result, logMass float64, err error) {
	defer fault.Recover(&err)
	if err := checkBall(model, unary, center, temperature); err != nil {
		return nil, 0, err
	}
	o = Options{Iterations: max(o.Iterations, 1), Threads: o.Threads, Probs: fieldLike(unary)}
	result, err := newResult(unary, o)
	if err != nil {
		return nil, 0, err
	}
	r, err := newRun(ctx, model, unary, o, nil)
	if err != nil {
		return nil, 0, err
	}
	defer r.close()
	f := &ballField{run: r, center: center, radius: radius, coldness: float32(1 / temperature), free: r.newBlocks(), odds: make([]float32, len(center)), tilt: 1, sums: r.newTotal()}
	if err := r.begin(f); err != nil {
		return nil, 0, err
	}
	if result.Reason, err = r.iterate(f); err != nil {
		return nil, 0, err
	}
	if result.Iterations = r.iteration; f.motion() <= settledMotion {
		result.Reason = Converged
	}
	err = r.sweep(func(w *worker, product []float32) []float32 {
		x := f.penalized(w)
		result.write(w.block, x, nil)
		vec.Axpby(product, 1, r.unaryOf(w), 0.5, product)
		f.sums[w.block] = float64(f.coldness)*float64(vec.Dot(x, product)) + float64(vec.XLogX(x))
		return nil
	})
	return result, -f.sums.sum(), err
}

func checkBall(model Model, unary field.Source, center []field.Label, temperature float64) error {
	if err := checkProblem(model, unary); err != nil {
		return err
	}
	if !(temperature > 0 && temperature <= math.MaxFloat32) {
		return fmt.Errorf("the temperature is %v; expected a finite number above 0", temperature)
	}
	if center == nil {
		return nil
	}
	return check.Labelling(center, model, "pixel")
}

// ballField is the algorithm of mean field inside a ball.
type ballField struct {
	*run
	center   []field.Label
	radius   int
	coldness float32
	// free is the latest update without the penalty, and odds each pixel's odds in
	// it of leaving the centre.
	free *blocks
	odds []float32
	// tilt is exp(−τ).
	tilt float64
	sums total
}

// motion returns the mean squared change that the last update made.
func (f *ballField) motion() float64 { return f.sums.sum() / float64(f.pixels) }

func (f *ballField) start(w *worker, x []float32) {
	if f.center != nil {
		oneHot(w, x, f.center)
	} else {
		f.soften(w, x, f.unaryOf(w))
	}
	copy(f.free.at(w.block), x)
}

func (f *ballField) soften(w *worker, x, costs []float32) {
	vec.Softmax(x, costs, -f.coldness)
	vec.ClearPadding(x, w.pixels)
}

func (f *ballField) update(w *worker, product []float32) []float32 {
	x, free := w.a, f.free.at(w.block)
	f.soften(w, x, f.gradient(w, product))
	vec.Sub(free, free, x)
	f.sums[w.block] = float64(vec.Dot(free, free))
	copy(free, x)
	if f.center != nil {
		start := w.block * field.BlockSize
		odds, leave := f.odds[start:][:w.pixels], w.b[:field.BlockSize]
		for j, k := range f.center[start:][:w.pixels] {
			odds[j], x[int(k)*field.BlockSize+j] = max(x[int(k)*field.BlockSize+j], leastStay), 0
		}
		vec.SumRows(leave, x)
		vec.Div(odds, leave[:w.pixels], odds)
	}
	return nil
}

func (f *ballField) complete() (float64, error) {
	if f.center != nil {
		f.tilt = tiltFor(f.odds, float64(f.radius))
	}
	f.still = f.motion() < stillMotion
	return 1, f.sweep(func(w *worker, _ []float32) []float32 { return f.penalized(w) })
}

// penalized returns a block of the iterate: free, with the penalty.
func (f *ballField) penalized(w *worker) []float32 {
	x, start := w.a, w.block*field.BlockSize
	if copy(x, f.free.at(w.block)); f.tilt == 1 {
		return x
	}
	var stay, scale [field.BlockSize]float32
	for j, odds := range f.odds[start:][:w.pixels] {
		share := 1 / (1 + f.tilt*float64(odds))
		stay[j], scale[j] = float32(share), float32(f.tilt*(1+float64(odds))*share)
	}
	for row := range slices.Chunk(x, field.BlockSize) {
		vec.Mul(row, row, scale[:])
	}
	for j, k := range f.center[start:][:w.pixels] {
		x[int(k)*field.BlockSize+j] = stay[j]
	}
	return x
}

// tiltFor returns the greatest t ≤ 1 for which Σ t·odds/(1 + t·odds), the
// expected number of pixels that leave, is at most radius, to within 0.1%.
func tiltFor(odds []float32, radius float64) float64 {
	leaving := func(t float64) (sum, slope float64) {
		var tilted, share [field.BlockSize]float32
		for part := range slices.Chunk(odds, field.BlockSize) {
			t1, p := tilted[:len(part)], share[:len(part)]
			vec.Scale(t1, float32(t), part)
			vec.Affine(p, 1, t1, 1)
			vec.Div(p, t1, p)
			total := float64(vec.Sum(p))
			sum, slope = sum+total, slope+total-float64(vec.Dot(p, p))
		}
		return sum, slope
	}
	// Newton's method on τ = −log t, kept inside a bracket.
	target := radius * (1 - 5e-4)
	low, high, tau := 0.0, -math.Log(leastStay)+math.Log(float64(len(odds))), 0.0
	for range 60 {
		sum, slope := leaving(math.Exp(-tau))
		switch {
		case sum > radius:
			low = tau
		case tau == 0 || sum >= radius*(1-1e-3):
			return math.Exp(-tau)
		default:
			high = tau
		}
		if tau += math.Log(sum/target) * sum / slope; !(tau > low && tau < high) {
			tau = (low + high) / 2
		}
	}
	return math.Exp(-high)
}
