package crfine

import (
	"context"
	"fmt"
	"slices"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/blockwise"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/pool"
	"github.com/crfine/crfine/internal/vec"
	"github.com/crfine/crfine/solver"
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

// beliefs returns the probabilities that labels are chosen from. Nil marginals
// mean that there is no CRF.
func (d DecisionParams) beliefs(network, marginals field.Source) field.Source {
	switch share := d.NetworkShare(); {
	case marginals == nil || share == 1:
		return network
	case share == 0:
		return marginals
	default:
		return mixture{marginals, network, float32(share)}
	}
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

// decide chooses labels from the marginals, which it releases, and leaves in
// r.Probs what it chose from.
func (pr *Problem) decide(ctx context.Context, r *Result, marginals *solver.Compact, rule *decide.Rule) error {
	defer marginals.Release()
	p := pr.Params
	if r.Probs != nil && p.NetworkShare() > 0 {
		all := p.beliefs(pr.Scores.Probabilities(), r.Probs)
		err := blockwise.Read(ctx, p.Threads, all, func(_, block int, scratch []float32) {
			r.Probs.WriteBlock(scratch, block)
		})
		if err != nil {
			return err
		}
	}
	beliefs := p.beliefs(marginals.Start(), marginals.Probs())
	var err error
	if rule != nil {
		err = rule.Restrict(marginals.Labels).Apply(ctx, beliefs, r.Labels, p.Threads)
	} else {
		err = pr.decideWhole(ctx, beliefs, r.Labels)
	}
	if err == nil && len(marginals.Labels) < r.Meaning.Labels {
		for i, row := range r.Labels {
			r.Labels[i] = field.Label(marginals.Labels[row])
		}
	}
	return err
}

func (pr *Problem) decideWhole(ctx context.Context, beliefs field.Source, labels []field.Label) error {
	objective, threads := pr.Params.objective(pr.Scores.OneChannel), pr.Params.Threads
	if pr.Image.Valid == nil {
		return objective.Greedy(ctx, beliefs, labels, threads)
	}
	// Pixels without data must not count towards the totals.
	clear(labels)
	some := selectPixels(beliefs, pr.Image.Valid)
	if err := objective.Greedy(ctx, some, labels[:len(some.pixels)], threads); err != nil {
		return err
	}
	for j, pixel := range slices.Backward(some.pixels) {
		labels[pixel] = labels[j]
	}
	return nil
}

// mixture is (1−share)·Source + share·other.
type mixture struct {
	field.Source
	other field.Source
	share float32
}

func (m mixture) ReadBlock(dst []float32, block int) {
	other := pool.Get[float32](len(dst))
	defer pool.Put(other)
	m.Source.ReadBlock(dst, block)
	m.other.ReadBlock(other, block)
	vec.Axpby(dst, 1-m.share, dst, m.share, other)
}
