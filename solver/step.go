package solver

import "math"

// StepRule says how far each iteration k moves: "constant", "harmonic",
// "inverse-sqrt", "length", "adaptive" or "line-search". Options.Step gives α.
type StepRule string

// The step rules. pgm, admm and emd take only the first three.
const (
	constantRule    StepRule = "constant"     // α
	harmonicRule    StepRule = "harmonic"     // α · 2/(k+2)
	inverseSqrtRule StepRule = "inverse-sqrt" // α / √(k+1)
	lengthRule      StepRule = "length"       // α / ‖p − x‖, at most 1
	adaptiveRule    StepRule = "adaptive"     // the minimum of an upper bound on the objective
	LineSearch      StepRule = "line-search"  // the minimum of the objective, regularizer included
)

var stepRules = []StepRule{constantRule, harmonicRule, inverseSqrtRule, lengthRule, adaptiveRule, LineSearch}

// scheduled reports whether the steps are known before the run.
func (s StepRule) scheduled() bool {
	return s == constantRule || s == harmonicRule || s == inverseSqrtRule
}

// stepAt returns the step of iteration k under a scheduled rule.
func (o *Options) stepAt(k int) float64 {
	switch {
	case len(o.Steps) > 0:
		return o.Steps[min(k, len(o.Steps)-1)]
	case o.StepRule == harmonicRule:
		return o.Step * 2 / float64(k+2)
	case o.StepRule == inverseSqrtRule:
		return o.Step / math.Sqrt(float64(k+1))
	}
	return o.Step
}

// unitSteps reports whether every step is 1, so that x is always the last p.
func (o *Options) unitSteps() bool {
	for _, step := range o.Steps {
		if step != 1 {
			return false
		}
	}
	return o.StepRule == constantRule && o.Step == 1
}

// adaptiveStep maximises αS − ½‖d‖²((L+σ)α² − σα), the least decrease that a
// step α along d can bring, over [0, 1]. curvature is L‖d‖² and convexity σ‖d‖².
func adaptiveStep(gap, curvature, convexity float64) float64 {
	if curvature <= 0 {
		return 1
	}
	// The gap is at least half the convexity, but for rounding errors.
	return min(1, (max(gap, convexity/2)+convexity/2)/(curvature+convexity))
}

// minimizeConvex returns the α in [0, 1] at which a convex function is least.
// It keeps the guess unless another point is lower by more than noise.
func minimizeConvex(f func(float64) float64, guess, noise float64) float64 {
	const (
		golden     = 0.3819660112501051
		resolution = 1e-3
	)
	// Golden-section search around the best point so far.
	low, high := 0.0, 1.0
	atGuess := f(guess)
	best, atBest := guess, atGuess
	for high-low > resolution {
		trial := best + golden*(high-best)
		if best-low > high-best {
			trial = best - golden*(best-low)
		}
		if value := f(trial); value < atBest {
			best, trial, atBest = trial, best, value
		}
		if trial < best {
			low = trial
		} else {
			high = trial
		}
	}
	if atBest < atGuess-noise {
		return best
	}
	return guess
}
