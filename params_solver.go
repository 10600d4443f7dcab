package crfine

import "github.com/crfine/crfine/solver"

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

func defaultSolverParams() SolverParams {
	return SolverParams{Solver: string(solver.MeanField), Iterations: 10, StepRule: autoStepRule, Rounding: string(solver.Nearest)}
}

// SolverOptions returns the settings as package solver takes them.
func (s SolverParams) SolverOptions() (solver.Options, error) {
	options := solver.Options{
		Method:     solver.Method(s.Solver),
		Iterations: s.Iterations,
		Lambda:     s.Lambda,
		Exponent:   s.Exponent,
		Step:       s.Step,
		Steps:      s.Steps,
		Tolerance:  s.Tolerance,
		Rounding:   solver.Rounding(s.Rounding),
	}
	if s.StepRule != autoStepRule {
		options.StepRule = solver.StepRule(s.StepRule)
	}
	return options, options.Validate()
}

func (s SolverParams) validate() error {
	_, err := s.SolverOptions()
	return err
}
