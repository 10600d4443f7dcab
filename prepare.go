package crfine

import (
	"context"
	"slices"

	"github.com/crfine/crfine/field"
)

// Prepared is an image whose kernels are kept for the next scores, or the next
// settings. Only a change of widths, normalisation, spacing or image scaling
// builds new ones. It is safe for concurrent use.
type Prepared struct{ in Input }

// Prepare copies the image, mask and spacing of an input, and ignores its scores
// and pins. Kernels are built when they are first needed. An image that has to
// be refined in tiles keeps none.
func Prepare(in Input) *Prepared {
	kept := Input{Image: in.Image.Clone(), Spacing: slices.Clone(in.Spacing), Held: in.Held, kernels: new(kernelCache)}
	if in.Valid != nil {
		kept.Valid = new(in.Valid.Clone())
	}
	return &Prepared{kept}
}

// Input joins the image with scores and pins, which may be nil. Any function
// that is given the result uses the kept kernels, so its image must not be changed.
func (p *Prepared) Input(scores field.Array, pins *field.Array) Input {
	in := p.in
	in.Scores, in.Pins = scores, pins
	return in
}

// Refine is [Refine] on the prepared image.
func (p *Prepared) Refine(ctx context.Context, scores field.Array, pins *field.Array, params Params, want Outputs) (*Result, error) {
	return Refine(ctx, p.Input(scores, pins), params, want)
}

// Problem is [NewProblem] on the prepared image.
func (p *Prepared) Problem(ctx context.Context, scores field.Array, pins *field.Array, params Params) (*Problem, error) {
	return NewProblem(ctx, p.Input(scores, pins), params)
}

// Close recycles the kernels, which no call or open Problem may still be using.
func (p *Prepared) Close() { p.in.kernels.release() }
