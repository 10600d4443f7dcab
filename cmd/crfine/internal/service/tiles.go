package service

import (
	"context"
	"runtime/debug"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/input"
)

// These calls refine an image that Python reads piece by piece. They keep no
// state, so each may run on another machine.
func init() {
	Register("unflattened", withArgs(unflattened))
	Register("inspect", inspect)
	Register("refine-windows", refineWindows)
	Register("tiles", tiles)
	Register("tally-tile", tallyTile)
	Register("merge-tallies", withArgs(mergeTallies))
	Register("refine-tile", refineTile)
}

const (
	// mostDefaultBudget caps the budget of work that is in tiles anyway: larger ones are hardly faster.
	mostDefaultBudget = 2 << 30
	// writeValues bounds the results that Python is handed at once.
	writeValues = 1 << 21
)

type unflattenedArgs struct {
	Choice
	Image, Scores []int
}

// unflattened returns the shape that flat scores need to be read by windows, and null for others.
func unflattened(_ context.Context, _ *Call, args unflattenedArgs) (any, error) {
	p, err := args.Params()
	layout, _ := p.Match(args.Image, args.Scores, nil) // the values may yet settle what the shapes leave open
	return layout.Unflattened, err
}

// inspect returns the plan, which Python only hands back, and what Python must know of it.
func inspect(ctx context.Context, call *Call) (any, error) {
	var args struct {
		Choice
		// Costly says that the scores have yet to be computed.
		Costly bool
	}
	in, err := call.argsAndInput(&args)
	if err != nil {
		return nil, err
	}
	p, err := args.Params()
	if err != nil {
		return nil, err
	}
	if p.Memory == 0 {
		p.Memory = min(p.Budget(), mostDefaultBudget)
	}
	// They are not computed only to be checked.
	p.Trusted = args.Costly && (p.Kind == field.Logits || p.Kind == field.Energies)
	plan, err := crfine.Inspect(ctx, in, p)
	if err != nil {
		return nil, err
	}
	return map[string]any{
		"engine": plan, "layout": plan.Layout, "kind": plan.Meaning.Kind, "ids": idsOf(plan.Meaning),
		"bands": len(plan.Scaling.Low), "budget": int64(p.Budget()), "needs_rule": p.Decide != "argmax",
		"multilabel": plan.Meaning.Multilabel, "reading": readingOf(plan.Reading),
	}, nil
}

// refineWindows refines a whole input, and has Python write the results. Held
// is what Python takes of the budget.
func refineWindows(ctx context.Context, call *Call) (any, error) {
	var args struct {
		Plan    crfine.Plan
		Probs   bool
		Held    int64
		Threads int
	}
	in, err := call.argsAndInput(&args)
	if err != nil {
		return nil, err
	}
	in.Held = crfine.Bytes(args.Held)
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(int64(args.Plan.Params.Budget() - in.Held)))
	r, err := args.Plan.Refine(ctx, in, crfine.Outputs{
		Probs: args.Probs,
		Sink:  func(t crfine.Tile, r *crfine.Result) error { return call.write(t.Core, r) },
		Progress: func(done, tiles int) {
			_ = call.ask("progress", map[string]int{"done": done, "tiles": tiles}, nil, nil) // fails only if Python is gone
		},
	})
	if err != nil {
		return nil, err
	}
	return map[string]any{"changed": r.Changed, "vanished": append([]field.Label{}, r.Vanished...), "tiles": r.Tiles}, nil
}

// write hands Python the result for a window, some rows at a time.
func (c *Call) write(w field.Window, r *crfine.Result) error {
	width, planes := w.Shape[1:].Pixels(), 0
	if r.Probs != nil {
		planes = r.Probs.Channels
	}
	rows := max(1, writeValues/(width*(input.Masks(r.Meaning)+planes)))
	for top := 0; top < w.Shape[0]; top += rows {
		strip := field.Window{
			Origin: append([]int{w.Origin[0] + top}, w.Origin[1:]...),
			Shape:  append(field.Shape{min(rows, w.Shape[0]-top)}, w.Shape[1:]...),
		}
		start, pixels := top*width, strip.Shape.Pixels()
		give := func(errand *Call) {
			labels := pool.Get[field.Label](input.Masks(r.Meaning) * pixels)
			defer pool.Put(labels)
			for k := range input.Masks(r.Meaning) {
				copy(labels[k*pixels:], r.Labels[k*w.Shape.Pixels()+start:][:pixels])
			}
			outputMask(errand, labels, r.Meaning, strip.Shape)
			if planes > 0 {
				probs := Output[float32](errand, "probs", append([]int{planes}, strip.Shape...)...)
				for k := range planes {
					copy(probs[k*pixels:], r.Probs.Plane(k)[start:][:pixels])
				}
			}
		}
		if err := c.ask("write", map[string]any{"window": strip}, give, nil); err != nil {
			return err
		}
	}
	return nil
}

// tiles pads the given cores. Given none, it cuts the image to fit the budget.
func tiles(ctx context.Context, call *Call) (any, error) {
	var args struct {
		Plan    crfine.Plan
		Cores   []field.Window
		Threads int
	}
	if err := call.Args(&args); err != nil {
		return nil, err
	}
	if args.Cores == nil {
		return args.Plan.Tiles(ctx, crfine.Input{}, crfine.Outputs{Sink: func(crfine.Tile, *crfine.Result) error { return nil }})
	}
	list, err := make([]crfine.Tile, len(args.Cores)), error(nil)
	for i := 0; i < len(list) && err == nil; i++ {
		list[i], err = args.Plan.Tile(args.Cores[i])
	}
	return list, err
}

type tileArgs struct {
	Plan    crfine.Plan
	Tile    crfine.Tile
	Threads int
}

// tallyTile takes crops for one tile, and returns its part of the decision's totals.
func tallyTile(ctx context.Context, call *Call) (any, error) {
	var args tileArgs
	in, err := call.argsAndInput(&args)
	if err != nil {
		return nil, err
	}
	return args.Plan.Tally(ctx, args.Tile, in)
}

type mergeTalliesArgs struct {
	Plan    *crfine.Plan
	Tallies []string
	Threads int
}

// mergeTallies merges tallies in order. It returns their total, and the plan with the total's rule.
func mergeTallies(_ context.Context, _ *Call, args mergeTalliesArgs) (any, error) {
	total, err := args.Plan.Merge(args.Tallies...)
	return map[string]any{"total": total, "plan": args.Plan}, err
}

// refineTile takes crops for one tile, and returns the labels of its core.
func refineTile(ctx context.Context, call *Call) (any, error) {
	var args tileArgs
	in, err := call.argsAndInput(&args)
	if err != nil {
		return nil, err
	}
	want := crfine.Outputs{LabelBuffer: pool.Get[field.Label](input.Masks(args.Plan.Meaning) * args.Tile.Padded.Shape.Pixels())}
	defer pool.Put(want.LabelBuffer)
	r, err := args.Plan.RefineTile(ctx, args.Tile, in, want)
	if err == nil {
		outputMask(call, r.Labels, r.Meaning, r.Shape)
	}
	return nil, err
}

func (c *Call) argsAndInput(args any) (crfine.Input, error) {
	if err := c.Args(args); err != nil {
		return crfine.Input{}, err
	}
	return c.refineInput()
}
