package solver

import (
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

func init() {
	methods[powerFW] = regularized(func(o Options) Regularizer { return power{o.Lambda, o.Exponent} })
}

// Beyond these exponents, float32 cannot resolve the subproblem.
const minExponent, maxExponent = 1.01, 4.0

// power is the ℓp regularizer r = (λ/q) Σ x^q, for an Exponent q from 1.01 to 4.
// It is euclidean at q = 2, and nears [Entropy] with weight λ(q − 1) as q nears 1.
type power struct{ Lambda, Exponent float64 }

// Minimize is max(0, (τ − c)/λ)^(1/(q−1)).
func (p power) Minimize(block []float32) {
	vec.PowerSimplex(block, block, float32(-1/p.Lambda), float32(1/(p.Exponent-1)))
}

// Value implements [Regularizer].
func (p power) Value(block []float32, _ int) float64 {
	powers := pool.Get[float32](len(block))
	defer pool.Put(powers)
	vec.Log(powers, block)
	vec.Scale(powers, float32(p.Exponent), powers)
	vec.Exp(powers, powers)
	return p.Lambda / p.Exponent * float64(vec.Sum(powers))
}

// Convexity is the least of r″ = λ(q − 1)x^(q−2) on [0, 1].
func (p power) Convexity() float64 {
	if p.Exponent > 2 {
		return 0
	}
	return p.Lambda * (p.Exponent - 1)
}
