package crfine

import (
	"context"
	"slices"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/solver"
)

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
