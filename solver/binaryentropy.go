package solver

import (
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

func init() {
	methods[binaryEntropyFW] = regularized(func(o Options) Regularizer { return binaryEntropy{o.Lambda} })
}

// binaryEntropy is r = λ Σ x log x + (1 − x) log(1 − x).
type binaryEntropy struct{ Lambda float64 }

// Minimize is sigmoid((τ − c)/λ).
func (b binaryEntropy) Minimize(block []float32) {
	vec.SigmoidSimplex(block, block, float32(-1/b.Lambda))
}

// Value implements [Regularizer].
func (b binaryEntropy) Value(block []float32, _ int) float64 {
	complement := pool.Get[float32](len(block))
	defer pool.Put(complement)
	vec.Affine(complement, -1, block, 1)
	return b.Lambda * (float64(vec.XLogX(block)) + float64(vec.XLogX(complement)))
}

// Convexity is the least of r″ = λ/(x(1 − x)).
func (b binaryEntropy) Convexity() float64 { return 4 * b.Lambda }
