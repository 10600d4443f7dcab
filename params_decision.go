package crfine

import (
	"context"
	"fmt"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
)

// DecisionParams says how labels are chosen from the CRF's marginals.
type DecisionParams struct {
	Decide   string   `toml:"decide" choices:"argmax|iou|dice" help:"give each pixel its likeliest label, or choose the mask with the best expected IoU or Dice"`
	Mix      *float64 `toml:"mix" help:"share of the network's probabilities mixed into the CRF's; if unset, 0 for argmax and 0.5 for iou and dice"`
	Presence float64  `toml:"presence" help:"for iou and dice, the probability that a label must exceed somewhere to be kept"`
}

func defaultDecisionParams() DecisionParams {
	return DecisionParams{Decide: "argmax", Presence: decide.Guarded(decide.IoU).Presence}
}

func (d DecisionParams) validate() error {
	if _, err := decide.ParseMetric(d.Decide); err != nil && !d.byArgmax() {
		return fmt.Errorf("decide is %q; expected argmax, iou or dice", d.Decide)
	}
	if mix := d.NetworkShare(); !(mix >= 0 && mix <= 1) {
		return fmt.Errorf("mix is %g; expected a share from 0 to 1", mix)
	}
	if !(d.Presence >= 0 && d.Presence <= 1) {
		return fmt.Errorf("presence is %g; expected a probability from 0 to 1", d.Presence)
	}
	return nil
}

func (d DecisionParams) byArgmax() bool { return d.Decide == "argmax" }

// NetworkShare returns Mix, or the value that stands for it if it is unset. A
// CRF's marginals alone are too sharp for an expected score to move any pixel.
func (d DecisionParams) NetworkShare() float64 {
	switch {
	case d.Mix != nil:
		return *d.Mix
	case d.byArgmax():
		return 0
	}
	return 0.5
}

// needsMarginals reports whether the labels differ from the solver's own rounding.
func (d DecisionParams) needsMarginals() bool { return !d.byArgmax() || d.NetworkShare() > 0 }

// objective returns what the decision maximises. Scores of one channel describe
// an object, whose background is not scored.
func (d DecisionParams) objective(oneChannel bool) decide.Objective {
	if d.byArgmax() {
		// No label is admitted or has a rival, so nothing moves from the argmax.
		return decide.Objective{Presence: 1, Floor: 1}
	}
	metric, _ := decide.ParseMetric(d.Decide) // validated
	o := decide.Guarded(metric)
	o.Presence, o.ObjectOnly = d.Presence, oneChannel
	return o
}

// Choose fills labels from the network's probabilities and the CRF's marginals,
// which are nil if there is no CRF. oneChannel says that the network gave only
// the probability of label 1.
func (d DecisionParams) Choose(ctx context.Context, labels []field.Label, network, marginals field.Source, oneChannel bool, threads int) error {
	if err := d.validate(); err != nil {
		return fault.Tag(ErrSetting, err)
	}
	return d.objective(oneChannel).Greedy(ctx, d.beliefs(network, marginals), labels, threads)
}
