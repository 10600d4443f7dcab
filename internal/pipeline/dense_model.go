package pipeline

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/solver"
)

// denseModel is a fully connected CRF on a grid, as a [decide.Model]. Every labelling
// and ball reuses the lattices of pairwise. Best labellings are the solver's, so
// they are local minima, and balls are found by mean field.
type denseModel struct {
	pairwise solver.Model
	unary    *field.Field
	// options, which has no buffers, finds the best labelling. Its Iterations and Threads also apply to balls.
	options solver.Options
	// best, if set, is the solver's labelling without penalties.
	best []field.Label
	// areas is what each pixel counts for in a score. Nil is 1 each.
	areas []float32
}

func (m *denseModel) Size() (nodes, labels int) { return m.unary.Size() }

func (m *denseModel) Areas() []float32 { return m.areas }

func (m *denseModel) Energy(ctx context.Context, labels []field.Label) (float64, error) {
	return solver.Energy(ctx, m.pairwise, m.unary, labels, m.options.Threads)
}

func (m *denseModel) Ball(ctx context.Context, center []field.Label, radius int, temperature float64) (decide.Ball, error) {
	result, logMass, err := solver.SolveBall(ctx, m.pairwise, m.unary, center, radius, temperature, m.options)
	if err != nil {
		return decide.Ball{}, err
	}
	return decide.Ball{LogMass: logMass, Marginals: result.Probs, Unconverged: result.Reason != solver.Converged}, nil
}

func (m *denseModel) NewSearch() (decide.Search, error) { return &denseSearch{model: m}, nil }

type denseSearch struct {
	model *denseModel
	// penalized is the unary energy, or nil until there are penalties.
	penalized *field.Field
}

// Best solves afresh each time. From the last labelling the pairwise terms
// would hold nearly every pixel where it was.
func (s *denseSearch) Best(ctx context.Context) ([]field.Label, error) {
	m, unary, options := s.model, s.penalized, s.model.options
	switch {
	case unary == nil && m.best != nil:
		return slices.Clone(m.best), ctx.Err()
	case unary == nil:
		unary = m.unary
	default:
		// Few beside the solver's own, as more find no better candidates.
		options.Iterations = min(options.Iterations, max(2, min(options.Iterations/3, 3)))
	}
	options.Labels = make([]field.Label, unary.Shape.Pixels())
	_, err := solver.Solve(ctx, m.pairwise, unary, options)
	return options.Labels, err
}

func (s *denseSearch) Penalize(labels []field.Label, lambda float64, boundary bool) error {
	if err := check.Labelling(labels, s.model, "pixel"); err != nil {
		return err
	}
	if !(math.Abs(lambda) <= field.Impossible) {
		return fmt.Errorf("the penalty is %v; expected a number within ±%g", lambda, field.Impossible)
	}
	if s.penalized == nil {
		s.penalized = new(*s.model.unary)
		s.penalized.Data = slices.Clone(s.penalized.Data)
	}
	var penalized []bool
	if boundary {
		penalized = boundaryOf(labels, s.penalized.Shape)
	}
	for start := 0; start < len(labels); {
		end := start + 1
		if !boundary {
			end = start + vec.RunLength(labels[start:])
		}
		if !boundary || penalized[start] {
			run := s.penalized.Plane(int(labels[start]))[start:end]
			vec.Affine(run, 1, run, float32(lambda))
		}
		start = end
	}
	return nil
}

// boundaryOf marks the pixels that are next to another label along some axis.
func boundaryOf(labels []field.Label, grid field.Shape) []bool {
	marks, stride := make([]bool, len(labels)), len(labels)
	for _, extent := range grid {
		span := stride
		stride /= extent
		for first := 0; first < len(labels); first += span {
			for i := first; i+stride < first+span; i++ {
				if labels[i] != labels[i+stride] {
					marks[i], marks[i+stride] = true, true
				}
			}
		}
	}
	return marks
}
