package learn

import (
	"cmp"
	"errors"
	"slices"

	"github.com/crfine/crfine/decide"
)

// Grid is the settings that a comparison of predictors chooses from, and how.
type Grid struct {
	// Predictors defaults to all. MAP is always added, as the baseline.
	Predictors []decide.Predictor
	// Base holds the settings that do not vary: the objective, the number of
	// candidates, the pool, Boundary and Disjoint.
	Base decide.Options
	// Every combination of these is tried. An empty list tries the default.
	Lambdas, Temperatures, WeightTemperatures, Radii []float64

	Scoring    Scoring
	Validation Validation
}

// Setting is one point of a grid. What a predictor does not read is 0.
type Setting struct {
	Lambda            float64 `json:"diversity"`
	Temperature       float64 `json:"temperature"`
	WeightTemperature float64 `json:"weight_temperature"`
	Radius            float64 `json:"radius"`
}

// trial is one predictor at one setting.
type trial struct {
	predictor decide.Predictor
	Setting
}

func (g Grid) options(t trial) decide.Options {
	o := g.Base
	o.Predictor, o.Lambda, o.Temperature, o.WeightTemperature, o.Radius = t.predictor, t.Lambda, t.Temperature, t.WeightTemperature, t.Radius
	return o
}

// Validate returns an error that names the first bad setting, if any.
func (g Grid) Validate() error {
	if _, err := g.Validation.split(2); err != nil {
		return err
	}
	_, err := g.trials()
	return errors.Join(err, g.Scoring.validate())
}

// trials lists each distinct trial once, with MAP first. The order is that in
// which a [decide.Session] computes no ball twice.
func (g Grid) trials() ([]trial, error) {
	predictors := g.Predictors
	if len(predictors) == 0 {
		predictors = decide.Predictors()
	}
	orDefault := func(values []float64) []float64 {
		if len(values) == 0 {
			return []float64{0}
		}
		return values
	}
	trials := []trial{{predictor: decide.MAP}}
	seen := map[trial]bool{trials[0]: true}
	for _, temperature := range orDefault(g.Temperatures) {
		for _, radius := range orDefault(g.Radii) {
			for _, lambda := range orDefault(g.Lambdas) {
				for _, weightTemperature := range orDefault(g.WeightTemperatures) {
					for _, predictor := range predictors {
						o := g.options(trial{predictor, Setting{lambda, temperature, weightTemperature, radius}})
						if err := o.Validate(); err != nil {
							return nil, err
						}
						o = o.Effective()
						if t := (trial{o.Predictor, Setting{o.Lambda, o.Temperature, o.WeightTemperature, o.Radius}}); !seen[t] {
							trials, seen[t] = append(trials, t), true
						}
					}
				}
			}
		}
	}
	return trials, nil
}

// sizes returns the numbers of candidates at which curves are drawn, up to the full number.
func (g Grid) sizes() []int {
	full := cmp.Or(g.Base.Candidates, decide.Options{}.Effective().Candidates)
	sizes := slices.DeleteFunc([]int{1, 2, 3, 5, 10, 20, 50, 100, 200, 500}, func(size int) bool { return size >= full })
	return append(sizes, full)
}
