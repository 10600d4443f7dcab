package solver

import (
	"context"

	"github.com/crfine/crfine/field"
)

// Tape is the path of one forward pass. It holds on to the model, but not to
// the unary energies or the output.
type Tape struct {
	options        Options
	mix            float64
	model          Model
	pixels, labels int
	// answers[s] solved the subproblem that followed product s.
	answers []*blocks
	// iterates[s] is the vector of product s, and the last one is the result.
	// With shared, all but the first are the answers themselves.
	iterates []*blocks
	shared   bool
}

func newTape(model Model, o Options, mix float64) *Tape {
	t := &Tape{options: o, mix: mix, model: model, shared: o.Method == alternating || (o.Method != proximalGradient && o.unitSteps())}
	t.pixels, t.labels = model.Size()
	products := o.Iterations
	if o.Method == alternating {
		products *= 2
	}
	t.iterates = []*blocks{newBlocks(t.pixels, t.labels)}
	for s := range products {
		t.answers = append(t.answers, newBlocks(t.pixels, t.labels))
		if t.shared {
			t.iterates = append(t.iterates, t.answers[s])
		} else {
			t.iterates = append(t.iterates, newBlocks(t.pixels, t.labels))
		}
	}
	return t
}

func (t *Tape) keepIterate(s, block int, x []float32) {
	if s == 0 || !t.shared {
		copy(t.iterates[s].at(block), x)
	}
}

// Release recycles the tape's memory. Backward then fails.
func (t *Tape) Release() {
	for s, b := range t.iterates {
		if s == 0 || !t.shared {
			b.release()
		}
	}
	for _, b := range t.answers {
		b.release()
	}
	t.iterates, t.answers = nil, nil
}

// recorder is a model that copies every vector that it multiplies to a tape.
type recorder struct {
	Model
	tape *Tape
}

func (r recorder) Operator(options field.OperatorOptions) field.Operator {
	return &recordingOperator{Operator: r.Model.Operator(options), tape: r.tape}
}

type recordingOperator struct {
	field.Operator
	tape   *Tape
	sweeps int
}

func (o *recordingOperator) Sweep(ctx context.Context, visit field.Visit) error {
	defer func() { o.sweeps++ }()
	return o.Operator.Sweep(ctx, func(worker, block int, product []float32) []float32 {
		next := visit(worker, block, product)
		if next != nil {
			o.tape.keepIterate(o.sweeps, block, next)
		}
		return next
	})
}
