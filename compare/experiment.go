// Package compare runs the experiment of Lê-Huu and Alahari (2021) on any data:
// several solvers minimise the same dense CRFs, and are compared by energy, time
// and accuracy.
//
// An [Experiment] measures one image at a time, so a data set need not fit in
// memory, and then summarises the measurements.
package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/solver"
)

// Preset has the kernels of the paper's experiment.
const Preset = "frank-wolfe"

// Options chooses what is compared.
type Options struct {
	// Solvers lists solver names, each followed by any of its settings, as in
	// "efw:lambda=0.3" or "mf:step=0.5:step_rule=harmonic". Nil is
	// those of [DefaultOptions].
	Solvers []string `json:"solvers"`
	// Lambdas are the regularizer weights to try with each of l2fw, efw, lpfw
	// and befw that is among the solvers. Nil is those of [DefaultOptions].
	Lambdas []float64 `json:"lambdas"`
}

// DefaultOptions returns every solver, with efw at both of the paper's weights, and
// weights from nearly plain Frank-Wolfe to beyond mean field.
func DefaultOptions() Options {
	return Options{
		Solvers: []string{"pgd", "pgm", "admm", "mf", "fw", "efw", "efw:lambda=0.3", "l2fw", "lpfw", "befw", "cccp", "convex-fw", "emd"},
		Lambdas: []float64{0.03, 0.1, 0.3, 0.7, 1, 2},
	}
}

// Experiment is a set of solvers, and the model that they all minimise.
type Experiment struct {
	params  crfine.Params
	entries []entry
	// swept are the entries that are also run at each of lambdas.
	swept   []entry
	lambdas []float64
}

type entry struct {
	name     string
	settings crfine.SolverParams
}

// NewExperiment checks the options. The kernels and the number of iterations
// come from p. The solver that p names keeps p's other solver settings, and the
// rest start from their defaults.
func NewExperiment(p crfine.Params, o Options) (*Experiment, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	if o.Solvers == nil {
		o.Solvers = DefaultOptions().Solvers
	}
	if o.Lambdas == nil {
		o.Lambdas = DefaultOptions().Lambdas
	}
	if len(o.Solvers) == 0 {
		return nil, fault.Errorf(crfine.ErrSetting, "the list of solvers is empty; expected some of %v", solver.Methods())
	}
	p.Iterations, p.Decide, p.Mix, p.Candidates, p.Predictor = p.Fixed().Iterations, "argmax", nil, 0, "none"
	e := &Experiment{params: p, lambdas: slices.Compact(slices.Sorted(slices.Values(o.Lambdas)))}
	for _, lambda := range e.lambdas {
		if err := (solver.Options{Regularizer: solver.Entropy{Lambda: lambda}}).Validate(); err != nil {
			return nil, fault.Errorf(crfine.ErrSetting, "in lambdas, %w", err)
		}
	}
	for i, name := range o.Solvers {
		if slices.Contains(o.Solvers[:i], name) {
			return nil, fault.Errorf(crfine.ErrSetting, "the solver %q is listed twice", name)
		}
		settings, err := parseSolver(p, name)
		if err != nil {
			return nil, fmt.Errorf("solver %q: %w", name, err)
		}
		e.entries = append(e.entries, entry{name, settings})
		sameMethod := func(other entry) bool { return other.settings.Solver == settings.Solver }
		if len(e.lambdas) > 0 && hasLambda(solver.Method(settings.Solver)) && !slices.ContainsFunc(e.swept, sameMethod) {
			e.swept = append(e.swept, entry{settings.Solver, settings})
		}
	}
	return e, nil
}

func hasLambda(method solver.Method) bool {
	return slices.Contains([]solver.Method{solver.EuclideanFW, solver.EntropicFW, "lpfw", "befw"}, method)
}

// ownSettings are those in which solvers may differ. The others would give them
// unequal models, or traces of unequal length.
var ownSettings = []string{"lambda", "exponent", "step", "step_rule"}

func parseSolver(p crfine.Params, name string) (none crfine.SolverParams, err error) {
	parts := strings.Split(name, ":")
	if parts[0] != p.Solver {
		defaults, err := crfine.Preset(Preset)
		if err != nil {
			return none, err
		}
		defaults.Solver, defaults.Iterations = parts[0], p.Iterations
		p.SolverParams = defaults.SolverParams
	}
	p.Tolerance, p.Rounding = 0, string(solver.Nearest)
	for _, part := range parts[1:] {
		key, value, _ := strings.Cut(part, "=")
		if key = strings.ReplaceAll(key, "-", "_"); !slices.Contains(ownSettings, key) {
			return none, fault.Errorf(crfine.ErrSetting, "found %q; expected NAME=VALUE with a name from %v", part, ownSettings)
		}
		if err := p.Set(key, value); err != nil {
			return none, err
		}
	}
	if parts[0] == "" {
		return none, fault.Errorf(crfine.ErrSetting, "the name is empty; expected one of %v", solver.Methods())
	}
	return p.SolverParams, p.Validate()
}
