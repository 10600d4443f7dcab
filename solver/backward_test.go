package solver_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
)

// trainable is a layer with one term of each form, and a loss that is linear in its output.
type trainable struct {
	tb       testing.TB
	method   solver.Method
	threads  int
	kernel   *dense.Kernel
	upstream *field.Field
	numbers  map[string][]float64
}

func newTrainable(tb testing.TB, method solver.Method, shape field.Shape, steps []float64) *trainable {
	const labels = 5
	random := rand.New(rand.NewPCG(1, 2))
	uniform := func(n int, low, high float64) (values []float64) {
		for range n {
			values = append(values, low+(high-low)*random.Float64())
		}
		return values
	}
	n := shape.Pixels()
	image := fieldOf(shape, uniform(n, 0, 60), 1)
	kernel, err := dense.NewKernel(context.Background(), dense.Bilateral(image, 3, 20), dense.KernelOptions{})
	if err != nil {
		tb.Fatal(err)
	}
	return &trainable{tb: tb, method: method, kernel: kernel, upstream: fieldOf(shape, uniform(n*labels, 0, 1), 1), numbers: map[string][]float64{
		"logits": uniform(n*labels, -0.5, 0.5), "lambda": {0.9}, "steps": steps, "mix": {0.4},
		"potts": {0.3}, "diagonal": uniform(labels, -0.3, 0), "matrix": uniform(labels*labels, -0.3, 0.3),
	}}
}

func fieldOf(shape field.Shape, values []float64, scale float64) *field.Field {
	f := field.New(shape, len(values)/shape.Pixels())
	for i, value := range values {
		f.Data[i] = float32(scale * value)
	}
	return f
}

func (p *trainable) build() (solver.Layer, *dense.Model, *field.Field) {
	v := p.numbers
	unary := fieldOf(p.upstream.Shape, v["logits"], -1)
	model, err := dense.NewModel(unary.Shape.Pixels(), unary.Channels,
		dense.Term{Kernel: p.kernel, Compatibility: dense.Potts(v["potts"][0])},
		dense.Term{Kernel: p.kernel, Compatibility: dense.Diagonal(v["diagonal"])},
		dense.Term{Kernel: p.kernel, Compatibility: dense.Matrix(v["matrix"])})
	if err != nil {
		p.tb.Fatal(err)
	}
	options := solver.Options{Method: p.method, Iterations: len(v["steps"]), Lambda: v["lambda"][0], Steps: v["steps"], Threads: p.threads}
	return solver.Layer{Options: options, Mix: v["mix"][0]}, model, unary
}

func (p *trainable) loss() (sum float64) {
	layer, model, values := p.build()
	out := field.New(values.Shape, values.Channels)
	if err := layer.Forward(context.Background(), model, values, out); err != nil {
		p.tb.Fatal(err)
	}
	for i, value := range out.Data {
		sum += float64(value) * float64(p.upstream.Data[i])
	}
	return sum
}

func (p *trainable) gradient() map[string][]float64 {
	layer, model, values := p.build()
	out, pairwise := field.New(values.Shape, values.Channels), model.NewGradient()
	tape, err := layer.Record(context.Background(), model, values, out)
	if err != nil {
		p.tb.Fatal(err)
	}
	defer tape.Release()
	g, err := tape.Backward(context.Background(), p.upstream, solver.Targets{Logits: out, Pairwise: pairwise})
	if err != nil {
		p.tb.Fatal(err)
	}
	all := map[string][]float64{
		"lambda": {g.Lambda}, "steps": g.Steps, "mix": {g.Mix},
		"potts": pairwise.Of(0), "diagonal": pairwise.Of(1), "matrix": pairwise.Of(2),
	}
	for _, value := range out.Data {
		all["logits"] = append(all["logits"], float64(value))
	}
	return all
}

// slope is the central difference along a direction.
func (p *trainable) slope(name string, direction []float64, h float64) float64 {
	at := p.numbers[name]
	defer func() { p.numbers[name] = at }()
	moved := func(by float64) float64 {
		p.numbers[name] = floats.AddScaledTo(make([]float64, len(at)), at, by, direction)
		return p.loss()
	}
	return (moved(h) - moved(-h)) / (2 * h)
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for _, method := range solver.Differentiable() {
		for _, steps := range [][]float64{{1, 1, 1}, {0.9, 0.5, 0.7, 0.8}, {0.6}} {
			t.Run(fmt.Sprint(method, steps), func(t *testing.T) {
				p := newTrainable(t, method, field.Shape{17, 23}, steps)
				random := rand.New(rand.NewPCG(3, 4))
				for _, name := range slices.Sorted(maps.Keys(p.numbers)) {
					gradient := p.gradient()[name]
					// A random direction would have a slope near 0, so it leans along the gradient.
					direction := make([]float64, len(gradient))
					for i, g := range gradient {
						direction[i] = math.Copysign(random.Float64(), g)
					}
					// Long differences cross the projections' kinks, and short ones drown in rounding.
					got, want := floats.Dot(gradient, direction), []float64{}
					for _, h := range []float64{1e-3, 2e-4, 4e-5} {
						want = append(want, p.slope(name, direction, h))
					}
					if !slices.ContainsFunc(want, func(w float64) bool { return math.Abs(got-w) <= 0.01*math.Abs(w)+0.005 }) {
						t.Errorf("%s: the gradient gives a slope of %g, and finite differences %g", name, got, want)
					}
				}
			})
		}
	}
}

func TestGradientsDoNotDependOnThreadsOrScale(t *testing.T) {
	for _, method := range solver.Differentiable() {
		p := newTrainable(t, method, field.Shape{130, 150}, []float64{0.8, 1})
		p.threads = 1
		want := p.gradient()
		p.threads = 5
		for i := range p.upstream.Data {
			p.upstream.Data[i] *= 0x1p-60
		}
		got := p.gradient()
		for _, values := range got {
			floats.Scale(0x1p60, values)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the gradients differ", method)
		}
	}
}

func TestLayersWithoutAGradientAreRefused(t *testing.T) {
	for want, options := range map[string]solver.Options{
		"0 almost everywhere": {Method: solver.FrankWolfe, Iterations: 1},
		"no backward pass":    {Method: solver.EMD, Iterations: 1},
		"depend on the input": {StepRule: solver.LineSearch, Iterations: 1},
		"no tolerance":        {Tolerance: 0.1, Iterations: 1},
	} {
		if err := (solver.Layer{Options: options}).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func ExampleLayer() {
	ctx := context.Background()
	// Two joined pixels: the first is sure of label 0, the second leans to label 1.
	shape := field.Shape{1, 2}
	unary := &field.Field{Shape: shape, Channels: 2, Data: []float32{0, 0.5, 4, 0}}
	kernel, _ := dense.NewKernel(ctx, dense.Spatial(shape, 5), dense.KernelOptions{})
	model, _ := dense.NewModel(2, 2, dense.Term{Kernel: kernel, Compatibility: dense.Potts(1)})

	layer := solver.Layer{Options: solver.Options{Method: solver.MeanField, Iterations: 5}}
	tape, _ := layer.Record(ctx, model, unary, field.New(shape, 2))
	defer tape.Release()

	// The loss is −log p of label 0 at the second pixel.
	upstream := &field.Field{Shape: shape, Channels: 2, Data: []float32{0, -1, 0, 0}}
	pairwise := model.NewGradient()
	_, err := tape.Backward(ctx, upstream, solver.Targets{Pairwise: pairwise})
	fmt.Println("a greater weight lowers the loss:", pairwise.Of(0)[0] < 0, err)
	// Output: a greater weight lowers the loss: true <nil>
}
