package solver

import (
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Bounds is what the theory of regularized Frank-Wolfe guarantees for a run.
type Bounds struct {
	// Smoothness is L: f − (L/2)‖·‖² is concave. Convexity is σ: g − (σ/2)‖·‖²
	// is convex. Diameter is Ω, the greatest distance between two solutions.
	Smoothness float64 `json:"smoothness"`
	Convexity  float64 `json:"convexity"`
	Diameter   float64 `json:"diameter"`
	// Decrease is how far the objective fell below its first value. The proofs
	// hold with it in place of the unknown distance to the optimum.
	Decrease float64 `json:"decrease"`
	// LeastGap is the least gap of any iterate, and Gap is the bound on it: the
	// lowest entry of the table of rates that applies. Gap is nil where the
	// table is silent: for pgm, admm and emd, without a step, and for steps
	// or a start that leave the simplex.
	LeastGap float64  `json:"least_gap"`
	Gap      *float64 `json:"gap,omitempty"`
	// Relaxation is the range of what the solver adds to E. Rounding is 0 for
	// "descent", and what Nearest can cost otherwise. If the run found the global
	// minimum of its objective, the energy of its labels exceeds the least
	// possible by at most their sum.
	Relaxation float64 `json:"relaxation"`
	Rounding   float64 `json:"rounding"`
}

func (r *run) bounds(path []Iterate) (*Bounds, error) {
	b := &Bounds{Convexity: r.split.g.Convexity(), Diameter: math.Sqrt(2 * float64(r.pixels)), LeastGap: path[0].Gap}
	var err error
	if b.Smoothness, err = r.smoothness(); err != nil {
		return nil, err
	}
	var steps []float64
	for _, point := range path[1:] {
		b.Decrease = max(b.Decrease, path[0].Objective-point.Objective)
		b.LeastGap = min(b.LeastGap, point.Gap)
		steps = append(steps, point.Step)
	}
	if methods[r.Method].split != nil && r.sumsToOne && len(steps) > 0 && slices.Min(steps) >= 0 && slices.Max(steps) <= 1 {
		if gap := b.rate(r.StepRule, r.Step, steps, path); finite(gap) {
			b.Gap = &gap
		}
	}
	b.Relaxation = r.relaxationRange()
	if r.Rounding == Nearest {
		b.Rounding, err = r.nearestRoundingCost()
	}
	return b, err
}

// rate looks up the table of rates. The row for concave f is the row for convex
// g with L = 0.
func (b *Bounds) rate(rule StepRule, alpha float64, steps []float64, path []Iterate) float64 {
	delta, l, sigma, diameter := b.Decrease, b.Smoothness, b.Convexity, b.Diameter
	count, omega := float64(len(steps)), sigma/(l+sigma)
	// The entries for constant and diminishing steps are cases of these sums.
	var sum, squares, excess, weight float64
	for _, step := range steps {
		sum += step
		squares += step * step
		excess += step * max(0, (l+sigma)*step-sigma)
		weight += step * min(1, 2-step/omega)
	}
	bound := (delta + diameter*diameter/2*min(l*squares, excess)) / sum
	if sigma > 0 && slices.Max(steps) < 2*omega {
		bound = min(bound, delta/weight)
	}
	// Once the steps are below ω, each brings its whole share of the gap.
	from := len(steps)
	for tail := 0.0; from > 0 && steps[from-1] <= omega; from-- {
		tail += steps[from-1]
		if tail > 0 {
			bound = min(bound, max(0, path[from-1].Objective-path[len(steps)].Objective)/tail)
		}
	}
	switch rule {
	case lengthRule:
		alpha = min(alpha, diameter)
		bound = min(bound, delta*diameter/(alpha*count)+l*diameter*alpha/2)
		if sigma > 0 {
			root := delta/(alpha*count) + (l+sigma)*alpha/2
			bound = min(bound, root*root/(2*sigma))
		}
	case adaptiveRule, LineSearch:
		// Line search may step further than the adaptive rule, and still do as well.
		bound = max(2*delta/count, diameter*math.Sqrt(2*l*delta/count))
		if sigma > 0 {
			bound = min(bound, delta/(omega*count))
		}
	}
	return bound
}

// relaxationRange returns max − min of g + h over the simplices.
func (r *run) relaxationRange() float64 {
	if r.split.spread != nil {
		return r.split.spread()
	}
	return float64(r.pixels) * spreadOf(r.split.g, r.labels)
}

// spreadOf returns max − min of a regularizer at one pixel. Being convex, it is
// greatest at a vertex.
func spreadOf(g Regularizer, labels int) float64 {
	x := make([]float32, labels*field.BlockSize)
	g.Minimize(x)
	vec.ClearPadding(x, 1)
	least, spread := g.Value(x, 1), 0.0
	for k := range labels {
		clear(x)
		x[k*field.BlockSize] = 1
		spread = max(spread, g.Value(x, 1)-least)
	}
	return spread
}

// nearestRoundingCost is √(n(1 − 1/K))·(‖u‖ + √n‖P‖): the furthest that
// rounding can move x, times the steepest that E can be.
func (r *run) nearestRoundingCost() (float64, error) {
	low, high, err := r.spectrum(false)
	if err != nil {
		return 0, err
	}
	squares := r.newTotal()
	err = r.each(func(w *worker) {
		// Scaled, so that the squares of forbidding energies do not overflow.
		vec.Scale(w.a, 0x1p-30, r.unaryOf(w))
		squares[w.block] = float64(vec.Dot(w.a, w.a)) * 0x1p60
	})
	n := float64(r.pixels)
	return math.Sqrt(n*(1-1/float64(r.labels))) * (math.Sqrt(squares.sum()) + math.Sqrt(n)*max(-low, high)), err
}
