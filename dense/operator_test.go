package dense_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/solver"
)

// sweepAll sends the vectors through one operator, and returns their products.
// After a nil vector, the operator starts afresh.
func sweepAll(t testing.TB, model *dense.Model, options field.OperatorOptions, vectors []*field.Field) []*field.Field {
	t.Helper()
	operator := model.Operator(options)
	defer operator.Close()
	pixels, labels := model.Size()
	scratch := field.New(field.Shape{labels * field.BlockSize}, operator.Workers())
	products := make([]*field.Field, len(vectors)+1)
	for i, x := range append(slices.Clone(vectors), nil) {
		if i > 0 && vectors[i-1] != nil {
			products[i] = field.New(vectors[i-1].Shape, labels)
		}
		err := operator.Sweep(t.Context(), func(worker, block int, product []float32) []float32 {
			if (product == nil) != (products[i] == nil) {
				t.Errorf("sweep %d was given a product of %d values", i, len(product))
			} else if product != nil {
				products[i].WriteBlock(product, block)
			}
			if x == nil {
				return nil
			}
			next := scratch.Plane(worker)
			x.ReadBlock(next, block)
			start, end := vec.BlockRange(block, pixels)
			for row := range slices.Chunk(next, field.BlockSize) {
				for j := end - start; j < len(row); j++ {
					row[j] = 1e9 // padding may hold anything finite
				}
			}
			return next
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return products[1:]
}

// comingAndGoing returns vectors on the simplices whose labels change from one to
// the next. A label that is absent from a patch has about the given share of it.
func comingAndGoing(shape field.Shape, labels int, absent float32) (vectors []*field.Field) {
	random := seeded(labels)
	for _, count := range []int{3, 3, 1, 1, labels, 2, 2, 0, 6, 1, labels, 5} {
		if count == 0 {
			vectors = append(vectors, nil)
			continue
		}
		present, x := random.Perm(labels)[:min(count, labels)], uniform(random, shape, labels, 0, 2*absent)
		for i := range shape.Pixels() {
			// The last label to come is confined to a corner, and so to one stripe.
			x.Plane(present[regionOf(shape, i, max(1, len(present)-1))])[i] += 1
			if i > shape.Pixels()-100 {
				x.Plane(present[len(present)-1])[i] += 0.5 + random.Float32()
			}
			var total float32
			for k := range labels {
				total += x.Plane(k)[i]
			}
			for k := range labels {
				x.Plane(k)[i] /= total
			}
		}
		vectors = append(vectors, x)
	}
	return vectors
}

func TestSumsToOneEqualsPlainProduct(t *testing.T) {
	const near, far = 3, 4
	for _, c := range []struct {
		shape         field.Shape
		labels        int
		absent, limit float32
	}{
		{field.Shape{1, 1}, 3, 0, 1e-4}, {oneStripe, 1, 0, 1e-4}, {oneStripe, 2, 0, 1e-4}, {oneStripe, 5, 0, 1e-4},
		{field.Shape{110, 120}, 10, 0, 1e-4},
		// Faint labels may be passed over, but not so many that their sum matters.
		{oneStripe, 21, 1e-5, 0.01}, {oneStripe, 21, 1e-3, 0.1}, {oneStripe, 21, 5e-3, 0.1},
		{field.Shape{15, 37}, 150, 5e-5, 0.1}, {field.Shape{15, 37}, 150, 5e-3, 0.1},
	} {
		if testing.Short() && c.shape.Pixels()*c.labels > 6000 && c.absent != 1e-3 {
			continue
		}
		image, vectors := photo(seeded(1), c.shape), comingAndGoing(c.shape, c.labels, c.absent)
		graded := func(w float64) dense.Compatibility {
			v := make([]float64, c.labels)
			for k := range v {
				v[k] = -w * float64((k+2)%3) / 2
			}
			return dense.Diagonal(v)
		}
		for name, pair := range map[string][2]dense.Compatibility{
			"Potts":        {dense.Potts(near), dense.Potts(far)},
			"one diagonal": {graded(near), graded(far)},
			"two forms":    {dense.Potts(near), graded(far)},
			"matrix":       {dense.Potts(near), compatibilities(c.labels)["matrix"].Compatibility},
		} {
			model := photoModel(t, image, c.labels, 0, pair[0], pair[1])
			var worst float64
			for i, got := range sweepAll(t, model, field.OperatorOptions{SumsToOne: true}, vectors) {
				if got != nil {
					_, off := distance(got, productOf(t, model, vectors[i], field.OperatorOptions{}))
					worst = max(worst, off)
				}
			}
			what := fmt.Sprintf("%s on %v, %d labels, absent ones at %g", name, c.shape, c.labels, c.absent)
			if !(worst <= float64(c.limit)) {
				t.Errorf("%s is off by %.1e; want %g", what, worst, c.limit)
			}
		}
	}
}

func TestSweepsEqualSeparateProducts(t *testing.T) {
	shape := field.Shape{110, 120}
	model, vectors := photoModel(t, photo(seeded(2), shape), 10, 0, dense.Potts(3), dense.Potts(4)), comingAndGoing(shape, 10, 0)
	vectors[3] = field.New(shape, 10)
	for _, transpose := range []bool{false, true} {
		options := field.OperatorOptions{Transpose: transpose}
		for i, got := range sweepAll(t, model, options, vectors) {
			if got != nil && !slices.Equal(got.Data, productOf(t, model, vectors[i], options).Data) {
				t.Errorf("with transpose %v, product %d depends on the sweeps before it", transpose, i)
			}
		}
	}
}

// everything builds and uses a model in each way, and returns all that came out.
func everything(t *testing.T, shape field.Shape, threads int) (results []float32) {
	const labels = 12
	model := photoModel(t, photo(seeded(3), shape), labels, threads, dense.Potts(3), dense.Potts(4))
	unary, probs := scores(shape, labels, 5, 6, 9), field.New(shape, labels)
	for _, o := range []solver.Options{{Method: solver.MeanField}, {Method: solver.EuclideanFW, KeepLabels: true}} {
		o.Iterations, o.Threads, o.Probs = 4, threads, probs
		must(solver.Solve(t.Context(), model, unary, o))
		results = append(results, probs.Data...)
	}
	energy := must(model.Energy(t.Context(), unary, probs, threads))
	results = append(results, float32(energy), float32(energy-float64(float32(energy))))
	return append(results, productOf(t, model, unary, field.OperatorOptions{Threads: threads, Transpose: true}).Data...)
}

func TestThreadsChangeNoBit(t *testing.T) {
	want := everything(t, fourStripes, 1)
	for _, threads := range unlessShort([]int{3}, 2, 8) {
		if !slices.Equal(everything(t, fourStripes, threads), want) {
			t.Errorf("%d threads give other results than one", threads)
		}
	}
}

func TestModelServesManyCallersAtOnce(t *testing.T) {
	shape := field.Shape{110, 120}
	model, x := photoModel(t, photo(seeded(4), shape), 6, 0, dense.Potts(3), dense.Potts(4)), uniform(seeded(5), shape, 6, 0, 1)
	want := productOf(t, model, x, field.OperatorOptions{})
	var callers sync.WaitGroup
	for range 6 {
		callers.Go(func() {
			got := field.New(shape, 6)
			if err := model.Product(t.Context(), got, x, field.OperatorOptions{Threads: 2}); err != nil || !slices.Equal(got.Data, want.Data) {
				t.Errorf("a product beside others differs; error %v", err)
			}
		})
	}
	callers.Wait()
}

func TestRecycledMemoryLeavesNoTrace(t *testing.T) {
	shape := field.Shape{110, 120}
	want, nan := everything(t, shape, 1), float32(math.NaN())
	for _, seed := range unlessShort([]int{0}, 1, 2) {
		kernel := kernelOf(t, dense.Bilateral(photo(seeded(seed), shape), 40, 13), dense.Normalization(seed))
		filtered(t, kernel, uniform(seeded(0), shape, 12, math.MaxFloat32, math.MaxFloat32), false)
		filtered(t, kernel, uniform(seeded(0), shape, 12, nan, nan), false)
		kernel.Release()
		if !slices.Equal(everything(t, shape, 1), want) {
			t.Fatal("results depend on the work before")
		}
	}
}

// fuse is a context that is cancelled once it has been asked so many times.
type fuse struct {
	context.Context
	cancel func()
	left   atomic.Int64
}

func (f *fuse) Err() error {
	if f.left.Add(-1) < 0 {
		f.cancel()
	}
	return f.Context.Err()
}

func TestCancellationAtAnyMoment(t *testing.T) {
	shape := field.Shape{110, 120}
	image, x := photo(seeded(6), shape), uniform(seeded(7), shape, 5, 0, 1)
	work := func(ctx context.Context) (*field.Field, error) {
		kernel, err := dense.NewKernel(ctx, dense.Bilateral(image, 20, 13), dense.KernelOptions{Threads: 2})
		if err != nil {
			return nil, err
		}
		defer kernel.Release()
		model, product := must(dense.NewModel(shape.Pixels(), 5, dense.Term{Kernel: kernel, Compatibility: dense.Potts(1)})), field.New(shape, 5)
		return product, model.Product(ctx, product, x, field.OperatorOptions{Threads: 2})
	}
	want := must(work(t.Context()))
	for moment := int64(0); ; moment += 1 + moment/8 {
		ctx := new(fuse)
		ctx.Context, ctx.cancel = context.WithCancel(t.Context())
		ctx.left.Store(moment)
		got, err := work(ctx)
		switch {
		case errors.Is(err, context.Canceled):
		case err != nil:
			t.Fatalf("cancelled at moment %d, the error is %v", moment, err)
		case moment == 0 || !slices.Equal(got.Data, want.Data):
			t.Fatalf("cancelled at moment %d, there is neither an error nor the right result", moment)
		default:
			return
		}
	}
}
