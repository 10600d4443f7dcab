package crfine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/iou"
	"github.com/crfine/crfine/internal/pipeline"
	"github.com/crfine/crfine/internal/tiling"
	"github.com/crfine/crfine/internal/window"
)

// Tile is a part of an image that is refined on its own.
type Tile struct {
	// Core is the part whose result is kept.
	Core field.Window `json:"core"`
	// Padded is the core with its margins: the part of the image, pins and mask that is read.
	Padded field.Window `json:"padded"`
	// Scores is the part of the scores that is read, on their own grid.
	Scores field.Window `json:"scores"`
}

// Tile returns the tile with a core, which may be any box within the grid.
func (plan *Plan) Tile(core field.Window) (Tile, error) {
	if !window.Within(core, plan.Layout.Grid) {
		return Tile{}, badInput("a window of %v at %v does not lie within the image's grid, %v", core.Shape, field.Shape(core.Origin), plan.Layout.Grid)
	}
	padded := plan.job(0, Outputs{}).Pad(core)
	return Tile{core, padded, plan.Layout.Under(padded)}, nil
}

// Tiles cuts the image into tiles that fit the budget, in row-major order.
// Of the input it needs only Held. The error for work that cannot fit matches
// [ErrMemory], and gives the size needed.
func (plan *Plan) Tiles(_ context.Context, in Input, want Outputs) (tiles []Tile, err error) {
	defer fault.Recover(&err)
	job, cores := plan.job(in.Held, want), []field.Window{plan.Layout.Grid.All()}
	if job.Most() > job.Budget || !job.MayFitWhole() {
		if want.needsWhole(plan.Params) {
			return nil, job.RefuseWhole("asking for energy, trace or candidates")
		}
		cores, err = job.Cut()
	}
	for _, core := range cores {
		tile, _ := plan.Tile(core)
		tiles = append(tiles, tile)
	}
	return tiles, err
}

// Refine is [Refine] for the whole input that the plan was made from.
func (plan *Plan) Refine(ctx context.Context, in Input, want Outputs) (result *Result, err error) {
	defer fault.Recover(&err)
	all := plan.Layout.Grid.All()
	t, err := plan.tiler(in, all, want)
	if err != nil {
		return nil, err
	}
	if t.job.MayFitWhole() {
		if result, err = t.whole(ctx, in.owner, want); !errors.Is(err, dense.ErrTooManyVertices) {
			return result, err
		}
	}
	tiles, err := plan.Tiles(ctx, in, want)
	if err != nil {
		return nil, err
	}
	t.job.Held += t.job.Gathered
	before := 0 // steps of progress
	if !plan.Params.byArgmax() {
		before = len(tiles)
		if err := t.settle(ctx, tiles, func(done int) { want.report(done, 2*len(tiles)) }); err != nil {
			return nil, err
		}
	}
	result = &Result{Shape: all.Shape, Reading: plan.Reading, Meaning: plan.Meaning}
	if err := result.allocate(want); err != nil {
		return nil, err
	}
	for i, tile := range tiles {
		err := t.with(ctx, tile.Core, want, func(part *Result) error {
			result.add(part, tile.Core)
			return want.hand(tile, part)
		})
		if err != nil {
			return nil, err
		}
		want.report(before+i+1, before+len(tiles))
	}
	return result, nil
}

// RefineTile returns the result for a tile's core. The input covers just the
// padded tile, with the axes of the whole, and buffers in want must have room
// for that. With the iou or dice decision, call [Plan.Settle] first.
func (plan *Plan) RefineTile(ctx context.Context, tile Tile, in Input, want Outputs) (result *Result, err error) {
	defer fault.Recover(&err)
	settled := plan.Rule != nil || plan.Channels != nil && plan.Channels[0].Rule != nil
	if !plan.Params.byArgmax() && !settled && !tile.Padded.Shape.Equal(plan.Layout.Grid) {
		return nil, badSetting("decide is %s, which needs totals over the whole image; call Settle before RefineTile", plan.Params.Decide)
	}
	if plan.Params.searches() && !tile.Core.Shape.Equal(plan.Layout.Grid) {
		return nil, badSetting("candidates and predictors need the whole image at once; leave them out, or use decide")
	}
	t, err := plan.tiler(in, tile.Padded, want)
	if err != nil {
		return nil, err
	}
	want.Sink = nil
	return t.refine(ctx, tile.Core, want)
}

// Tally returns a tile's part of the totals that the iou and dice decisions need, as text for
// [Plan.Merge]. The two do on many machines what [Plan.Settle] does on one. The input is as for
// [Plan.RefineTile].
func (plan *Plan) Tally(ctx context.Context, tile Tile, in Input) (tally string, err error) {
	defer fault.Recover(&err)
	whole, err := plan.tiler(in, tile.Padded, Outputs{})
	if err != nil {
		return "", err
	}
	tallies := make([]*iou.Tally, input.Masks(plan.Meaning))
	for k := range tallies {
		t := whole
		if plan.Meaning.Multilabel {
			t = whole.channel(k)
		}
		if tallies[k], err = t.tally(ctx, tile.Core); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(tallies)
	return string(text), err
}

// Merge settles the plan from the tallies of all its tiles, in order. It returns their
// total, which may stand for them as the first tally of another call.
func (plan *Plan) Merge(tallies ...string) (total string, err error) {
	defer fault.Recover(&err)
	var totals []*iou.Tally
	for _, text := range tallies {
		var masks []*iou.Tally
		if err := json.Unmarshal([]byte(text), &masks); err != nil || len(masks) != input.Masks(plan.Meaning) {
			return "", cmp.Or(err, badInput("a tally is of %d masks; expected the plan's %d", len(masks), input.Masks(plan.Meaning)))
		}
		for k := range totals {
			if err := totals[k].Merge(masks[k]); err != nil {
				return "", err
			}
		}
		if totals == nil {
			totals = masks
		}
	}
	for k, total := range totals {
		if plan.Meaning.Multilabel {
			plan.Channels[k].Rule = total.Rule()
		} else {
			plan.Rule = total.Rule()
		}
	}
	text, err := json.Marshal(totals)
	return string(text), err
}

// Settle sets plan.Rule, if the decision needs one, from the whole input or from
// a regular sample of it: a million pixels are plenty. The sampled scores may
// again be coarser than the sampled image. [Plan.Refine] needs no such call.
func (plan *Plan) Settle(ctx context.Context, sample Input) (err error) {
	defer fault.Recover(&err)
	small := *plan
	if small.Layout, err = plan.Layout.Sampled(sample.Image, sample.Scores); err != nil || plan.Params.byArgmax() {
		return err
	}
	// The sample's pixels are larger, so the kernels span fewer of them.
	small.Params.Spacing = plan.Params.inPixels([]float64{1}, len(plan.Layout.Grid))
	for axis, perUnit := range small.Params.Spacing {
		small.Params.Spacing[axis] = float64(plan.Layout.Grid[axis]) / float64(small.Layout.Grid[axis]) / perUnit
	}
	t, err := small.tiler(sample, small.Layout.Grid.All(), Outputs{})
	if err != nil {
		return err
	}
	tiles, err := small.Tiles(ctx, sample, Outputs{})
	if err == nil {
		err = t.settle(ctx, tiles, func(int) {})
		plan.Rule, plan.Channels = t.Rule, t.Channels
	}
	return err
}

// tiler refines the parts of an input that is at hand.
type tiler struct {
	Plan
	input input.View
	job   tiling.Job
	// bare leaves out the margins.
	bare bool
}

func (plan *Plan) tiler(in Input, covered field.Window, want Outputs) (tiler, error) {
	v, err := plan.view(in, covered)
	return tiler{Plan: *plan, input: v, job: plan.job(in.Held, want)}, err
}

// whole refines the image in one piece, unless its lattices pass their limit.
func (t tiler) whole(ctx context.Context, owner *pipeline.Owner, want Outputs) (*Result, error) {
	all, own := t.input.Window, want
	if want.Sink != nil {
		var release func()
		own, release = want.pooled(all.Shape.Pixels(), t.Meaning)
		defer release()
	}
	r, err := t.solve(ctx, all, owner, own)
	if err == nil && want.Sink != nil {
		part := r
		r = &Result{Shape: all.Shape, Reading: t.Reading, Meaning: t.Meaning}
		if err = errors.Join(r.allocate(want), want.hand(Tile{all, all, t.Layout.Under(all)}, part)); err == nil {
			r.add(part, all)
		}
	}
	if err != nil {
		return nil, err
	}
	want.report(1, 1)
	return r, nil
}

// with shows use the result for a core, in buffers that are recycled afterwards.
func (t tiler) with(ctx context.Context, core field.Window, want Outputs, use func(*Result) error) error {
	pipeline.DropShared()
	pool.Spare() // one tile's buffers differ in size from the next's, and would lie idle beside them
	want, release := want.pooled(t.pad(core).Shape.Pixels(), t.Meaning)
	defer release()
	r, err := t.refine(ctx, core, want)
	if err != nil {
		return err
	}
	return use(r)
}

// refine returns the result for a core. If it has to be halved, the pieces are put
// together in the buffers that were meant for it.
func (t tiler) refine(ctx context.Context, core field.Window, want Outputs) (r *Result, err error) {
	pieces, pixels := t, core.Shape.Pixels()
	pieces.job.Held += 2 * int64(input.Masks(t.Meaning)*pixels)
	if want.wantsProbs() {
		pieces.job.Held += 4 * int64(t.Meaning.Labels*pixels)
	}
	err = t.job.Cover(core, func(piece field.Window) (err error) {
		if piece.Shape.Equal(core.Shape) {
			if r, err = t.solve(ctx, core, nil, want); errors.Is(err, dense.ErrTooManyVertices) && want.needsWhole(t.Params) {
				return t.job.RefuseWhole("asking for energy, trace or candidates")
			}
			return err
		}
		if r == nil {
			r = &Result{Shape: core.Shape, Reading: t.Reading, Meaning: t.Meaning}
			if err := r.allocate(want.within(pixels, t.Meaning)); err != nil {
				return err
			}
		}
		pool.Trim()
		own, release := want.pooled(t.pad(piece).Shape.Pixels(), t.Meaning)
		defer release()
		part, err := pieces.solve(ctx, piece, nil, own)
		if err == nil {
			r.add(part, window.In(piece, core))
		}
		return err
	})
	return r, err
}

func (t tiler) pad(core field.Window) field.Window {
	if t.bare {
		return core
	}
	return t.job.Pad(core)
}

// largePixels is the size from which the buffers that building left idle show in peak memory.
const largePixels = 1 << 20

// solve refines a core with its margins, and keeps the result for the core.
func (t tiler) solve(ctx context.Context, core field.Window, owner *pipeline.Owner, want Outputs) (*Result, error) {
	if t.Meaning.Multilabel {
		return t.solveChannels(ctx, core, owner, want)
	}
	padded := t.pad(core)
	problem, err := t.problem(ctx, t.input.Crop(padded), t.job, owner)
	if err != nil {
		return nil, err
	}
	defer problem.Close()
	problem.Image.Release() // its kernels are built
	if padded.Shape.Pixels() > largePixels {
		pool.Spare()
	}
	return t.solveCore(ctx, problem, core, want)
}

// solveCore solves the problem of a padded core, and keeps the result for the core.
func (t tiler) solveCore(ctx context.Context, problem *Problem, core field.Window, want Outputs) (*Result, error) {
	padded, rule := t.pad(core), t.Rule
	if padded.Shape.Equal(t.Layout.Grid) {
		rule = nil // it sees everything, and can decide for itself
	}
	r, err := problem.solve(ctx, want, rule, window.In(core, padded))
	if err == nil && !core.Shape.Equal(r.Shape) {
		r.trim(window.In(core, padded))
	}
	return r, err
}

// settle gives the tiler its rule, or one for each channel of multilabel scores.
func (t *tiler) settle(ctx context.Context, tiles []Tile, progress func(done int)) (err error) {
	if !t.Meaning.Multilabel {
		t.Rule, err = t.rule(ctx, tiles, progress)
		return err
	}
	t.Channels = slices.Clone(t.Channels)
	for k := range t.Channels {
		if t.Channels[k].Rule, err = t.channel(k).rule(ctx, tiles, func(done int) {
			if k == len(t.Channels)-1 {
				progress(done)
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

func (t tiler) rule(ctx context.Context, tiles []Tile, progress func(done int)) (*iou.Rule, error) {
	var merged *iou.Tally
	for i, tile := range tiles {
		tally, err := t.tally(ctx, tile.Core)
		if merged == nil {
			merged = tally
		} else if err == nil {
			err = merged.Merge(tally)
		}
		if err != nil {
			return nil, err
		}
		progress(i + 1)
	}
	return merged.Rule(), nil
}

// tally counts the CRF's probabilities at a core's pixels that have data. A large core's
// totals hardly depend on what happens at its seams, so it goes without margins.
func (t tiler) tally(ctx context.Context, core field.Window) (*iou.Tally, error) {
	const largeCore = 1 << 18
	tally, want := iou.NewTally(t.Meaning.Labels, t.Params.goal(t.Meaning.OneChannel)), Outputs{Probs: true}
	t.Params.Decide, t.Params.Mix, t.Rule, t.bare = "argmax", new(t.Params.networkShare()), nil, core.Shape.Pixels() >= largeCore
	t.job = t.Plan.job(Bytes(t.job.Held), want)
	return tally, t.with(ctx, core, want, func(r *Result) error {
		valid, err := t.input.Crop(core).Valid(ctx, core.Shape)
		switch {
		case err != nil:
			return err
		case valid == nil:
			return tally.Add(ctx, r.Probs, t.Params.Threads)
		case slices.Contains(valid, true):
			return tally.Add(ctx, blockwise.Select(r.Probs, valid), t.Params.Threads)
		}
		return nil
	})
}
