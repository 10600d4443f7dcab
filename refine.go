package crfine

import (
	"context"
	"fmt"
	"image"
	"slices"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/adapt"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/iou"
	"github.com/crfine/crfine/internal/matte"
	"github.com/crfine/crfine/internal/pipeline"
	"github.com/crfine/crfine/solver"
)

// Input is an image and its scores, in any type and axis order that package
// field can make out. Nothing in it is written to.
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

	owner *pipeline.Owner // of the kernels, if they are kept
}

func (in Input) arrays() field.Arrays {
	return field.Arrays{Image: in.Image, Scores: in.Scores, Pins: in.Pins, Valid: in.Valid}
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
	// Iterated, if set, is called as the solver reaches each iterate, from 0.
	Iterated func(k int)
}

func (o Outputs) report(done, tiles int) {
	if o.Progress != nil {
		o.Progress(done, tiles)
	}
}

func (o Outputs) hand(t Tile, r *Result) error {
	if o.Sink == nil {
		return nil
	}
	return o.Sink(t, r)
}

// pooled returns the same wishes, with no sink and with recycled buffers for so many pixels.
func (o Outputs) pooled(pixels int, m field.Meaning) (_ Outputs, release func()) {
	if o.wantsProbs() {
		o.ProbBuffer = pool.Get[float32](m.Labels * pixels)
	}
	o.LabelBuffer, o.Sink = pool.Get[field.Label](input.Masks(m)*pixels), nil
	return o, func() {
		pool.Put(o.LabelBuffer)
		pool.Put(o.ProbBuffer)
	}
}

// within returns the same wishes, with the buffers cut down to so many pixels.
func (o Outputs) within(pixels int, m field.Meaning) Outputs {
	o.LabelBuffer, o.ProbBuffer = o.LabelBuffer[:min(len(o.LabelBuffer), pixels*input.Masks(m))], o.ProbBuffer[:min(len(o.ProbBuffer), pixels*m.Labels)]
	return o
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

// Cutout refines a picture's mask and returns everything but label 0, on a clear
// ground. The edge is soft, and is freed of the ground's colour.
func Cutout(ctx context.Context, in Input, p Params) (*image.NRGBA, error) {
	plan, err := Inspect(ctx, in, p)
	if err != nil {
		return nil, err
	}
	if err := matte.Check(plan.Reading); err != nil {
		return nil, err
	}
	grid := plan.Layout.Grid
	in.Held += Bytes(4 * grid.Pixels())
	r, err := plan.Refine(ctx, in, Outputs{})
	if err != nil {
		return nil, err
	}
	v, err := plan.view(in, grid.All())
	if err != nil {
		return nil, err
	}
	cutout := image.NewNRGBA(image.Rect(0, 0, grid[1], grid[0]))
	return cutout, matte.Cut(ctx, cutout.Pix, 0, v, field.FromSlice(r.Labels, grid...), p.Threads)
}

// Prepared is an image whose kernels are kept for the next scores, or the next
// settings. Only a change of widths, normalisation, spacing or image scaling
// builds new ones. It is safe for concurrent use.
type Prepared struct{ in Input }

// Prepare copies the image, mask and spacing of an input, and ignores its scores
// and pins. Kernels are built when they are first needed. An image that has to
// be refined in tiles keeps none.
func Prepare(in Input) *Prepared {
	kept := Input{Image: in.Image.Clone(), Spacing: slices.Clone(in.Spacing), Held: in.Held, owner: pipeline.NewOwner()}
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

// Close recycles the kernels.
func (p *Prepared) Close() { p.in.owner.Release() }

// channelPlan is what a multilabel plan decides for each channel apart.
type channelPlan struct {
	Stats adapt.Stats `json:"stats"`
	Rule  *iou.Rule   `json:"rule,omitempty"`
}

// mostInLockstep bounds the channels that are solved, and so held, at once.
const mostInLockstep = 16

// channel returns the tiler for one channel of multilabel scores alone.
func (t tiler) channel(k int) tiler {
	t.input = t.input.Channel(k)
	t.Meaning, t.Stats, t.Rule, t.Channels = t.input.Meaning, t.Channels[k].Stats, t.Channels[k].Rule, nil
	return t
}

// solveChannels is [tiler.solve] for multilabel scores. Each channel is a problem of its
// own, with its own default and decision. They share the image, its kernels and the sweeps.
func (t tiler) solveChannels(ctx context.Context, core field.Window, owner *pipeline.Owner, want Outputs) (*Result, error) {
	if want.Trace || want.Bounds || t.Params.searches() {
		return nil, badSetting("trace, bounds and candidates describe one CRF, and multilabel has one for each channel; refine a channel alone to get them")
	}
	if owner == nil {
		owner = pipeline.NewOwner()
		defer owner.Release()
	}
	padded := t.pad(core)
	r := &Result{Shape: core.Shape, Reading: t.Reading, Meaning: t.Meaning, Tiles: 1}
	if !padded.Shape.Equal(core.Shape) {
		want = want.within(core.Shape.Pixels(), t.Meaning)
	}
	if err := r.allocate(want); err != nil {
		return nil, err
	}
	image, err := t.input.Crop(padded).Image(ctx)
	if err != nil {
		return nil, err
	}
	defer image.Release()
	for first := 0; first < len(t.Channels) && err == nil; first += mostInLockstep {
		err = dense.Lockstep(ctx, min(mostInLockstep, len(t.Channels)-first), func(i int, join func(*dense.Model) solver.Model) error {
			k := first + i
			alone := t.channel(k)
			problem, err := alone.problemOn(ctx, image, alone.input.Crop(padded), t.job, owner)
			if err != nil {
				return fmt.Errorf("channel %d: %w", k, err)
			}
			defer problem.release()
			own, release := Outputs{Probs: want.wantsProbs(), Energy: want.Energy}.pooled(padded.Shape.Pixels(), alone.Meaning)
			defer release()
			if problem.crf.Join = join; k == 0 {
				own.Iterated = want.Iterated
			}
			part, err := alone.solveCore(ctx, problem, core, own)
			if err == nil {
				r.setChannel(k, part)
			}
			return err
		})
	}
	return r, err
}

// setChannel takes in the result for one channel alone.
func (r *Result) setChannel(k int, part *Result) {
	copy(r.Labels[k*len(part.Labels):], part.Labels)
	if r.Probs != nil {
		copy(r.Probs.Plane(k), part.Probs.Plane(1))
	}
	r.Before[k], r.After[k] = part.Before[1], part.After[1]
	r.Changed, r.Energy = r.Changed+part.Changed, r.Energy+part.Energy
	if part.Iterations >= r.Iterations {
		r.Iterations, r.Reason = part.Iterations, part.Reason
	}
	r.findVanished()
}
