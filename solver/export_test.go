package solver

import "slices"

// CCCPRegularizer exposes the g of cccp's split.
func CCCPRegularizer(rho float64) Regularizer { return stiffEntropy(rho) }

const (
	CCCP            = concaveConvex
	ConvexFW        = convexFW
	PowerFW         = powerFW
	BinaryEntropyFW = binaryEntropyFW
	PGM             = proximalGradient
	ADMM            = alternating
	PGD             = projectedGradient
	EMD             = mirrorDescent
	Constant        = constantRule
	Harmonic        = harmonicRule
	InverseSqrt     = inverseSqrtRule
	Length          = lengthRule
	Adaptive        = adaptiveRule
	Descent         = descent
	IterationLimit  = iterationLimit
	MaxIterations   = maxIterations
)

type (
	Euclidean     = euclidean
	Power         = power
	BinaryEntropy = binaryEntropy
	None          = unregularized
)

func StepRules() []StepRule { return slices.Clone(stepRules) }

var Differentiable = differentiable
