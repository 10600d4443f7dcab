package pipeline

import (
	"context"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/iou"
	"github.com/crfine/crfine/solver"
)

// Decision says how labels are chosen from probabilities. The zero value is the argmax.
type Decision struct {
	// Objective is what the labels maximise, if it is not nil.
	Objective *iou.Objective
	// Mix is the share of the network's probabilities in those that are chosen from.
	Mix float64
	// Rule, if set, holds the objective's totals for a whole image of which this is a tile.
	Rule *iou.Rule
}

// NeedsMarginals reports whether the labels differ from the solver's own rounding.
func (d Decision) NeedsMarginals() bool { return d.Objective != nil || d.Mix > 0 }

// Choose fills labels from the network's probabilities and the CRF's marginals,
// which are nil if there is no CRF. Only the valid pixels count, unless that is nil.
func (d Decision) Choose(ctx context.Context, labels []field.Label, network, marginals field.Source, valid []bool, threads int) error {
	beliefs, objective := d.beliefs(network, marginals), d.Objective
	if objective == nil {
		// No label is admitted or has a rival, so nothing moves from the argmax.
		objective = &iou.Objective{Presence: 1, Floor: 1}
	}
	switch {
	case d.Rule != nil:
		return d.Rule.Apply(ctx, beliefs, labels, threads)
	case valid == nil:
		return objective.Greedy(ctx, beliefs, labels, threads)
	}
	clear(labels)
	some := blockwise.Select(beliefs, valid)
	err := objective.Greedy(ctx, some, labels[:len(some.Pixels)], threads)
	for j, pixel := range slices.Backward(some.Pixels) {
		labels[pixel] = labels[j]
	}
	return err
}

// decide chooses labels from the marginals, which it releases, and leaves in probs what it chose from.
func (c *CRF) decide(ctx context.Context, d Decision, marginals *solver.Compact, labels []field.Label, probs *field.Field, threads int) error {
	defer marginals.Release()
	if probs != nil && d.Mix > 0 {
		start := adjusted{c.Unary, func(energies []float32, _ int) { vec.Softmax(energies, energies, -1) }}
		err := blockwise.Read(ctx, threads, d.beliefs(start, probs), func(_, block int, scratch []float32) {
			probs.WriteBlock(scratch, block)
		})
		if err != nil {
			return err
		}
	}
	if d.Rule != nil {
		d.Rule = d.Rule.Restrict(marginals.Labels)
	}
	err := d.Choose(ctx, labels, marginals.Start, marginals.Probs, c.Valid, threads)
	if err == nil && len(marginals.Labels) < c.Scores.Labels {
		for i, row := range labels {
			labels[i] = field.Label(marginals.Labels[row])
		}
	}
	return err
}

func (d Decision) beliefs(network, marginals field.Source) field.Source {
	switch {
	case marginals == nil || d.Mix == 1:
		return network
	case d.Mix == 0:
		return marginals
	}
	return mixture{marginals, network, float32(d.Mix)}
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
