package crfine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/blockwise"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/vec"
)

// Candidate is one of several diverse masks.
type Candidate = decide.Candidate

// CandidateParams asks the CRF for diverse masks, and says how to weigh them.
type CandidateParams struct {
	Candidates        int     `toml:"candidates" help:"how many diverse masks to return, with their weights and expected IoU"`
	Diversity         float64 `toml:"diversity" help:"energy that each candidate adds to its own labels before the next is found"`
	WeightTemperature float64 `toml:"weight_temperature" help:"energy per pixel that makes one candidate e times less likely than another"`
	Predictor         string  `toml:"predictor" choices:"none|map|crf-greedy|crf-enum|delta-enum|mass-enum|c3rf-enum|c3rf-greedy" help:"choose the mask by the CRF's own belief; decide then only names the metric"`
	BallRadius        float64 `toml:"ball_radius" help:"share of the pixels that may differ from a candidate, for mass-enum and c3rf"`
	BallTemperature   float64 `toml:"ball_temperature" help:"temperature of the marginals that predictors use"`
}

const (
	noPredictor   = "none"
	maxCandidates = 100
	// usualCandidates is how many a predictor chooses from unless it is told.
	usualCandidates = 10
	// plausibleGap is the most by which a label's unary energy may exceed the
	// best, at some pixel, for it to take part: odds of 1 to 10.
	plausibleGap = 2.3
)

// followups returns the iterations for each candidate after the first: few
// beside the solver's own, as more find no better candidates.
func followups(iterations int) int { return min(iterations, max(2, min(iterations/3, 3))) }

func defaultCandidateParams() CandidateParams {
	return CandidateParams{Diversity: 0.2, WeightTemperature: 0.03, Predictor: noPredictor, BallRadius: 0.02, BallTemperature: 4}
}

func (c CandidateParams) validate() error {
	switch {
	case c.Candidates < 0 || c.Candidates > maxCandidates:
		return fmt.Errorf("candidates is %d; expected 0 to %d", c.Candidates, maxCandidates)
	case !(c.Diversity > 0 && c.Diversity <= 100):
		return fmt.Errorf("diversity is %g; expected an energy above 0, up to 100", c.Diversity)
	case !(c.WeightTemperature >= 1e-12 && c.WeightTemperature <= 1e6):
		return fmt.Errorf("weight_temperature is %g; expected 1e-12 to 1e6", c.WeightTemperature)
	case c.predicts() && !slices.Contains(decide.Predictors(), decide.Predictor(c.Predictor)):
		return fmt.Errorf("predictor is %q; expected %s or one of %v", c.Predictor, noPredictor, decide.Predictors())
	case !(c.BallRadius >= 0 && c.BallRadius <= 1):
		return fmt.Errorf("ball_radius is %g; expected a share from 0 to 1", c.BallRadius)
	case !(c.BallTemperature >= 1e-3 && c.BallTemperature <= 1e3):
		return fmt.Errorf("ball_temperature is %g; expected 0.001 to 1000", c.BallTemperature)
	}
	return nil
}

func (c CandidateParams) predicts() bool { return c.Predictor != noPredictor }

// searches reports whether the CRF is asked for more than one solution, which
// takes the whole image at once.
func (c CandidateParams) searches() bool { return c.Candidates > 0 || c.predicts() }

// searchBytes returns the memory that the search takes for each pixel, if every label is plausible.
func (c CandidateParams) searchBytes(labels int) int {
	if !c.searches() {
		return 0
	}
	count, fields := cmp.Or(c.Candidates, usualCandidates), 2
	if c.predicts() {
		fields += 2 * count
	}
	return 8*count + 4*fields*labels
}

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

// PredictorOptions returns the settings as package decide takes them.
func (pr *Problem) PredictorOptions() decide.Options {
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
	session, o := decide.NewSession(model.Model), pr.PredictorOptions()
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
		named := &Result{Meaning: r.Meaning, Labels: model.Restore(c.Labels)}
		pr.restoreIDs(named)
		c.Labels = named.Labels
		r.Candidates = append(r.Candidates, c)
	}
	return nil
}
