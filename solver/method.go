package solver

import (
	"maps"
	"slices"
)

// Method names a solver: "mf", "fw", "l2fw", "efw", "lpfw", "befw", "cccp",
// "convex-fw", "pgd", "pgm", "admm" or "emd". docs/solver-theory.md defines them.
type Method string

// The methods. All but the last three are regularized Frank-Wolfe.
const (
	MeanField         Method = "mf"        // entropic Frank-Wolfe with λ = 1
	FrankWolfe        Method = "fw"        // no regularizer
	EuclideanFW       Method = "l2fw"      // r = (λ/2)‖x‖²
	EntropicFW        Method = "efw"       // see Entropy
	powerFW           Method = "lpfw"      // r = (λ/q) Σ x^q
	binaryEntropyFW   Method = "befw"      // r = λ Σ x log x + (1 − x) log(1 − x)
	concaveConvex     Method = "cccp"      // the concave-convex procedure on mean field's objective
	convexFW          Method = "convex-fw" // Frank-Wolfe on a convex relaxation
	projectedGradient Method = "pgd"       // projected gradient descent
	proximalGradient  Method = "pgm"       // the fast proximal gradient method (FISTA)
	alternating       Method = "admm"      // the alternating direction method of multipliers
	mirrorDescent     Method = "emd"       // entropic mirror descent
)

// Methods lists the names of all solvers, sorted.
func Methods() []Method { return slices.Sorted(maps.Keys(methods)) }

// methods is filled by the file that defines each one.
var methods = map[Method]definition{}

// definition has either a split, for the Frank-Wolfe loop, or an algorithm.
type definition struct {
	split     func(r *run) (split, error)
	algorithm func(r *run) algorithm
	lambda    float64  // the default, if not 1
	stepRule  StepRule // the default, if not constantRule
}

// regularized defines Frank-Wolfe with f = E and g = r.
func regularized(build func(o Options) Regularizer) definition {
	return definition{split: func(r *run) (split, error) { return split{g: build(r.Options)}, nil }}
}

// algorithm is a solver, written as what it does to one block.
type algorithm interface {
	// start is shown the first iterate, which is then multiplied by P.
	start(w *worker, x []float32)
	// update is the first sweep of an iteration. It is given the product that
	// the sweep before asked for, and shows its iterate to the run's monitor.
	update(w *worker, product []float32) (next []float32)
	// complete makes any further sweeps of the iteration, and returns its α.
	// Either it or update passes the new iterate through run.deliver.
	complete() (step float64, err error)
}

func (r *run) newAlgorithm() (algorithm, error) {
	if r.Regularizer != nil {
		return newFrankWolfe(r, split{g: r.Regularizer})
	}
	method := methods[r.Method]
	if method.split == nil {
		return method.algorithm(r), nil
	}
	s, err := method.split(r)
	if err != nil {
		return nil, err
	}
	return newFrankWolfe(r, s)
}
