package learn

import (
	"context"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
)

// Example is an input with its true labels.
type Example struct {
	// Name stands for the example in errors.
	Name  string
	Input crfine.Input
	// Truth has a label for each pixel, or [metric.Void]. With multilabel it has
	// a mask of 0 and 1 for each channel, one after another.
	Truth []field.Label
	// Adapt, if set, adds to settings what is known about reading this input.
	Adapt func(crfine.Params) crfine.Params
}

func (e Example) adapted(p crfine.Params) crfine.Params {
	if e.Adapt == nil {
		return p
	}
	return e.Adapt(p)
}

// Dataset yields examples on demand, so that it need not fit in memory.
type Dataset struct {
	Len int
	// Load may be called for an example again, and from several goroutines.
	Load func(ctx context.Context, i int) (Example, error)
}

func (d Dataset) settle(ctx context.Context, p crfine.Params) (*field.Dataset, error) {
	return crfine.Settle(ctx, d.Len, func(i int, look func(crfine.Input, crfine.Params) error) error {
		e, err := d.Load(ctx, i)
		if err != nil {
			return err
		}
		return look(e.Input, e.adapted(p))
	})
}

// InMemory returns a dataset of the examples.
func InMemory(examples ...Example) Dataset {
	return Dataset{len(examples), func(_ context.Context, i int) (Example, error) { return examples[i], nil }}
}
