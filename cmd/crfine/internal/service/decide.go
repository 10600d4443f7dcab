package service

import (
	"context"
	"math"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
)

func init() { Register("decide", withArgs(decideLabels)) }

type decideLabelsArgs struct {
	Metric     string   `json:"metric"`
	MultiLabel bool     `json:"multilabel"`
	Presence   *float64 `json:"presence"`
	LabelAxis  string   `json:"label_axis"`
	Threads    int      `json:"threads"`
}

func decideLabels(ctx context.Context, call *Call, args decideLabelsArgs) (any, error) {
	metric, err := decide.ParseMetric(args.Metric)
	if err != nil {
		return nil, err
	}
	probs, err := call.Array("probs")
	if err != nil {
		return nil, err
	}
	d, err := crfine.Decide(ctx, probs, crfine.DecideOptions{
		Metric: metric, MultiLabel: args.MultiLabel, Presence: args.Presence, LabelAxis: args.LabelAxis, Threads: args.Threads,
	})
	if err != nil {
		return nil, err
	}
	outputLabels(call, "labels", d.Labels, d.Classes-1, d.Shape...)
	return nil, nil
}

// outputLabels returns labels up to highest in the narrowest type that holds them.
func outputLabels(call *Call, name string, labels []field.Label, highest int, shape ...int) {
	if highest > math.MaxUint8 {
		copy(Output[uint16](call, name, shape...), labels)
		return
	}
	narrow := Output[uint8](call, name, shape...)
	for i, label := range labels {
		narrow[i] = uint8(label)
	}
}
