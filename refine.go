package crfine

import (
	"context"

	"github.com/crfine/crfine/field"
)

// Input is an image and its scores, in any type and axis order that
// [field.Match] and [field.Interpret] can make out. Nothing in it is written to.
type Input struct {
	Image, Scores field.Array
	// Pins, if set, holds for each pixel the label that it must get, or else a
	// negative number or the ignore value.
	Pins *field.Array
	// Valid, if set, is 0 for pixels without data, which neither vote nor change.
	Valid *field.Array
	// Spacing is the size of a pixel along each axis of the grid, as a file's
	// header gives it. Params.Spacing overrides it.
	Spacing []float64
	// Held is memory of the caller's that is to count against the budget.
	Held Bytes

	kernels *kernelCache
}

// Outputs says what a [Result] is to hold besides labels, and where.
type Outputs struct {
	Probs, Energy, Trace, Bounds bool

	// LabelBuffer and ProbBuffer, if set, are filled and become part of the
	// Result. [Inspect] tells their sizes. A ProbBuffer implies Probs.
	LabelBuffer []field.Label
	ProbBuffer  []float32

	// Sink, if set, is given the result for the core of each tile, in order,
	// and must not keep its slices. The final Result then has only the summary,
	// and the buffers that were supplied. An image that fits is one tile.
	Sink func(Tile, *Result) error
	// Progress, if set, is called after each tile. The iou and dice decisions go
	// over the tiles twice, and count each twice.
	Progress func(done, tiles int)
}

func (o Outputs) report(done, tiles int) {
	if o.Progress != nil {
		o.Progress(done, tiles)
	}
}

func (o Outputs) wantsProbs() bool { return o.Probs || o.ProbBuffer != nil }

func (o Outputs) needsWhole(p Params) bool { return o.Energy || o.Trace || o.Bounds || p.searches() }

// Refine returns a better mask for an image. Work that does not fit p.Memory is
// done in overlapping tiles.
func Refine(ctx context.Context, in Input, p Params, want Outputs) (*Result, error) {
	plan, err := Inspect(ctx, in, p)
	if err != nil {
		return nil, err
	}
	return plan.Refine(ctx, in, want)
}
