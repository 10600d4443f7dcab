package crfine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/crfine/crfine/decide"
)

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
