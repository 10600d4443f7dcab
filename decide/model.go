// Package decide chooses the labelling that is expected to score best in IoU or
// Dice: from a map of probabilities, or from a CRF by way of diverse candidates
// and the Hamming balls around them (Ahmed, Tarlow and Batra 2015).
package decide

import (
	"context"

	"github.com/crfine/crfine/field"
)

// Model is what the predictors ask of a CRF, in which a labelling has
// probability proportional to exp(−energy/T). Energy and Ball are called from
// several goroutines at once, unless [Options.Threads] is 1.
type Model interface {
	// Size returns the number of nodes and of labels.
	Size() (nodes, labels int)
	// Areas returns the size of each node, or nil if all count as 1.
	Areas() []float32
	// NewSearch starts a search for low energies, with no penalties yet.
	NewSearch() (Search, error)
	// Energy returns the energy of a labelling.
	Energy(ctx context.Context, labels []field.Label) (float64, error)
	// Ball describes the labellings that differ from center at no more than
	// radius nodes, where 0 < radius < nodes. A nil center asks for all labellings.
	Ball(ctx context.Context, center []field.Label, radius int, temperature float64) (Ball, error)
}

// Search finds the best labelling of a model as penalties accumulate.
type Search interface {
	// Best returns a new slice with the labelling of lowest penalized energy.
	Best(ctx context.Context) ([]field.Label, error)
	// Penalize adds lambda to the unary energy of the label that each node has
	// in labels; with boundary set, only at nodes with a differently labelled
	// neighbour.
	Penalize(labels []field.Label, lambda float64, boundary bool) error
}

// Ball is a model's distribution over a set of labellings.
type Ball struct {
	// LogMass is the log of Σ exp(−energy/T) over the set.
	LogMass float64
	// Marginals holds the probability of each label at each node, within the set.
	Marginals *field.Field
	// Unconverged is set if inference stopped at its limit of iterations.
	Unconverged bool
}
