package solver

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// run is the state of one call to Solve that all algorithms share.
type run struct {
	Options
	ctx            context.Context
	model          Model
	unary          field.Source
	pixels, labels int
	emit           emitter

	operator  field.Operator
	workers   []worker
	storage   []*blocks
	iteration int
	sumsToOne bool
	// still is set by an algorithm whose further steps would change nothing.
	still bool
	// infinite is set if some unary energy has to be clamped.
	infinite atomic.Bool
	// monitor is nil unless iterates are measured.
	monitor *monitor
	// solution holds the iterate to return. It is nil if the last sweep can
	// emit its blocks as it makes them.
	solution *blocks
	// split is what the trace's gap and objective refer to.
	split split
}

// worker is a goroutine's place in a sweep, and its scratch blocks.
type worker struct {
	block  int
	pixels int // in this block, without padding
	// u is the block's unary energies once run.unaryOf has read them.
	u []float32
	// unaryBuffer backs u, a and b are for algorithms, and spare for their helpers.
	unaryBuffer, a, b, spare []float32

	memory []float32
	_      [64]byte // keeps workers on separate cache lines
}

func newRun(ctx context.Context, model Model, unary field.Source, options Options, emit emitter) (*run, error) {
	r := &run{Options: options.withDefaults(), ctx: ctx, model: model, unary: unary, emit: emit, split: split{g: unregularized{}}}
	r.pixels, r.labels = model.Size()
	var err error
	if r.sumsToOne, err = r.checkStart(); err != nil {
		return nil, err
	}
	r.operator = model.Operator(field.OperatorOptions{Threads: r.Threads, SumsToOne: r.sumsToOne})
	r.workers = make([]worker, max(r.operator.Workers(), parallel.Workers(r.Threads, vec.Blocks(r.pixels))))
	size := r.labels * field.BlockSize
	for i := range r.workers {
		m := pool.Get[float32](4 * size)
		r.workers[i] = worker{memory: m, unaryBuffer: m[:size], a: m[size : 2*size], b: m[2*size : 3*size], spare: m[3*size:]}
	}
	return r, nil
}

func (r *run) close() {
	r.operator.Close()
	for i := range r.workers {
		pool.Put(r.workers[i].memory)
	}
	for _, b := range r.storage {
		b.release()
	}
}

// newBlocks returns storage that lasts as long as the run.
func (r *run) newBlocks() *blocks {
	b := newBlocks(r.pixels, r.labels)
	r.storage = append(r.storage, b)
	return b
}

func (r *run) newTotal() total { return make(total, vec.Blocks(r.pixels)) }

// minimize is the loop of every solver.
func (r *run) minimize(result *Result) error {
	round, err := r.chooseRounding()
	if err != nil {
		return err
	}
	if r.Trace || r.Bounds || r.Tolerance > 0 {
		r.monitor = newMonitor(r)
		defer r.monitor.close()
	}
	if r.monitor != nil || round != nil {
		r.solution = r.newBlocks()
	}
	a, err := r.newAlgorithm()
	if err != nil {
		return err
	}
	if err := r.begin(a); err != nil {
		return err
	}
	if result.Reason, err = r.iterate(a); err != nil {
		return err
	}
	result.Iterations = r.iteration
	if r.monitor != nil {
		if err := r.monitor.report(result); err != nil {
			return err
		}
	}
	return r.finish(round)
}

// iterate takes the steps. An iterate can only be measured by the sweep that
// leaves it, so a monitored run begins one iteration more than it completes.
func (r *run) iterate(a algorithm) (Reason, error) {
	for r.iteration = 0; ; r.iteration++ {
		if r.Progress != nil {
			r.Progress(r.iteration)
		}
		if r.still {
			return Converged, nil
		}
		atLimit := r.iteration == r.Iterations
		if atLimit && r.monitor == nil {
			return iterationLimit, nil
		}
		if err := r.update(a); err != nil {
			return "", err
		}
		if r.monitor != nil {
			if converged, err := r.monitor.conclude(); converged || err != nil {
				return Converged, err
			}
		}
		if atLimit {
			return iterationLimit, nil
		}
		step, err := a.complete()
		if err != nil {
			return "", err
		}
		r.monitor.stepped(step)
	}
}

// last reports whether nothing will use the product with the next iterate.
func (r *run) last() bool { return r.monitor == nil && r.iteration+1 == r.Iterations }

// deliver takes a block of the next iterate. It returns what the sweep should
// multiply by P: the block itself, or nil if the run is over.
func (r *run) deliver(w *worker, x []float32) []float32 {
	switch {
	case !r.last():
		return x
	case r.solution != nil:
		copy(r.solution.at(w.block), x)
	default:
		r.emit(w.block, x, nil)
	}
	return nil
}

func (r *run) enter(number, block int) *worker {
	w := &r.workers[number]
	start, end := vec.BlockRange(block, r.pixels)
	w.block, w.pixels, w.u = block, end-start, nil
	return w
}

// sweep is one fused pass of the run's operator.
func (r *run) sweep(visit func(w *worker, product []float32) []float32) error {
	return r.operator.Sweep(r.ctx, func(number, block int, product []float32) []float32 {
		return visit(r.enter(number, block), product)
	})
}

// each is a pass that leaves the operator, and its pending product, alone.
func (r *run) each(visit func(w *worker)) error {
	return parallel.For(r.ctx, r.Threads, vec.Blocks(r.pixels), func(number, block int) {
		visit(r.enter(number, block))
	})
}

// multiply is one product on its own: read yields the vector, and use is given
// P times it.
func (r *run) multiply(op field.Operator, read func(w *worker) []float32, use func(w *worker, product []float32)) error {
	if op.Workers() > len(r.workers) {
		return fmt.Errorf("the model's operators disagree on the number of workers: %d and %d", op.Workers(), len(r.workers))
	}
	err := op.Sweep(r.ctx, func(number, block int, _ []float32) []float32 { return read(r.enter(number, block)) })
	if err != nil {
		return err
	}
	return op.Sweep(r.ctx, func(number, block int, product []float32) []float32 {
		use(r.enter(number, block), product)
		return nil
	})
}

// gradient turns a block of Px into one of ∇E(x) = Px + u, in place.
func (r *run) gradient(w *worker, product []float32) []float32 {
	vec.Add(product, product, r.unaryOf(w))
	return product
}

// minimizeWith replaces costs by the answer to their subproblem. Padding is
// cleared, so that sums over a whole block count only its pixels.
func (r *run) minimizeWith(g Regularizer, w *worker, product int, costs []float32) []float32 {
	g.Minimize(costs)
	vec.ClearPadding(costs, w.pixels)
	if r.record != nil {
		r.record(product, w.block, costs)
	}
	return costs
}

func (r *run) newZeros(labels int) *blocks {
	b := newBlocks(r.pixels, labels)
	clear(b.data)
	r.storage = append(r.storage, b)
	return b
}
