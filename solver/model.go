package solver

import (
	"context"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Model is the pairwise part of an energy: a symmetric matrix P with a row for
// each pixel and label. A *dense.Model is one, and [NewSparse] and [Func] make others.
//
// A model that has more methods is solved faster. One with Concave() bool can
// promise that the energy is concave on the simplices. That makes adaptive steps,
// line search and cccp free, and allows "descent" rounding at any size. One with
//
//	Attractions() []float64
//	Restrict(labels []int) (Model, error)
//
// is solved on only the labels that can matter. Attractions returns about the most
// by which other pixels can favour each label, or nil unless P rewards agreement
// and does nothing else. Restrict returns the model over some labels, in their
// order, where −1 is a label that P does not involve. A method Abs() Model, which
// bounds the magnitudes of P's entries, saves convex-fw a product for each label.
//
// Model is an alias, so that a package can return one without importing this one.
type Model = interface {
	Size() (pixels, labels int)
	Operator(field.OperatorOptions) field.Operator
}

// attractive is a model whose labels can be pruned.
type attractive interface {
	Attractions() []float64
	Restrict(labels []int) (Model, error)
}

// unrelated is the label that P does not involve.
const unrelated = -1

func isConcave(model Model) bool {
	m, ok := model.(interface{ Concave() bool })
	return ok && m.Concave()
}

// Func makes a [Model] of any function that multiplies by P.
type Func struct {
	Pixels, Labels int
	// Product sets dst to Px. In both, label k of pixel i is at k*Pixels+i.
	Product func(dst, x []float32) error
}

// Size implements [Model].
func (f Func) Size() (pixels, labels int) { return f.Pixels, f.Labels }

// Operator implements [Model].
func (f Func) Operator(options field.OperatorOptions) field.Operator {
	vector := func() *field.Field {
		return &field.Field{Shape: field.Shape{f.Pixels}, Channels: f.Labels, Data: pool.Get[float32](f.Pixels * f.Labels)}
	}
	workers := parallel.Workers(options.Threads, vec.Blocks(f.Pixels))
	return &funcOperator{Func: f, workers: workers, x: vector(), product: vector(), scratch: newBlocks(workers*field.BlockSize, f.Labels)}
}

// funcOperator gathers the blocks of one sweep, and multiplies before the next.
type funcOperator struct {
	Func
	workers    int
	x, product *field.Field
	scratch    *blocks
	gathered   bool
}

func (o *funcOperator) Sweep(ctx context.Context, visit field.Visit) error {
	multiplied := o.gathered
	if multiplied {
		if err := o.Product(o.product.Data, o.x.Data); err != nil {
			return err
		}
	}
	return parallel.For(ctx, o.workers, vec.Blocks(o.Pixels), func(worker, block int) {
		var product []float32
		if multiplied {
			product = o.scratch.at(worker)
			o.product.ReadBlock(product, block)
		}
		next := visit(worker, block, product)
		if next != nil {
			o.x.WriteBlock(next, block)
		}
		if block == 0 {
			o.gathered = next != nil
		}
	})
}

func (o *funcOperator) Workers() int { return o.workers }

func (o *funcOperator) Close() {
	pool.Put(o.x.Data)
	pool.Put(o.product.Data)
	o.scratch.release()
}
