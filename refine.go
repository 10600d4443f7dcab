package crfine

import (
	"context"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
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

// Result is a refined mask.
type Result struct {
	Shape field.Shape
	// Labels holds each pixel's label, which for hard labels is an id of the input.
	Labels []field.Label
	// Probs has one channel per label. For hard labels, channel k is id Meaning.IDs[k].
	Probs *field.Field
	// Meaning says how the scores were understood.
	Meaning field.Meaning

	// Candidates holds Params.Candidates diverse masks. The first is Labels,
	// unless a predictor has chosen those.
	Candidates []Candidate

	// Before and After count each label's pixels in the input and in Labels, by channel.
	Before, After []int
	// Changed counts the pixels whose label is not the likeliest of the input.
	Changed int
	// Vanished lists the labels that had pixels in the input and have none left.
	Vanished []field.Label

	// Energy is the CRF's energy of Labels.
	Energy     float64
	Trace      []solver.Iterate
	Bounds     *solver.Bounds
	Iterations int
	Reason     solver.Reason
	// Tiles is 1 unless the work was cut up to fit the memory budget.
	Tiles int
}

// Refine returns a better mask for an image. Work that does not fit p.Memory is
// done in overlapping tiles.
func Refine(ctx context.Context, in Input, p Params, want Outputs) (*Result, error) {
	plan, err := Inspect(ctx, in, p)
	if err != nil {
		return nil, err
	}
	return plan.Refine(ctx, in, want)
}

// id returns the id that label k has in results.
func (r *Result) id(k int) field.Label {
	if r.Meaning.IDs != nil {
		return r.Meaning.IDs[k]
	}
	return field.Label(k)
}

func (r *Result) findVanished() {
	r.Vanished = nil
	for k, before := range r.Before {
		if before > 0 && r.After[k] == 0 {
			r.Vanished = append(r.Vanished, r.id(k))
		}
	}
}

// allocate gives the result its labels and, if wanted, its probabilities.
func (r *Result) allocate(want Outputs) error {
	n, labels := r.Shape.Pixels(), r.Meaning.Labels
	switch {
	case want.LabelBuffer != nil && len(want.LabelBuffer) != n:
		return badSetting("LabelBuffer has room for %d labels; expected %d, for a grid of %v", len(want.LabelBuffer), n, r.Shape)
	case want.ProbBuffer != nil && len(want.ProbBuffer) != n*labels:
		return badSetting("ProbBuffer has room for %d values; expected %d, for %d labels on a grid of %v", len(want.ProbBuffer), n*labels, labels, r.Shape)
	}
	if r.Labels = want.LabelBuffer; r.Labels == nil && want.Sink == nil {
		r.Labels = make([]field.Label, n)
	}
	if want.ProbBuffer != nil {
		r.Probs = &field.Field{Shape: r.Shape, Channels: labels, Data: want.ProbBuffer}
	} else if want.Probs && want.Sink == nil {
		r.Probs = field.New(r.Shape, labels)
	}
	r.Before, r.After = make([]int, labels), make([]int, labels)
	return nil
}
