package solver

import (
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// The concave-convex procedure moves P's curvature ρ from f to g:
// f = E − (ρ/2)‖x‖² is concave, so whole steps descend whatever P is, and
// g = Σ x log x + (ρ/2)‖x‖². If E is concave already, this is mean field.
func init() {
	methods[concaveConvex] = definition{split: func(r *run) (split, error) {
		rho, err := r.topEigenvalue()
		if rho == 0 {
			return split{g: Entropy{1}}, err
		}
		spread := func() float64 { return float64(r.pixels) * spreadOf(Entropy{1}, r.labels) }
		return split{g: stiffEntropy(rho), h: spherical(-rho), spread: spread}, err
	}}
}

// stiffEntropy is Σ x log x + (ρ/2)‖x‖², and its value is ρ.
type stiffEntropy float64

// Minimize solves ρp + log p = τ − c.
func (rho stiffEntropy) Minimize(block []float32) {
	scratch := pool.Get[float32](2 * len(block))
	defer pool.Put(scratch)
	vec.OmegaSimplex(block, block, scratch, -1, float32(rho))
}

func (rho stiffEntropy) Value(block []float32, pixels int) float64 {
	return Entropy{1}.Value(block, pixels) + euclidean{float64(rho)}.Value(block, pixels)
}

func (rho stiffEntropy) Convexity() float64 { return 1 + float64(rho) }
