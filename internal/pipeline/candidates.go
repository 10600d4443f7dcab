package pipeline

import (
	"context"
	"sync/atomic"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/solver"
)

// Search asks the CRF for more than one solution.
type Search struct {
	Solver  solver.Options
	Options decide.Options
	// Predicts lets the predictor choose the labels, and Lists returns the candidates.
	Predicts, Lists bool
}

// plausibleGap is the most by which a label's unary energy may exceed the
// best, at some pixel, for it to take part: odds of 1 to 10.
const plausibleGap = 2.3

// Plausible is a problem's CRF, over only the labels that could occur, as the
// predictors of package decide take it.
type Plausible struct {
	decide.Model
	// Channels holds the channel of the scores that each label of the model stands for.
	Channels []field.Label
}

// Restore returns a labelling of the model as one of the scores' channels.
func (m *Plausible) Restore(labels []field.Label) []field.Label {
	restored := make([]field.Label, len(labels))
	for i, label := range labels {
		restored[i] = m.Channels[label]
	}
	return restored
}

// Plausible returns the model for predictors. It is valid until Close. The
// labelling first, by channel, stands for its best one; it may be nil.
func (c *CRF) Plausible(ctx context.Context, options solver.Options, first []field.Label) (m *Plausible, err error) {
	channels, err := c.plausibleChannels(ctx, first, options.Threads)
	if err != nil {
		return nil, err
	}
	m = new(Plausible)
	rank := make([]field.Label, c.Scores.Labels)
	for i, k := range channels {
		m.Channels, rank[k] = append(m.Channels, field.Label(k)), field.Label(i)
	}
	unary := field.New(c.Scores.Shape, len(channels))
	model := &denseModel{unary: unary, options: options}
	if first != nil {
		model.best = (&Plausible{Channels: rank}).Restore(first)
	}
	err = blockwise.Read(ctx, options.Threads, c.Unary, func(_, block int, scratch []float32) {
		for i, k := range channels {
			copy(vec.Row(scratch, i), vec.Row(scratch, k))
		}
		unary.WriteBlock(scratch, block)
	})
	if err != nil {
		return nil, err
	}
	m.Model, model.areas = model, freezeInvalid(unary, c.Valid)
	model.pairwise, err = c.Model.Restrict(channels)
	return m, err
}

// plausibleChannels lists the labels that come near the best somewhere, or are in first.
func (c *CRF) plausibleChannels(ctx context.Context, first []field.Label, threads int) (channels []int, err error) {
	pixels, labels := c.Scores.Size()
	plausible := make([]atomic.Bool, labels)
	err = blockwise.Read(ctx, threads, c.Unary, func(_, block int, scratch []float32) {
		start, end := vec.BlockRange(block, pixels)
		var least [field.BlockSize]float32
		vec.MinRows(least[:], scratch)
		for k := range plausible {
			if gaps := vec.Row(scratch, k)[:end-start]; !plausible[k].Load() {
				if vec.Sub(gaps, gaps, least[:end-start]); vec.Min(gaps) <= plausibleGap {
					plausible[k].Store(true)
				}
			}
		}
	})
	for _, k := range first {
		if !plausible[k].Load() {
			plausible[k].Store(true)
		}
	}
	for k := range plausible {
		// An object and its background stay two labels, as only the second is scored.
		if plausible[k].Load() || c.Scores.OneChannel {
			channels = append(channels, k)
		}
	}
	return channels, err
}

// freezeInvalid leaves each pixel without data only its likeliest label, and
// returns areas that keep it out of every score.
func freezeInvalid(unary *field.Field, valid []bool) (areas []float32) {
	if valid == nil {
		return nil
	}
	areas = make([]float32, len(valid))
	for i, ok := range valid {
		if ok {
			areas[i] = 1
			continue
		}
		for best, at := i, i+len(valid); at < len(unary.Data); at += len(valid) {
			loser := at
			if unary.Data[at] < unary.Data[best] {
				best, loser = at, best
			}
			unary.Data[loser] = 2 * field.Impossible
		}
	}
	return areas
}

// search finds diverse masks, of which labels is the first, and lets a predictor choose labels anew.
func (c *CRF) search(ctx context.Context, s Search, labels []field.Label) (candidates []decide.Candidate, err error) {
	model, err := c.Plausible(ctx, s.Solver, labels)
	if err != nil {
		return nil, err
	}
	session := decide.NewSession(model.Model)
	prediction, err := session.Predict(ctx, s.Options)
	if err != nil {
		return nil, err
	}
	if s.Predicts {
		copy(labels, model.Restore(prediction.Labels))
	}
	if !s.Lists {
		return nil, nil
	}
	if prediction.Candidates == nil {
		s.Options.Predictor = decide.DeltaEnum
		if prediction, err = session.Predict(ctx, s.Options); err != nil {
			return nil, err
		}
	}
	for _, candidate := range prediction.Candidates {
		candidate.Labels = model.Restore(candidate.Labels)
		c.restoreIDs(c.Scores.Meaning, candidate.Labels)
		candidates = append(candidates, candidate)
	}
	return candidates, nil
}
