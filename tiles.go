package crfine

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fault"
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

const (
	// marginSigmas is a margin's width in units of the widest kernel's σ.
	marginSigmas = 1.5
	// narrowMarginSigmas applies to narrow kernels, under which labels spread by
	// several σ over the iterations, for as long as the margin is cheap.
	narrowMarginSigmas = 8
)

// cheapMargin is in pixels, by the number of axes.
var cheapMargin = map[int]float64{2: 32, 3: 12}

// margin returns how many pixels beyond its core a tile sees, along each axis.
func (plan *Plan) margin() []int {
	margin := make([]int, len(plan.Layout.Grid))
	for _, t := range plan.Params.activeTerms() {
		for axis, sigma := range plan.Params.inPixels(t.sigma, len(margin)) {
			width := max(marginSigmas*sigma, min(narrowMarginSigmas*sigma, cheapMargin[len(margin)]))
			margin[axis] = max(margin[axis], int(math.Ceil(min(width, float64(plan.Layout.Grid[axis])))))
		}
	}
	return margin
}

// Tile returns the tile with a core, which may be any box within the grid.
func (plan *Plan) Tile(core field.Window) (Tile, error) {
	if !core.Within(plan.Layout.Grid) {
		return Tile{}, badInput("a window of %v at %v does not lie within the image's grid, %v", core.Shape, field.Shape(core.Origin), plan.Layout.Grid)
	}
	return plan.pad(core, plan.margin()), nil
}

func (plan *Plan) pad(core field.Window, margin []int) Tile {
	grid := plan.Layout.Grid
	padded := field.Window{Origin: make([]int, len(grid)), Shape: make(field.Shape, len(grid))}
	for axis, width := range margin {
		padded.Origin[axis] = max(0, core.Origin[axis]-width)
		padded.Shape[axis] = min(grid[axis], core.Origin[axis]+core.Shape[axis]+width) - padded.Origin[axis]
	}
	return Tile{core, padded, padded.Under(grid, plan.Layout.Coarse)}
}

func (plan *Plan) whole() Tile {
	return Tile{plan.Layout.Grid.All(), plan.Layout.Grid.All(), plan.Layout.Coarse.All()}
}

// Refine is [Refine] for the whole input that the plan was made from.
func (plan *Plan) Refine(ctx context.Context, in Input, want Outputs) (result *Result, err error) {
	defer fault.Recover(&err)
	v, err := plan.viewsOf(in, plan.whole())
	if err != nil {
		return nil, err
	}
	tiles, err := plan.Tiles(ctx, in, want)
	if err != nil {
		return nil, err
	}
	t := &tiler{Plan: *plan, input: v, room: plan.Params.Budget() - plan.reserved(in, want)}
	t.Rule = nil
	if len(tiles) == 1 {
		t.kernels, t.room = in.kernels, plan.Params.Budget()-fixedBytes-in.Held
	}
	if len(tiles) > 1 || want.Sink != nil {
		return t.refineAll(ctx, plan.Layout.Grid.All(), tiles, want)
	}
	if result, err = t.refine(ctx, tiles[0], want); err == nil {
		want.report(1, 1)
	}
	return result, err
}

// tiler refines the tiles of an input that is at hand.
type tiler struct {
	Plan
	input   views
	room    Bytes        // for one tile
	kernels *kernelCache // of the whole image, or nil
}

// refineAll refines tiles whose cores cover a window.
func (t *tiler) refineAll(ctx context.Context, w field.Window, tiles []Tile, want Outputs) (_ *Result, err error) {
	whole := &Result{Shape: w.Shape, Meaning: t.Meaning}
	if err := whole.allocate(want); err != nil {
		return nil, err
	}
	before := 0 // steps of progress
	if len(tiles) > 1 && t.Rule == nil && !t.Params.byArgmax() {
		before = len(tiles)
		if t.Rule, err = t.tally(ctx, tiles, func(done int) { want.report(done, 2*len(tiles)) }); err != nil {
			return nil, err
		}
	}
	for i, tile := range tiles {
		if len(tiles) > 1 {
			dense.DropSpares()
			dropBuffers()
		}
		each := want.pooledFor(tile, t.Meaning.Labels)
		r, err := t.refine(ctx, tile, each)
		if err == nil && want.Sink != nil {
			err = want.Sink(tile, r)
		}
		if err != nil {
			return nil, err
		}
		whole.add(r, relative(tile.Core, w))
		pool.Put(each.LabelBuffer)
		pool.Put(each.ProbBuffer)
		want.report(before+i+1, before+len(tiles))
	}
	whole.findVanished()
	return whole, nil
}

// largePixels is the size from which two collections cost nothing beside a refinement.
const largePixels = 1 << 20

// dropBuffers empties the buffer pool, which takes two collections. The buffers
// of one stage or tile differ in size from the next's, and would lie idle beside them.
func dropBuffers() {
	runtime.GC()
	runtime.GC()
}

// refine returns the result for a tile's core. A tile whose lattices turn out
// larger than planned, as noise makes them, is halved before they are filled.
func (t *tiler) refine(ctx context.Context, tile Tile, want Outputs) (*Result, error) {
	problem, err := t.problem(ctx, t.input.crop(tile), tile, t.kernels)
	if err != nil {
		return nil, err
	}
	needed := Bytes(t.footprint(want, problem.densities) * float64(tile.Padded.Shape.Pixels()))
	if needed <= t.room {
		return t.solveTile(ctx, problem, tile, want)
	}
	problem.Close()
	counts, _ := cut(tile.Core.Shape, make([]int, len(tile.Core.Shape)), tile.Core.Shape.Pixels()-1)
	if want.needsWhole(t.Params) || counts.Pixels() == 1 || tile.Padded.Shape.Pixels() > 2*maxOverlap*tile.Core.Shape.Pixels() {
		budget := t.Params.Budget()
		return nil, tooLarge(fmt.Sprintf("the part of the image at %v", field.Shape(tile.Core.Origin)), budget-t.room+needed, budget)
	}
	// The halves are put together in the buffers that were meant for the tile.
	pixels, held := tile.Core.Shape.Pixels(), 2*len(want.LabelBuffer)+4*len(want.ProbBuffer)
	if want.LabelBuffer != nil {
		want.LabelBuffer = want.LabelBuffer[:pixels]
	}
	if want.ProbBuffer != nil {
		want.ProbBuffer = want.ProbBuffer[:pixels*t.Meaning.Labels]
	}
	want.Progress = nil
	halves := *t
	halves.kernels, halves.room = nil, t.room-Bytes(held)-(t.reserved(Input{}, want)-fixedBytes)
	return halves.refineAll(ctx, tile.Core, t.divide(tile.Core, counts), want)
}

// pooledFor returns the same wishes, with buffers from the pool for a padded tile.
func (o Outputs) pooledFor(t Tile, labels int) Outputs {
	if o.wantsProbs() {
		o.ProbBuffer = pool.Get[float32](labels * t.Padded.Shape.Pixels())
	}
	o.LabelBuffer, o.Sink = pool.Get[field.Label](t.Padded.Shape.Pixels()), nil
	return o
}

// RefineTile returns the result for a tile's core. The input covers just the
// padded tile, with the axes of the whole, and buffers in want must have room
// for that. With the iou or dice decision, call [Plan.Settle] first.
func (plan *Plan) RefineTile(ctx context.Context, t Tile, in Input, want Outputs) (result *Result, err error) {
	defer fault.Recover(&err)
	if plan.Rule == nil && !plan.Params.byArgmax() && !t.Padded.Shape.Equal(plan.Layout.Grid) {
		return nil, badSetting("decide is %s, which needs totals over the whole image; call Settle before RefineTile", plan.Params.Decide)
	}
	if plan.Params.searches() && !t.Core.Shape.Equal(plan.Layout.Grid) {
		return nil, badSetting("candidates and predictors need the whole image at once; leave them out, or use decide")
	}
	v, err := plan.viewsOf(in, t)
	if err != nil {
		return nil, err
	}
	problem, err := plan.problem(ctx, v, t, nil)
	if err != nil {
		return nil, err
	}
	want.Sink = nil
	return plan.solveTile(ctx, problem, t, want)
}

// solveTile closes the problem, and returns the result for the tile's core.
func (plan *Plan) solveTile(ctx context.Context, problem *Problem, t Tile, want Outputs) (*Result, error) {
	defer problem.Close()
	problem.Image.Release() // its kernels are built
	if t.Padded.Shape.Pixels() > largePixels {
		dropBuffers()
	}
	core := relative(t.Core, t.Padded)
	r, err := problem.solve(ctx, want, plan.ruleFor(t), core)
	if err == nil && !core.Shape.Equal(r.Shape) {
		r.trim(core)
	}
	return r, err
}

// ruleFor returns nil for a tile that sees everything, and so can decide for itself.
func (plan *Plan) ruleFor(t Tile) *decide.Rule {
	if t.Padded.Shape.Equal(plan.Layout.Grid) {
		return nil
	}
	return plan.Rule
}

// relative returns a window's place within another.
func relative(inner, outer field.Window) field.Window {
	inner.Origin = slices.Clone(inner.Origin)
	for axis, start := range outer.Origin {
		inner.Origin[axis] -= start
	}
	return inner
}
