package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/schedule"
	"github.com/crfine/crfine/learn"
)

func init() {
	Register("layer-forward", withArgs(layerForward))
	Register("layer-backward", withArgs(layerBackward))
}

type layerArgs struct {
	Choice
	// Key names the batch's tapes. Without one, none are kept.
	Key *int `json:"key"`
	// Wanted names the gradients to return: "logits", or settings.
	Wanted []string `json:"wanted"`
}

// layerForward takes "images" (B, C, grid…) and float32 "logits" (B, K, grid…)
// to the log-probabilities "output".
func layerForward(ctx context.Context, call *Call, args layerArgs) (any, error) {
	run := func() (tapes, error) {
		return forward(ctx, call, args, func(shape []int) []float32 { return Output[float32](call, "output", shape...) })
	}
	if args.Key == nil {
		_, err := run()
		return nil, err
	}
	_, err := Cached(call, *args.Key, run)
	return nil, err
}

var errNoTapes = errors.New("the tapes are gone")

// layerBackward takes "upstream" to the wanted gradients. If the tapes are gone
// it asks for the inputs, and given those it records them again.
func layerBackward(ctx context.Context, call *Call, args layerArgs) (any, error) {
	upstream, shape, err := Input[float32](call, "upstream")
	if err != nil {
		return nil, err
	}
	batch, err := Cached(call, *args.Key, func() (tapes, error) {
		if !call.Has("logits") {
			return nil, errNoTapes
		}
		return forward(ctx, call, args, func([]int) []float32 { return make([]float32, len(upstream)) })
	})
	if err != nil {
		if errors.Is(err, errNoTapes) {
			return map[string]bool{"needs_inputs": true}, nil
		}
		return nil, err
	}
	// The next step of training needs the memory before Python reports the key gone.
	defer call.server.cache.drop(*args.Key)
	var logits []float32
	if slices.Contains(args.Wanted, "logits") {
		logits = Output[float32](call, "logits", shape...)
	}
	kernels := slices.ContainsFunc(args.Wanted, func(name string) bool { return strings.HasSuffix(name, "_compatibility") })
	shares := make([]learn.Gradient, len(batch))
	err = schedule.Run(ctx, 0, 0, schedule.All(len(batch)), func(i int, _ *schedule.Share) (err error) {
		batch[i].pass.FixedSteps = !slices.Contains(args.Wanted, "steps")
		shares[i], err = batch[i].pass.Backward(ctx, itemOf(upstream, shape, i), itemOf(logits, shape, i), kernels)
		return err
	})
	sum := learn.Gradient{}
	for _, share := range shares {
		sum.Add(share)
	}
	for name, values := range sum {
		copy(Output[float64](call, name, len(values)), values)
	}
	return map[string]bool{"needs_inputs": false}, err
}

// tapes holds what the backward pass needs of each image of a batch.
type tapes []struct {
	problem *crfine.Problem
	pass    *learn.Pass
}

// Release is called when the cache drops the batch.
func (t tapes) Release() {
	for _, item := range t {
		if item.pass != nil {
			item.pass.Release()
			item.problem.Close()
		}
	}
}

func forward(ctx context.Context, call *Call, args layerArgs, allocate func(shape []int) []float32) (tapes, error) {
	p, err := args.Params()
	if err != nil {
		return nil, err
	}
	images, err := call.Array("images")
	if err != nil {
		return nil, err
	}
	logits, shape, err := Input[float32](call, "logits")
	if err != nil {
		return nil, err
	}
	batch, output := make(tapes, shape[0]), allocate(shape)
	p.Kind, p.LabelAxis, p.BandAxis, p.Volume, p.Flat = field.Logits, "first", "first", len(shape) == 5, len(shape) == 4
	// The whole batch is held until the backward pass, so running fewer at once would save nothing.
	err = schedule.Run(ctx, 0, 0, schedule.All(len(batch)), func(i int, share *schedule.Share) error {
		p := p
		p.Threads = share.Threads
		layer, err := learn.LayerOf(p)
		if err != nil {
			return err
		}
		in := crfine.Input{Image: input.Item(images, i), Scores: itemOf(logits, shape, i).Array()}
		problem, err := crfine.NewProblem(ctx, in, p)
		if err != nil {
			return fmt.Errorf("image %d of the batch: %w", i, err)
		}
		if args.Key == nil {
			err = layer.Forward(ctx, problem.Model, problem.Unary, itemOf(output, shape, i))
		} else {
			batch[i].problem = problem
			batch[i].pass, err = learn.Forward(ctx, problem, itemOf(output, shape, i))
		}
		if batch[i].pass == nil {
			problem.Close()
		}
		return err
	})
	if err != nil {
		batch.Release()
	}
	return batch, err
}

// itemOf returns one image's part of values with the axes (batch, channels, grid…), or nil for nil.
func itemOf(values []float32, shape []int, i int) *field.Field {
	if values == nil {
		return nil
	}
	size := len(values) / shape[0]
	return &field.Field{Shape: shape[2:], Channels: shape[1], Data: values[i*size:][:size]}
}
