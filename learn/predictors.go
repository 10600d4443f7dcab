package learn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/jackknife"
	"github.com/crfine/crfine/metric"
)

// Problem is a model whose true labelling is known.
type Problem struct {
	// Name stands in errors.
	Name  string
	Model decide.Model
	// Count compares a labelling of the model's nodes with the truth.
	Count func(labels []field.Label) metric.Counts
	// Given, if not nil, returns the solutions to use for a λ in place of
	// DivMBest's, or nil to run DivMBest. For MAP, λ is 0.
	Given func(lambda float64) [][]field.Label
	// Done, if not nil, is called once the problem is no longer needed.
	Done func()
}

// Comparison is the outcome of [ComparePredictors]. Scores are in percent.
type Comparison struct {
	Scoring  Scoring `json:"scoring"`
	Problems int     `json:"problems"`
	// Validation holds the folds and repeats that were really used.
	Validation Validation                    `json:"validation"`
	Predictors map[decide.Predictor]*Outcome `json:"predictors"`
	// Oracle is the score if the truth picks among each problem's candidates, at the best λ.
	Oracle      float64 `json:"oracle"`
	OracleCurve []Point `json:"oracle_curve"`
}

// Outcome is how one predictor did, with its setting chosen by cross-validation.
type Outcome struct {
	// Score is that of the held-out predictions, and Gain is Score less MAP's.
	Score float64 `json:"score"`
	Gain  float64 `json:"gain"`
	// StandardError and GainError say how much the two would vary with other
	// problems of the same kind.
	StandardError float64 `json:"standard_error"`
	GainError     float64 `json:"gain_error"`
	// ShuffleError is the standard error of Score between repeats, on these same problems.
	ShuffleError float64 `json:"shuffle_error"`
	// Best is the setting to use from now on: the best on all the problems. Its
	// BestScore is not held out, and so flatters it.
	Best      Setting `json:"best"`
	BestScore float64 `json:"best_score"`
	// Unconverged is the share, from 0 to 1, of held-out predictions that used
	// a ball whose inference had not converged.
	Unconverged float64 `json:"unconverged"`
	// Classes holds the held-out IoU or Dice of each class in the truth.
	Classes map[int]float64 `json:"classes"`
	// Curve holds the held-out score with fewer candidates, at the same
	// settings. Its last point is the full number.
	Curve []Point `json:"curve"`
}

// Point is a score at some number of candidates, which is 0 for a predictor without any.
type Point struct {
	Candidates int     `json:"candidates"`
	Score      float64 `json:"score"`
	// Milliseconds is the median time of one prediction from scratch, on one core.
	Milliseconds float64 `json:"milliseconds,omitempty"`
}

// ComparePredictors cross-validates the predictors on so many problems, each of
// which it loads once. load is called from several goroutines, up to threads of
// them; 0 is all cores.
func ComparePredictors(ctx context.Context, problems int, load func(ctx context.Context, problem int) (Problem, error), g Grid, threads int) (*Comparison, error) {
	trials, err := g.trials()
	partitions, splitErr := g.Validation.split(problems)
	if err := errors.Join(err, splitErr, g.Scoring.validate()); err != nil {
		return nil, err
	}
	e := &experiment{Grid: g, trials: trials, sizes: g.sizes(), results: make([]results, problems)}
	// The cores are busy with whole problems, so each gets one.
	e.Base.Threads = 1
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err = parallel.For(ctx, threads, problems, func(_, i int) {
		problem, err := load(ctx, i)
		if err == nil {
			e.results[i], err = e.solve(ctx, problem)
		}
		if err != nil {
			fail(err)
		}
	})
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, err
	}
	return e.compare(partitions)
}

type experiment struct {
	Grid
	trials  []trial
	sizes   []int
	results []results // of each problem
}

// results holds all that is kept of one problem.
type results struct {
	// trials is indexed by trial, then by size. A predictor without candidates has one size.
	trials [][]prediction
	// candidates holds the counts of every candidate, by λ and size.
	candidates map[float64][][]metric.Counts
}

type prediction struct {
	counts      metric.Counts
	cost        time.Duration
	unconverged bool
}

// solve makes every prediction that the grid asks of one problem.
func (e *experiment) solve(ctx context.Context, problem Problem) (results, error) {
	if problem.Done != nil {
		defer problem.Done()
	}
	if problem.Model == nil || problem.Count == nil {
		return results{}, fmt.Errorf("problem %q lacks Model or Count", problem.Name)
	}
	// A session hands out one slice for each distinct candidate.
	counted := map[*field.Label]metric.Counts{}
	count := func(candidate []field.Label) metric.Counts {
		if _, known := counted[&candidate[0]]; !known {
			counted[&candidate[0]] = problem.Count(candidate)
		}
		return counted[&candidate[0]]
	}
	session := decide.NewSession(problem.Model)
	r := results{trials: make([][]prediction, len(e.trials)), candidates: map[float64][][]metric.Counts{}}
	for i, t := range e.trials {
		o := e.options(t)
		if problem.Given != nil {
			o.Given = problem.Given(t.Lambda)
		}
		for _, o.Candidates = range e.sizes {
			p, err := session.Predict(ctx, o)
			if err != nil {
				return r, fmt.Errorf("%s: %w", problem.Name, err)
			}
			result := prediction{cost: p.Cost, unconverged: p.Unconverged > 0}
			if p.Chosen >= 0 {
				result.counts = count(p.Labels)
			} else {
				result.counts = problem.Count(p.Labels)
			}
			r.trials[i] = append(r.trials[i], result)
			if p.Candidates == nil {
				break
			}
			if len(r.candidates[t.Lambda]) < len(e.sizes) {
				all := make([]metric.Counts, len(p.Candidates))
				for c, candidate := range p.Candidates {
					all[c] = count(candidate.Labels)
				}
				r.candidates[t.Lambda] = append(r.candidates[t.Lambda], all)
			}
		}
	}
	return r, nil
}

// counts returns the counts of some trials at one size, by trial and problem.
func (e *experiment) counts(trials []int, size int) [][]metric.Counts {
	counts := make([][]metric.Counts, len(trials))
	for i, t := range trials {
		counts[i] = make([]metric.Counts, len(e.results))
		for problem, r := range e.results {
			counts[i][problem] = r.trials[t][size].counts
		}
	}
	return counts
}

func (e *experiment) compare(partitions []partition) (*Comparison, error) {
	c := &Comparison{
		Scoring: e.Scoring, Problems: len(e.results), Predictors: map[decide.Predictor]*Outcome{},
		Validation: Validation{Folds: len(partitions[0]), Repeats: len(partitions), Seed: e.Validation.Seed},
	}
	lowest := e.counts([]int{0}, 0)
	baseline := choose(lowest, e.Scoring, partitions).heldOut(lowest, e.Scoring)
	if score, _ := baseline.score(); math.IsNaN(score) {
		return nil, fmt.Errorf("the truth holds nothing that %s can measure; is all of it void?", e.Scoring)
	}
	byPredictor := map[decide.Predictor][]int{}
	for i, t := range e.trials {
		byPredictor[t.predictor] = append(byPredictor[t.predictor], i)
	}
	for predictor, trials := range byPredictor {
		c.Predictors[predictor] = e.outcome(trials, partitions, baseline)
	}
	c.Oracle, c.OracleCurve = c.Predictors[decide.MAP].Score, make([]Point, 0, len(e.sizes))
	for lambda := range e.results[0].candidates {
		c.OracleCurve = c.OracleCurve[:len(e.sizes)]
		for size, candidates := range e.sizes {
			options := make([][]metric.Counts, c.Problems)
			for problem, r := range e.results {
				options[problem] = r.candidates[lambda][size]
			}
			c.OracleCurve[size] = Point{Candidates: candidates, Score: max(c.OracleCurve[size].Score, percent(oracle(options, e.Scoring)))}
			c.Oracle = c.OracleCurve[size].Score
		}
	}
	return c, nil
}

// percent gives 0 for a score that had nothing to measure.
func percent(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return 100 * score
}

// outcome cross-validates one predictor's trials.
func (e *experiment) outcome(trials []int, partitions []partition, baseline heldOut) *Outcome {
	sizes := len(e.results[0].trials[trials[0]])
	full := e.counts(trials, sizes-1)
	chosen := choose(full, e.Scoring, partitions)
	held := chosen.heldOut(full, e.Scoring)
	score, shuffleError := held.score()
	baseScore, _ := baseline.score()
	best := argmax(len(trials), func(i int) float64 { return e.Scoring.of(full[i]) })
	o := &Outcome{
		Score: percent(score), Gain: percent(score - baseScore), ShuffleError: percent(shuffleError),
		StandardError: percent(jackknife.StandardError(len(e.results), held.without)),
		GainError:     percent(jackknife.StandardError(len(e.results), func(i int) float64 { return held.without(i) - baseline.without(i) })),
		Best:          e.trials[trials[best]].Setting, BestScore: percent(e.Scoring.of(full[best])), Classes: held.classes(),
	}
	for k, score := range o.Classes {
		o.Classes[k] = percent(score)
	}
	for size := range sizes {
		var costs []time.Duration
		unconverged := 0.0
		for _, settings := range chosen {
			for problem, setting := range settings {
				p := e.results[problem].trials[trials[setting]][size]
				if costs = append(costs, p.cost); p.unconverged {
					unconverged++
				}
			}
		}
		slices.Sort(costs)
		score, _ := chosen.heldOut(e.counts(trials, size), e.Scoring).score()
		point := Point{Score: percent(score), Milliseconds: 1000 * costs[len(costs)/2].Seconds()}
		if o.Best.Lambda != 0 {
			point.Candidates = e.sizes[size]
		}
		o.Curve, o.Unconverged = append(o.Curve, point), unconverged/float64(len(costs))
	}
	return o
}
