package solver

import (
	"github.com/crfine/crfine/internal/engine/vec"
)

// Regularizer is a convex function r of one pixel's probabilities, which
// Frank-Wolfe adds to the energy at every pixel.
//
// Its methods work on blocks of [field.BlockSize] pixels, with label k of pixel
// j at block[k*field.BlockSize+j], and are called from several goroutines.
type Regularizer interface {
	// Minimize replaces each pixel's costs c by the probabilities p for which
	// ⟨c, p⟩ + r(p) is least.
	Minimize(block []float32)
	// Value returns the sum of r over the first pixels of the block. The rest
	// of the block is zeros.
	Value(block []float32, pixels int) float64
	// Convexity returns a σ ≥ 0 for which r − (σ/2)‖·‖² is convex on the simplex.
	Convexity() float64
}

func init() {
	methods[FrankWolfe] = regularized(func(Options) Regularizer { return unregularized{} })
	methods[EuclideanFW] = regularized(func(o Options) Regularizer { return euclidean{o.Lambda} })
	methods[MeanField] = regularized(func(Options) Regularizer { return Entropy{1} })
	entropic := regularized(func(o Options) Regularizer { return Entropy{o.Lambda} })
	entropic.lambda = 0.7
	methods[EntropicFW] = entropic
}

// unregularized is r = 0, which gives plain Frank-Wolfe. It is the lasso too, since the
// ℓ1 norm is constant on the simplex.
type unregularized struct{}

// Minimize puts all weight on the first of the cheapest labels.
func (unregularized) Minimize(block []float32) { vec.Vertex(block, block) }

// Value implements [Regularizer].
func (unregularized) Value([]float32, int) float64 { return 0 }

// Convexity implements [Regularizer].
func (unregularized) Convexity() float64 { return 0 }

// euclidean is r = (λ/2)‖x‖². Its solutions have exact zeros.
type euclidean struct{ Lambda float64 }

// Minimize projects −c/λ on the simplex.
func (e euclidean) Minimize(block []float32) { vec.ProjectSimplex(block, block, float32(-1/e.Lambda)) }

// Value implements [Regularizer].
func (e euclidean) Value(block []float32, _ int) float64 {
	return e.Lambda / 2 * float64(vec.Dot(block, block))
}

// Convexity implements [Regularizer].
func (e euclidean) Convexity() float64 { return e.Lambda }

// Entropy is r = λ Σ x log x. With λ = 1 it gives mean field.
type Entropy struct{ Lambda float64 }

// Minimize is softmax(−c/λ).
func (e Entropy) Minimize(block []float32) { vec.Softmax(block, block, float32(-1/e.Lambda)) }

// Value implements [Regularizer].
func (e Entropy) Value(block []float32, _ int) float64 { return e.Lambda * float64(vec.XLogX(block)) }

// Convexity implements [Regularizer].
func (e Entropy) Convexity() float64 { return e.Lambda }
