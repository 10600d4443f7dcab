package solver

import (
	"fmt"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/engine/vec"
)

// emitter receives each block of the solution once, from any goroutine. labels
// is nil if the rounding is to the nearest vertex.
type emitter func(block int, x []float32, labels []field.Label)

// newResult checks the buffers, or allocates both if no output is asked for.
func newResult(unary field.Source, o Options) (*Result, error) {
	pixels, labels := unary.Size()
	r := &Result{Labels: o.Labels, Probs: o.Probs}
	if r.Labels == nil && r.Probs == nil && !o.Compact {
		r.Labels, r.Probs = make([]field.Label, pixels), fieldLike(unary)
	}
	if r.Labels != nil && len(r.Labels) != pixels {
		return nil, fmt.Errorf("the buffer for labels has %d elements; expected one for each of %d pixels", len(r.Labels), pixels)
	}
	if r.Probs != nil {
		if err := check.Source("the buffer for probabilities", r.Probs, pixels, labels); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// fieldLike returns zeros of a source's size, on its grid if it has one.
func fieldLike(source field.Source) *field.Field {
	pixels, channels := source.Size()
	if f, ok := source.(*field.Field); ok {
		return field.New(f.Shape, channels)
	}
	return field.New(field.Shape{pixels}, channels)
}

// write is the emitter that fills the result's own outputs.
func (r *Result) write(block int, x []float32, labels []field.Label) {
	r.Compact.write(block, x)
	if r.Probs != nil {
		r.Probs.WriteBlock(x, block)
	}
	if r.Labels == nil {
		return
	}
	start, end := vec.BlockRange(block, len(r.Labels))
	if labels != nil {
		copy(r.Labels[start:end], labels)
	} else {
		vec.ArgMax(r.Labels[start:end], x)
	}
}
