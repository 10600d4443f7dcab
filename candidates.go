package crfine

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/fault"
)

// Candidate is one of several diverse masks.
type Candidate = decide.Candidate

// plausibleGap is the most by which a label's unary energy may exceed the
// best, at some pixel, for it to take part: odds of 1 to 10.
const plausibleGap = 2.3

// followups returns the iterations for each candidate after the first: few
// beside the solver's own, as more find no better candidates.
func followups(iterations int) int { return min(iterations, max(2, min(iterations/3, 3))) }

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
func (pr *Problem) Plausible(ctx context.Context, first []field.Label) (m *Plausible, err error) {
	defer fault.Recover(&err)
	o := decide.DenseOptions{}
	if o.Solver, err = pr.Params.SolverOptions(); err != nil {
		return nil, fault.Tag(ErrSetting, err)
	}
	o.Solver.Threads, o.Followups = pr.Params.Threads, followups(o.Solver.Iterations)
	channels, err := pr.plausibleChannels(ctx, first)
	if err != nil {
		return nil, err
	}
	m = new(Plausible)
	rank := make([]field.Label, pr.Scores.Labels)
	for i, k := range channels {
		m.Channels, rank[k] = append(m.Channels, field.Label(k)), field.Label(i)
	}
	if first != nil {
		o.Best = (&Plausible{Channels: rank}).Restore(first)
	}
	unary := field.New(pr.Scores.Shape, len(channels))
	err = blockwise.Read(ctx, pr.Params.Threads, pr.Scores, func(_, block int, scratch []float32) {
		for i, k := range channels {
			copy(vec.Row(scratch, i), vec.Row(scratch, k))
		}
		unary.WriteBlock(scratch, block)
	})
	if err != nil {
		return nil, err
	}
	o.Areas = freezeInvalid(unary, pr.Image.Valid)
	pairwise, err := pr.Model.Restrict(channels)
	if err != nil {
		return nil, err
	}
	m.Model, err = decide.Dense(pairwise, unary, o)
	return m, err
}

// plausibleChannels lists the labels that come near the best somewhere, or are in first.
func (pr *Problem) plausibleChannels(ctx context.Context, first []field.Label) (channels []int, err error) {
	pixels, labels := pr.Scores.Size()
	plausible := make([]atomic.Bool, labels)
	err = blockwise.Read(ctx, pr.Params.Threads, pr.Scores, func(_, block int, scratch []float32) {
		start, end := field.BlockRange(block, pixels)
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
		if plausible[k].Load() || pr.Scores.OneChannel {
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

// predictorOptions returns the settings as package decide takes them.
func (pr *Problem) predictorOptions() decide.Options {
	p := pr.Params
	metric, _ := decide.ParseMetric(p.Decide) // IoU for argmax
	objective := decide.Guarded(metric)
	objective.Presence, objective.ObjectOnly, objective.PresentOnly = p.Presence, pr.Scores.OneChannel, true
	count := cmp.Or(p.Candidates, usualCandidates)
	o := decide.Options{
		Predictor: decide.DeltaEnum, Objective: objective, Candidates: count, Pool: 2 * count, Lambda: p.Diversity, Radius: p.BallRadius,
		Temperature: p.BallTemperature, WeightTemperature: p.WeightTemperature * float64(pr.Scores.Shape.Pixels()), Threads: p.Threads,
	}
	if p.predicts() {
		o.Predictor = decide.Predictor(p.Predictor)
	}
	return o
}

// search adds the candidates to a result, whose labels are the first of them,
// and lets a predictor choose the labels anew.
func (pr *Problem) search(ctx context.Context, r *Result) error {
	model, err := pr.Plausible(ctx, r.Labels)
	if err != nil {
		return err
	}
	session, o := decide.NewSession(model.Model), pr.predictorOptions()
	prediction, err := session.Predict(ctx, o)
	if err != nil {
		return err
	}
	if pr.Params.predicts() {
		copy(r.Labels, model.Restore(prediction.Labels))
	}
	if pr.Params.Candidates == 0 {
		return nil
	}
	if prediction.Candidates == nil {
		o.Predictor = decide.DeltaEnum
		if prediction, err = session.Predict(ctx, o); err != nil {
			return err
		}
	}
	for _, c := range prediction.Candidates {
		c.Labels = model.Restore(c.Labels)
		pr.restoreIDs(c.Labels)
		r.Candidates = append(r.Candidates, c)
	}
	return nil
}
