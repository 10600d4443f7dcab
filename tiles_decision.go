package crfine

import (
	"context"
	"slices"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fault"
)

// tally takes the decision's totals in a first run of the CRF over the tiles.
// Totals hardly depend on what happens at seams, so it goes without margins.
func (t *tiler) tally(ctx context.Context, tiles []Tile, progress func(done int)) (*decide.Rule, error) {
	tally := decide.NewTally(t.Meaning.Labels, t.Params.objective(t.Meaning.OneChannel))
	undecided := *t
	undecided.Params.Decide, undecided.Params.Mix = "argmax", new(t.Params.NetworkShare())
	for i, tile := range tiles {
		dropBuffers()
		if err := undecided.addTo(ctx, tally, t.pad(tile.Core, make([]int, len(tile.Core.Shape)))); err != nil {
			return nil, err
		}
		progress(i + 1)
	}
	return tally.Rule(), nil
}

// addTo counts the probabilities of a tile's pixels that have data.
func (t *tiler) addTo(ctx context.Context, tally *decide.Tally, tile Tile) error {
	want := Outputs{Probs: true}.pooledFor(tile, t.Meaning.Labels)
	defer pool.Put(want.LabelBuffer)
	defer pool.Put(want.ProbBuffer)
	r, err := t.refine(ctx, tile, want)
	if err != nil {
		return err
	}
	v := t.input.crop(tile)
	valid, err := field.ValidUnder(ctx, v.image, v.valid, r.Shape, t.Scaling, t.Params.reading())
	switch {
	case err != nil:
		return err
	case valid == nil:
		return tally.Add(ctx, r.Probs, t.Params.Threads)
	case slices.Contains(valid, true):
		return tally.Add(ctx, selectPixels(r.Probs, valid), t.Params.Threads)
	}
	return nil
}

// Settle sets plan.Rule, if the decision needs one, by refining a regular sample
// of the whole input: a million pixels are plenty. The sampled scores may again
// be coarser than the sampled image. [Plan.Refine] needs no such call.
func (plan *Plan) Settle(ctx context.Context, sample Input) (err error) {
	defer fault.Recover(&err)
	v, err := newViews(plan.Layout, sample)
	if err != nil || plan.Params.byArgmax() {
		return err
	}
	small := &tiler{Plan: *plan, input: v, room: plan.Params.Budget() - fixedBytes}
	small.Layout.Grid, small.Layout.Coarse = v.image.Shape[1:], v.scores.Shape[1:]
	// The sample's pixels are larger, so the kernels span fewer of them.
	small.Params.Spacing = plan.Params.inPixels([]float64{1}, len(plan.Layout.Grid))
	for axis, perUnit := range small.Params.Spacing {
		small.Params.Spacing[axis] = float64(plan.Layout.Grid[axis]) / float64(small.Layout.Grid[axis]) / perUnit
	}
	tiles, err := small.Tiles(ctx, sample, Outputs{Probs: true, Sink: func(Tile, *Result) error { return nil }})
	if err == nil {
		plan.Rule, err = small.tally(ctx, tiles, func(int) {})
	}
	return err
}
