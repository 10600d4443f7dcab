package crfine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/internal/iou"
	"github.com/crfine/crfine/internal/pipeline"
	"github.com/crfine/crfine/solver"
)

// SolverParams chooses how the energy is minimised. A solver ignores the
// numbers that it has no use for, and 0 stands for a number's default.
type SolverParams struct {
	Solver     string    `toml:"solver" choices:"mf|fw|l2fw|efw|lpfw|befw|cccp|convex-fw|pgd|pgm|admm|emd" help:"how the energy is minimised"`
	Iterations int       `toml:"iterations" help:"the most steps the solver takes"`
	Lambda     float64   `toml:"lambda" help:"weight of the regularizer in l2fw, efw, lpfw and befw; 0 is 0.7 for efw and 1 for the others"`
	Exponent   float64   `toml:"exponent" help:"exponent of lpfw's regularizer, from 1.01 to 4; 0 is 1.5"`
	StepRule   string    `toml:"step_rule" choices:"auto|constant|harmonic|inverse-sqrt|length|adaptive|line-search" help:"how far each iteration moves; auto is constant, or line-search for convex-fw"`
	Step       float64   `toml:"step" help:"size of a step; below 1 it damps the solver; 0 is 1"`
	Steps      []float64 `toml:"steps" help:"a size for each iteration's step, in place of step_rule and step; the last is repeated"`
	Tolerance  float64   `toml:"tolerance" help:"stop once the conditional gradient norm per pixel is this small; 0 never stops early"`
	Rounding   string    `toml:"rounding" choices:"nearest|descent" help:"how probabilities become labels: the likeliest, or a way that never raises the energy"`
}

// autoStepRule leaves the step rule to the solver.
const autoStepRule = "auto"

// SolverOptions returns the settings as package solver takes them.
func (p Params) SolverOptions() (solver.Options, error) {
	s := p.Fixed().SolverParams
	options := solver.Options{
		Method:     solver.Method(s.Solver),
		Iterations: s.Iterations,
		Lambda:     s.Lambda,
		Exponent:   s.Exponent,
		Step:       s.Step,
		Steps:      s.Steps,
		Tolerance:  s.Tolerance,
		Rounding:   solver.Rounding(s.Rounding),
		Threads:    max(p.Threads, 0),
	}
	if s.StepRule != autoStepRule {
		options.StepRule = solver.StepRule(s.StepRule)
	}
	return options, options.Validate()
}

// DecisionParams says how labels are chosen from the CRF's marginals.
type DecisionParams struct {
	Decide   string   `toml:"decide" choices:"argmax|iou|dice" help:"give each pixel its likeliest label, or choose the mask with the best expected IoU or Dice"`
	Mix      *float64 `toml:"mix" help:"share of the network's probabilities mixed into the CRF's; if unset, 0 for argmax and 0.5 for iou and dice"`
	Presence float64  `toml:"presence" help:"for iou and dice, the probability that a label must exceed somewhere to be kept"`
}

func (d DecisionParams) validate() error {
	if _, err := decide.ParseMetric(d.Decide); err != nil && !d.byArgmax() {
		return fmt.Errorf("decide is %q; expected argmax, iou or dice", d.Decide)
	}
	if mix := d.networkShare(); !(mix >= 0 && mix <= 1) {
		return fmt.Errorf("mix is %g; expected a share from 0 to 1", mix)
	}
	if !(d.Presence >= 0 && d.Presence <= 1) {
		return fmt.Errorf("presence is %g; expected a probability from 0 to 1", d.Presence)
	}
	return nil
}

func (d DecisionParams) byArgmax() bool { return d.Decide == "argmax" }

// networkShare returns Mix, or the value that stands for it if it is unset. A
// CRF's marginals alone are too sharp for an expected score to move any pixel.
func (d DecisionParams) networkShare() float64 {
	switch {
	case d.Mix != nil:
		return *d.Mix
	case d.byArgmax():
		return 0
	}
	return 0.5
}

// decision is for scores of one channel, which describe an object whose background is not scored, or of more.
func (d DecisionParams) decision(oneChannel bool) pipeline.Decision {
	decision := pipeline.Decision{Mix: d.networkShare()}
	if !d.byArgmax() {
		decision.Objective = new(d.goal(oneChannel))
	}
	return decision
}

func (d DecisionParams) objective(oneChannel bool) decide.Objective {
	metric, _ := decide.ParseMetric(d.Decide) // IoU for argmax
	o := decide.Guarded(metric)
	o.Presence, o.ObjectOnly = d.Presence, oneChannel
	return o
}

// goal is the objective for a map of probabilities.
func (d DecisionParams) goal(oneChannel bool) iou.Objective {
	o := d.objective(oneChannel)
	return iou.Objective{Metric: iou.Metric(o.Metric), ObjectOnly: o.ObjectOnly, Presence: o.Presence, Floor: o.Floor}
}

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
)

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

// search returns nil unless the settings ask for candidates or a predictor.
func (p Params) search(options solver.Options, oneChannel bool, pixels int) *pipeline.Search {
	if !p.searches() {
		return nil
	}
	objective, count := p.objective(oneChannel), cmp.Or(p.Candidates, usualCandidates)
	objective.PresentOnly = true
	o := decide.Options{
		Predictor: decide.DeltaEnum, Objective: objective, Candidates: count, Pool: 2 * count, Lambda: p.Diversity, Radius: p.BallRadius,
		Temperature: p.BallTemperature, WeightTemperature: p.WeightTemperature * float64(pixels), Threads: p.Threads,
	}
	if p.predicts() {
		o.Predictor = decide.Predictor(p.Predictor)
	}
	return &pipeline.Search{Solver: options, Options: o, Predicts: p.predicts(), Lists: p.Candidates > 0}
}
