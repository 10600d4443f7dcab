package service

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/pipeline"
	"github.com/crfine/crfine/internal/tiling"
	"github.com/crfine/crfine/solver"
)

// These calls serve crfine.pydensecrf, which has checked the arrays' shapes.
// They take "unary" and "q" as (labels, grid…), and each term's values.
func init() {
	Register("mean-field", meanField)
	Register("kl-divergence", klDivergence)
}

type denseArgs struct {
	Grid       field.Shape
	Labels     int
	Terms      []denseTerm
	Iterations int
}

type denseTerm struct {
	Key int
	// Values names an array: with ColorSigma an image (bands, grid…), and without it features.
	Values        string
	AxisSigma     []float64 `json:"axis_sigma"`
	ColorSigma    []float64 `json:"color_sigma"`
	Normalization int
	// Compat has the elements of a number, a vector or a matrix.
	Compat     []float64
	CompatAxes int `json:"compat_axes"`
}

// pydensecrfNormalizations is indexed by pydensecrf's constants.
var pydensecrfNormalizations = []dense.Normalization{dense.NormalizeNone, dense.NormalizeBefore, dense.NormalizeAfter, dense.NormalizeSymmetric}

type denseProblem struct {
	denseArgs
	pipeline.CRF
	q *field.Field // nil if the call has none
}

func meanField(ctx context.Context, call *Call) (any, error) {
	var p denseProblem
	defer p.Close()
	if err := p.load(ctx, call); err != nil {
		return nil, err
	}
	q := Output[float32](call, "q", p.Labels, p.Grid.Pixels())
	options := solver.Options{Iterations: max(0, p.Iterations), Probs: &field.Field{Shape: p.Grid, Channels: p.Labels, Data: q}}
	if p.q != nil {
		options.Start = p.q
	}
	_, err := p.Solve(ctx, pipeline.Request{Solver: options})
	return nil, err
}

// klDivergence returns Σ q log q + uᵀq + qᵀPq, as the array "value".
func klDivergence(ctx context.Context, call *Call) (any, error) {
	var p denseProblem
	defer p.Close()
	if err := p.load(ctx, call); err != nil {
		return nil, err
	}
	energy, err := p.Model.Energy(ctx, p.Unary, p.q, 0)
	total := 2 * energy
	q, u := make([]float32, p.Labels*field.BlockSize), make([]float32, p.Labels*field.BlockSize)
	for block := range field.Blocks(p.Grid.Pixels()) {
		p.q.ReadBlock(q, block)
		p.Unary.ReadBlock(u, block)
		total += float64(vec.XLogX(q)) - float64(vec.Dot(u, q))
	}
	Output[float64](call, "value")[0] = total
	return nil, err
}

func (p *denseProblem) load(ctx context.Context, call *Call) (err error) {
	if err := call.Args(&p.denseArgs); err != nil {
		return err
	}
	if call.Has("q") {
		p.q = &field.Field{Shape: p.Grid, Channels: p.Labels}
		if p.q.Data, _, err = Input[float32](call, "q"); err != nil {
			return err
		}
	}
	terms := make([]pipeline.Term, len(p.Terms))
	for i, term := range p.Terms {
		var image *field.Image
		terms[i] = term.describe(ctx, call, p.Grid, &image)
		terms[i].Name = fmt.Sprint("pairwise term ", i+1)
		defer func() { image.Release() }()
	}
	// Checking the unary is bound by memory, and fills the gaps in a kernel's build.
	var checking errgroup.Group
	checking.Go(func() error { return p.readUnary(ctx, call) })
	p.Unary = &field.Field{Shape: p.Grid, Channels: p.Labels} // only its size is asked for
	err = p.Build(ctx, pipeline.Limits{Keep: tiling.Budget(0)}, terms...)
	err = cmp.Or(checking.Wait(), err)
	p.Unary = p.Scores
	return err
}

func (p *denseProblem) readUnary(ctx context.Context, call *Call) (err error) {
	unary := field.FromSlice([]float32{0}, append([]int{p.Labels}, p.Grid...)...)
	if unary.Strides = make([]int, len(unary.Shape)); call.Has("unary") {
		if unary, err = call.Array("unary"); err != nil {
			return err
		}
	}
	if p.Scores, err = field.ReadScores(ctx, unary, field.Options{Kind: field.Energies, LabelAxis: "first"}); err == nil {
		// To pydensecrf one channel is one label, and not an object against its background.
		p.Scores.Labels, p.Scores.OneChannel = p.Labels, false
	}
	return err
}

func (t denseTerm) compatibility() dense.Compatibility {
	switch t.CompatAxes {
	case 0:
		return dense.Potts(t.Compat[0])
	case 1:
		return dense.Diagonal(t.Compat)
	}
	return dense.Matrix(t.Compat)
}

// describe leaves in image what has to be released once the kernel is built.
func (t denseTerm) describe(ctx context.Context, call *Call, grid field.Shape, image **field.Image) pipeline.Term {
	term := pipeline.Term{Features: dense.Spatial(grid, t.AxisSigma...), Normalization: pydensecrfNormalizations[t.Normalization], Compatibility: t.compatibility()}
	term.Owner, _ = Cached(call, t.Key, func() (*pipeline.Owner, error) { return pipeline.NewOwner(), nil })
	switch {
	case t.ColorSigma != nil:
		term.Features.ValueSigma = t.ColorSigma
		term.Values = func() (*field.Field, error) {
			array, err := call.Array(t.Values)
			if err == nil {
				*image, err = field.ReadImage(ctx, array, field.Options{})
			}
			if err != nil {
				return nil, err
			}
			return &(*image).Field, nil
		}
	case t.Values != "":
		term.Features = dense.Points(&field.Field{Shape: grid})
		term.Values = func() (*field.Field, error) {
			values, shape, err := Input[float32](call, t.Values)
			if err != nil {
				return nil, err
			}
			return &field.Field{Shape: grid, Channels: shape[0], Data: values}, nil
		}
	}
	return term
}
