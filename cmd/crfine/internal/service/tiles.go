package service

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
)

// These calls refine an image that Python reads piece by piece. They keep no
// state, so each may run on another machine.
func init() {
	Register("outline", outline)
	Register("plan", makePlan)
	Register("settle", settle)
	Register("tiles", tiles)
	Register("refine-tile", refineTile)
}

const (
	// settlePixels is the size of the sample that the iou and dice decisions are fitted to.
	settlePixels = 1 << 20
	// kindPixels is the size of the sample from which the kind of scores is told.
	kindPixels = 1 << 12
)

// outline says what follows from the shapes alone.
func outline(_ context.Context, call *Call) (any, error) {
	var args struct {
		Choice
		Image, Scores []int
		Ceiling       int64 // on the default budget, unless 0
	}
	if err := call.Args(&args); err != nil {
		return nil, err
	}
	p, err := args.Params()
	if err != nil {
		return nil, err
	}
	if p.Memory == 0 && args.Ceiling > 0 {
		p.Memory = min(p.Budget(), crfine.Bytes(args.Ceiling))
	}
	layout, err := p.Match(args.Image, args.Scores, nil)
	if err != nil {
		return nil, err
	}
	rough := crfine.Plan{Layout: layout, Meaning: field.Meaning{Labels: max(2, layout.Channels)}, Params: p}
	rough.Scaling.Low = make([]float64, layout.Bands)
	return map[string]any{
		"layout": layout, "params": p, "kind": p.Kind, "ranged": p.IntensityRange != nil, "alpha": p.Alpha,
		"image_step":  field.SampleStep(layout.Grid, field.SamplePixels),
		"scores_step": field.SampleStep(layout.Coarse, kindPixels),
		"at_once":     int64(p.Budget() / rough.Memory(crfine.Outputs{Probs: true})),
		"budget":      int64(p.Budget()),
		"threads":     runtime.GOMAXPROCS(0),
	}, nil
}

// makePlan takes samples at the outline's steps.
func makePlan(ctx context.Context, call *Call) (any, error) {
	var args struct {
		Layout field.Layout
		Params crfine.Params
	}
	sample, err := call.argsAndInput(&args)
	if err != nil {
		return nil, err
	}
	plan, err := crfine.NewPlan(ctx, args.Layout, sample, args.Params)
	if err != nil {
		return nil, err
	}
	needs := needs{Steps: map[string][]int{}, ImageStep: field.SampleStep(args.Layout.Grid, settlePixels)}
	if step := plan.StatsStep(); step != nil {
		needs.Steps["for_stats"], needs.Windows = step, plan.ThinWindows()
	}
	if plan.Params.Decide != "argmax" {
		needs.Steps["for_rule"] = field.SampleStep(args.Layout.Coarse, settlePixels)
	}
	return map[string]any{"plan": plan, "ids": idsOf(plan.Meaning), "needs": needs}, nil
}

// needs says what settle must be shown. Without Steps it need not be called.
type needs struct {
	ImageStep []int `json:"image_step"`
	// Steps names samples of the scores.
	Steps map[string][]int `json:"steps"`
	// Windows of the scores, all of one shape, come stacked as the array "crops".
	Windows []field.Window `json:"windows"`
}

// settle completes a plan with the totals that hold for the whole image.
func settle(ctx context.Context, call *Call) (any, error) {
	var args struct{ Plan *crfine.Plan }
	if err := call.Args(&args); err != nil {
		return nil, err
	}
	use := func(scores string, step func(context.Context, crfine.Input) error) error {
		if !call.Has(scores) {
			return nil
		}
		sample, err := call.refineInput(scores)
		if err != nil {
			return err
		}
		return step(ctx, sample)
	}
	if err := use("for_stats", args.Plan.RetakeStats); err != nil {
		return nil, err
	}
	err := use("crops", func(ctx context.Context, in crfine.Input) error {
		crops := make([]field.Array, in.Scores.Shape[0])
		for i := range crops {
			crops[i] = in.Scores.At(i)
		}
		return args.Plan.MeasureThinness(ctx, crops)
	})
	if err != nil {
		return nil, err
	}
	return args.Plan, use("for_rule", args.Plan.Settle)
}

// tiles pads the given cores. Given none, it cuts the image to fit the budget,
// of which Python needs Held bytes, and PerPixel more for each pixel of a tile.
func tiles(ctx context.Context, call *Call) (any, error) {
	var args struct {
		Plan     crfine.Plan
		Cores    []field.Window
		Probs    bool
		Held     int64
		PerPixel float64 `json:"per_pixel"`
	}
	if err := call.Args(&args); err != nil {
		return nil, err
	}
	plan, want := &args.Plan, crfine.Outputs{Probs: args.Probs, Sink: func(crfine.Tile, *crfine.Result) error { return nil }}
	budget := int64(plan.Params.Budget())
	engine := float64(plan.Memory(want)) / float64(plan.Layout.Grid.Pixels())
	held := float64(args.Held) + max(0, float64(budget-args.Held))*args.PerPixel/(args.PerPixel+engine)

	list, err := make([]crfine.Tile, len(args.Cores)), error(nil)
	if args.Cores == nil {
		list, err = plan.Tiles(ctx, crfine.Input{Held: crfine.Bytes(held)}, want)
	}
	for i := 0; i < len(args.Cores) && err == nil; i++ {
		list[i], err = plan.Tile(args.Cores[i])
	}
	return map[string]any{"tiles": list, "heap": budget - int64(held)}, err
}

// refineTile takes crops for one tile, and returns the results for its core.
func refineTile(ctx context.Context, call *Call) (any, error) {
	var args struct {
		Plan    crfine.Plan
		Tile    crfine.Tile
		Probs   bool
		Heap    int64 // negative for no limit
		Threads int
	}
	in, err := call.argsAndInput(&args)
	if err != nil {
		return nil, err
	}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(args.Heap))
	pixels, labels := args.Tile.Padded.Shape.Pixels(), args.Plan.Meaning.Labels
	want := crfine.Outputs{LabelBuffer: pool.Get[field.Label](pixels)}
	defer pool.Put(want.LabelBuffer)
	if args.Probs {
		want.ProbBuffer = pool.Get[float32](labels * pixels)
		defer pool.Put(want.ProbBuffer)
	}
	r, err := args.Plan.RefineTile(ctx, args.Tile, in, want)
	if err != nil {
		return nil, err
	}
	outputLabels(call, "labels", r.Labels, r.Meaning.HighestID(), r.Shape...)
	if args.Probs {
		copy(Output[float32](call, "probs", append([]int{labels}, r.Shape...)...), r.Probs.Data)
	}
	return map[string]any{"before": r.Before, "after": r.After, "changed": r.Changed}, nil
}

func (c *Call) argsAndInput(args any) (crfine.Input, error) {
	if err := c.Args(args); err != nil {
		return crfine.Input{}, err
	}
	return c.refineInput("scores")
}
