package decide

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/solver"
)

// DenseOptions configures [Dense].
type DenseOptions struct {
	// Solver finds the best labelling. Its Iterations and Threads also apply to
	// balls. Its outputs and its start are ignored.
	Solver solver.Options
	// Best, if the caller has it already, is the solver's labelling without penalties.
	Best []field.Label
	// Followups is the number of iterations for each labelling after the first.
	// The default is that of Solver.
	Followups int
	// Areas is what each pixel counts for in a score. Nil is 1 each.
	Areas []float32
}

// Dense returns a fully connected CRF on a grid as a [Model]. Every labelling
// and ball reuses the lattices of pairwise. Best labellings are the solver's, so
// they are local minima, and balls are found by mean field.
//
// Memory grows with the number of labels, so leave out those that cannot occur.
func Dense(pairwise solver.Model, unary *field.Field, o DenseOptions) (Model, error) {
	if pairwise == nil || unary == nil {
		return nil, errors.New("a dense model needs both pairwise terms and unary energies")
	}
	pixels, labels := pairwise.Size()
	if err := check.Source("unary", unary, pixels, labels); err != nil {
		return nil, err
	}
	if o.Areas != nil && len(o.Areas) != pixels {
		return nil, fmt.Errorf("there are %d areas; expected one for each of %d pixels", len(o.Areas), pixels)
	}
	o.Solver.Labels, o.Solver.Probs, o.Solver.Start, o.Solver.Progress = nil, nil, nil, nil
	o.Solver.Want, o.Solver.Trace, o.Solver.Bounds = solver.WantLabels, false, false
	m := &denseModel{pairwise, unary, o}
	if o.Best != nil {
		if err := check.Labelling(o.Best, m, "pixel"); err != nil {
			return nil, err
		}
	}
	return m, o.Solver.Validate()
}

type denseModel struct {
	pairwise solver.Model
	unary    *field.Field
	DenseOptions
}

func (m *denseModel) Size() (nodes, labels int) { return m.unary.Size() }

func (m *denseModel) Areas() []float32 { return m.DenseOptions.Areas }

func (m *denseModel) Energy(ctx context.Context, labels []field.Label) (float64, error) {
	return solver.Energy(ctx, m.pairwise, m.unary, labels, m.Solver.Threads)
}

func (m *denseModel) Ball(ctx context.Context, center []field.Label, radius int, temperature float64) (Ball, error) {
	result, logMass, err := solver.Ball{Center: center, Radius: radius, Temperature: temperature}.Marginals(ctx, m.pairwise, m.unary, m.Solver)
	if err != nil {
		return Ball{}, err
	}
	return Ball{LogMass: logMass, Marginals: result.Probs, Unconverged: result.Reason != solver.Converged}, nil
}

func (m *denseModel) NewSearch() (Search, error) { return &denseSearch{model: m}, nil }

type denseSearch struct {
	model *denseModel
	// penalized is the unary energy, or nil until there are penalties.
	penalized *field.Field
}

// Best solves afresh each time. From the last labelling the pairwise terms
// would hold nearly every pixel where it was.
func (s *denseSearch) Best(ctx context.Context) ([]field.Label, error) {
	m, unary, options := s.model, s.penalized, s.model.Solver
	switch {
	case unary == nil && m.Best != nil:
		return slices.Clone(m.Best), ctx.Err()
	case unary == nil:
		unary = m.unary
	case m.Followups > 0:
		options.Iterations = m.Followups
	}
	result, err := solver.Solve(ctx, m.pairwise, unary, options)
	if err != nil {
		return nil, err
	}
	return result.Labels, nil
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
