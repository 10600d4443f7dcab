package learn

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/metric"
)

// The values of [TuneOptions.Fit].
const (
	fitNothing       = "none"
	fitClassWeights  = "weights"
	fitCompatibility = "compatibility"
)

const (
	batchSize = 4
	// The fit makes two passes over the images, or more if they are few.
	epochs, leastSteps = 2, 40
	// learningRate is about the most that a step moves a number, against the
	// Potts model's 1. It falls linearly to 0.
	learningRate = 0.03
	// shrinkage pulls the numbers back towards their start, so that rare classes
	// are not fitted to the few images that show them.
	shrinkage = 0.5
)

// fitter learns compatibilities on one set of images, by Adam. Gonum's gradient
// methods would need a pass over all images for every point of a line search.
type fitter struct {
	*bench
	images []int
	labels int
	fit    string
	loss   string
	// proceed is called before each step, and is false once time is up.
	proceed func() bool
}

func (f *fitter) plannedSteps() int { return max(leastSteps, epochs*len(f.images)/batchSize) }

func (f *fitter) run(ctx context.Context, p crfine.Params) (crfine.Params, error) {
	layer, err := LayerOf(p)
	if err != nil {
		return p, err
	}
	p.Mix = &layer.Mix
	labels := f.labels
	optimisers := map[string]*adam{}
	for _, k := range p.Kernels() {
		values := spelledOut(*k.Compatibility, labels, f.fit == fitCompatibility)
		*k.Compatibility = slices.Collect(slices.Chunk(values, labels)) // rows of values, which the optimiser changes
		optimisers[k.Name+"_compatibility"] = newAdam(values, labels)
	}
	steps, size := f.plannedSteps(), min(batchSize, len(f.images))
	for step := 0; step < steps && f.proceed(); step++ {
		batch := make([]int, size)
		for i := range batch {
			batch[i] = f.images[(step*size+i)%len(f.images)]
		}
		gradient, err := f.gradient(ctx, p, batch)
		if err != nil {
			return p, err
		}
		for name, optimiser := range optimisers {
			optimiser.step(gradient[name], learningRate*(1-float64(step)/float64(steps)))
		}
	}
	for _, optimiser := range optimisers {
		for i, value := range optimiser.values {
			optimiser.values[i] = math.Round(1000*value) / 1000 // keeps the file readable
		}
	}
	return p, nil
}

// spelledOut returns a copy of a compatibility's numbers: its diagonal, or if
// it has or needs more, all of them.
func spelledOut(c crfine.Compatibility, labels int, whole bool) []float64 {
	values := slices.Concat(c...)
	if c == nil {
		values = slices.Repeat([]float64{-1}, labels)
	}
	if !whole || len(values) > labels {
		return values
	}
	matrix := make([]float64, labels*labels)
	for k, value := range values {
		matrix[k*labels+k] = value
	}
	return matrix
}

// gradient sums the gradients of the loss on some images, in their order.
func (f *fitter) gradient(ctx context.Context, p crfine.Params, batch []int) (Gradient, error) {
	shares := make([]Gradient, len(batch))
	err := f.each(ctx, p, batch, tapeBytes(p, 1, f.labels), func(ctx context.Context, slot int, e Example, p crfine.Params) error {
		e.Input.Held = tapeBytes(p, len(e.Truth), f.labels)
		problem, err := crfine.NewProblem(ctx, e.Input, p)
		if err != nil {
			return err
		}
		defer problem.Close()
		pixels, labels := problem.Model.Size()
		values := &field.Field{Shape: problem.Scores.Shape, Channels: labels, Data: pool.Get[float32](pixels * labels)}
		defer pool.Put(values.Data)
		pass, err := Forward(ctx, problem, values)
		if err != nil {
			return err
		}
		defer pass.Release()
		pass.FixedSteps = true
		differentiate(f.loss, values, channelsOf(e.Truth, problem.Scores.Meaning))
		shares[slot], err = pass.Backward(ctx, values, nil, true)
		return err
	})
	sum := Gradient{}
	for _, share := range shares {
		sum.Add(share)
	}
	return sum, err
}

// adam is Kingma and Ba's method with one second moment for all numbers. Those
// that few pixels bear on thus move little, where one moment each would move
// them as far as the rest.
type adam struct {
	values, start, momentum []float64
	meanSquare              float64
	steps, labels           float64
}

func newAdam(values []float64, labels int) *adam {
	return &adam{labels: float64(labels), values: values, start: slices.Clone(values), momentum: make([]float64, len(values))}
}

func (a *adam) step(gradient []float64, rate float64) {
	const firstDecay, secondDecay = 0.9, 0.99
	a.steps++
	// Taken per label, so that a matrix's diagonal learns as fast as a vector would.
	a.meanSquare += (1 - secondDecay) * (floats.Dot(gradient, gradient)/a.labels - a.meanSquare)
	size := math.Sqrt(a.meanSquare/(1-math.Pow(secondDecay, a.steps)))*(1-math.Pow(firstDecay, a.steps)) + 1e-12
	for i, g := range gradient {
		a.momentum[i] += (1 - firstDecay) * (g - a.momentum[i])
		a.values[i] -= rate * (a.momentum[i]/size + shrinkage*(a.values[i]-a.start[i]))
	}
}

// channelsOf returns the channel of each true label, which differs from it if the channels have ids.
func channelsOf(truth []field.Label, m field.Meaning) []field.Label {
	if m.IDs == nil {
		return truth
	}
	channels := make([]field.Label, len(truth))
	for i, id := range truth {
		k, known := m.Number(id)
		if channels[i] = field.Label(k); !known {
			channels[i] = metric.Void
		}
	}
	return channels
}
