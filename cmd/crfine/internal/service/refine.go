package service

import (
	"cmp"
	"context"
	"runtime/debug"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/input"
)

func init() { Register("refine", withParams(refine)) }

type refineArgs struct {
	Choice
	Key  int
	Want struct {
		Energy, Trace, Bounds bool
		// Probs is nil to have them unless they alone would need a channel for each of many ids.
		Probs *bool
	}
}

// refine keeps the image's kernels if it is given a key.
func refine(ctx context.Context, call *Call, args refineArgs, p crfine.Params) (any, error) {
	in, err := call.refineInput()
	if err != nil {
		return nil, err
	}
	plan, err := crfine.Inspect(ctx, in, p)
	if err != nil {
		return nil, err
	}
	if args.Key != 0 {
		prepared, _ := Cached(call, args.Key, func() (*crfine.Prepared, error) { return crfine.Prepare(in), nil })
		in = prepared.Input(in.Scores, in.Pins)
	}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(int64(p.Budget())))

	grid := plan.Layout.Grid
	want := crfine.Outputs{Energy: args.Want.Energy, Trace: args.Want.Trace, Bounds: args.Want.Bounds}
	want.LabelBuffer = pool.Get[field.Label](input.Masks(plan.Meaning) * grid.Pixels())
	defer pool.Put(want.LabelBuffer)
	if *cmp.Or(args.Want.Probs, new(!plan.SharesChannels(want))) {
		want.ProbBuffer = Output[float32](call, "probs", append([]int{plan.Meaning.Labels}, grid...)...)
	}
	r, err := plan.Refine(ctx, in, want)
	if err != nil {
		return nil, err
	}
	outputMask(call, r.Labels, r.Meaning, grid)
	return map[string]any{
		"ids": idsOf(r.Meaning), "vanished": append([]field.Label{}, r.Vanished...), "changed": r.Changed,
		"iterations": r.Iterations, "reason": r.Reason, "tiles": r.Tiles, "energy": r.Energy, "trace": r.Trace, "bounds": r.Bounds,
		"settings": plan.Params, "reading": readingOf(plan.Reading), "candidates": outputCandidates(call, r.Candidates, input.HighestID(r.Meaning), grid),
	}, nil
}

// refineInput returns "image" and "scores", with "pins" and "valid" if they came.
func (c *Call) refineInput() (in crfine.Input, err error) {
	if in.Image, err = c.Array("image"); err != nil {
		return in, err
	}
	if in.Scores, err = c.Array("scores"); err != nil {
		return in, err
	}
	if in.Pins, err = c.optional("pins"); err != nil {
		return in, err
	}
	in.Valid, err = c.optional("valid")
	return in, err
}

func (c *Call) optional(name string) (*field.Array, error) {
	if !c.Has(name) {
		return nil, nil
	}
	a, err := c.Array(name)
	return &a, err
}

// outputMask adds "labels" to the reply, with an axis for the channels of multilabel scores.
func outputMask(call *Call, labels []field.Label, m field.Meaning, shape field.Shape) {
	if m.Multilabel {
		shape = append(field.Shape{m.Labels}, shape...)
	}
	outputLabels(call, "labels", labels, input.HighestID(m), shape...)
}

// idsOf returns the id of each label.
func idsOf(m field.Meaning) []field.Label {
	ids := make([]field.Label, m.Labels)
	for k := range ids {
		ids[k] = m.ID(k)
	}
	return ids
}
