package decide

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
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

// Ball runs mean field from the centre, with a penalty τ ≥ 0 on leaving it. In
// each iteration τ is the least for which the expected distance is at most the
// radius. The log of the mass is then about entropy(x) − E(x)/T.
func (m *denseModel) Ball(ctx context.Context, center []field.Label, radius int, temperature float64) (Ball, error) {
	if center != nil {
		if err := check.Labelling(center, m, "pixel"); err != nil {
			return Ball{}, err
		}
	}
	if !(temperature > 0 && temperature <= math.MaxFloat32) {
		return Ball{}, fmt.Errorf("the temperature is %v; expected a finite number above 0", temperature)
	}
	pixels, labels := m.Size()
	op := m.pairwise.Operator(field.OperatorOptions{Threads: m.Solver.Threads, SumsToOne: true})
	defer op.Close()
	b := &ballField{
		denseModel: m, op: op, center: center, coldness: float32(1 / temperature), tilt: 1,
		x: field.New(m.unary.Shape, labels), scratch: make([]float32, op.Workers()*2*labels*field.BlockSize),
		sums: make([]float64, field.Blocks(pixels)),
		free: &field.Field{Shape: m.unary.Shape, Channels: labels, Data: pool.Zeros[float32](labels * pixels)},
	}
	defer pool.Put(b.free.Data)
	if center != nil {
		b.odds = make([]float32, pixels)
		for i, k := range center {
			b.free.Data[int(k)*pixels+i] = 1
		}
	} else if err := op.Sweep(ctx, b.update); err != nil {
		return Ball{}, err
	}
	motion := 0.0
	for range max(m.Solver.Iterations, 1) {
		if err := b.multiply(ctx, b.update); err != nil {
			return Ball{}, err
		}
		motion = b.total() / float64(pixels)
		if center != nil {
			b.tilt = tiltFor(b.odds, float64(radius))
		}
		if motion < stillMotion {
			break
		}
	}
	if err := b.multiply(ctx, b.freeEnergy); err != nil {
		return Ball{}, err
	}
	return Ball{LogMass: -b.total(), Marginals: b.x, Unconverged: motion > settledMotion}, nil
}

// ballField is the state of mean field inside a ball.
type ballField struct {
	*denseModel
	op       field.Operator
	center   []field.Label
	coldness float32
	// free is the latest update without the penalty, and x the same with it.
	free, x *field.Field
	// odds holds each pixel's odds of leaving the centre, before the penalty.
	odds []float32
	// tilt is exp(−τ).
	tilt    float64
	scratch []float32
	sums    []float64 // of each block
}

func (b *ballField) buffers(worker int) (x, u []float32) {
	size := b.x.Channels * field.BlockSize
	return b.scratch[2*worker*size:][:size], b.scratch[(2*worker+1)*size:][:size]
}

func (b *ballField) total() (sum float64) {
	for _, term := range b.sums {
		sum += term
	}
	return sum
}

// multiply sets x from free and the penalty, and shows each block of Px to use.
func (b *ballField) multiply(ctx context.Context, use field.Visit) error {
	err := b.op.Sweep(ctx, func(worker, block int, _ []float32) []float32 {
		x, _ := b.buffers(worker)
		b.free.ReadBlock(x, block)
		if b.tilt < 1 {
			b.penalize(x, block)
		}
		b.x.WriteBlock(x, block)
		return x
	})
	if err != nil {
		return err
	}
	return b.op.Sweep(ctx, use)
}

func (b *ballField) penalize(x []float32, block int) {
	start, end := field.BlockRange(block, len(b.center))
	var stay, scale [field.BlockSize]float32
	for j, odds := range b.odds[start:end] {
		share := 1 / (1 + b.tilt*float64(odds))
		stay[j], scale[j] = float32(share), float32(b.tilt*(1+float64(odds))*share)
	}
	for row := range slices.Chunk(x, field.BlockSize) {
		vec.Mul(row, row, scale[:])
	}
	for j, k := range b.center[start:end] {
		x[int(k)*field.BlockSize+j] = stay[j]
	}
}

// update sets a block of free to its mean-field value, and
// notes how far that moved it.
func (b *ballField) update(worker, block int, product []float32) []float32 {
	old, x := b.buffers(worker)
	b.unary.ReadBlock(x, block)
	if product != nil {
		vec.Add(x, x, product)
	}
	vec.Softmax(x, x, -b.coldness)
	start, end := field.BlockRange(block, b.x.Shape.Pixels())
	b.free.ReadBlock(old, block)
	b.free.WriteBlock(x, block)
	b.sums[block] = 0
	for k := range b.x.Channels {
		change := vec.Row(old, k)[:end-start]
		vec.Sub(change, change, vec.Row(x, k)[:end-start])
		b.sums[block] += float64(vec.Dot(change, change))
	}
	if b.center != nil {
		for j, k := range b.center[start:end] {
			b.odds[start+j], x[int(k)*field.BlockSize+j] = max(x[int(k)*field.BlockSize+j], leastStay), 0
		}
		leave := vec.Row(old, 0)
		vec.SumRows(leave, x)
		vec.Div(b.odds[start:end], leave[:end-start], b.odds[start:end])
	}
	return nil
}

// freeEnergy notes a block's share of E(x)/T − entropy(x).
func (b *ballField) freeEnergy(worker, block int, product []float32) []float32 {
	x, u := b.buffers(worker)
	b.x.ReadBlock(x, block)
	b.unary.ReadBlock(u, block)
	vec.Axpy(u, 0.5, product)
	b.sums[block] = float64(b.coldness)*float64(vec.Dot(x, u)) + float64(vec.XLogX(x))
	return nil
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
