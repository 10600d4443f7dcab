package service

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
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
	model *dense.Model
	unary *field.Scores
	q     *field.Field // nil if the call has none
}

func meanField(ctx context.Context, call *Call) (any, error) {
	p, err := newDenseProblem(ctx, call)
	if err != nil {
		return nil, err
	}
	defer p.unary.Release()
	q := Output[float32](call, "q", p.Labels, p.Grid.Pixels())
	options := solver.Options{Iterations: max(0, p.Iterations), Probs: &field.Field{Shape: p.Grid, Channels: p.Labels, Data: q}}
	if p.q != nil {
		options.Start = p.q
	}
	_, err = solver.Solve(ctx, p.model, p.unary, options)
	return nil, err
}

// klDivergence returns Σ q log q + uᵀq + qᵀPq, as the array "value".
func klDivergence(ctx context.Context, call *Call) (any, error) {
	p, err := newDenseProblem(ctx, call)
	if err != nil {
		return nil, err
	}
	defer p.unary.Release()
	energy, err := p.model.Energy(ctx, p.unary, p.q, 0)
	total := 2 * energy
	q, u := make([]float32, p.Labels*field.BlockSize), make([]float32, p.Labels*field.BlockSize)
	for block := range field.Blocks(p.Grid.Pixels()) {
		p.q.ReadBlock(q, block)
		p.unary.ReadBlock(u, block)
		total += float64(vec.XLogX(q)) - float64(vec.Dot(u, q))
	}
	Output[float64](call, "value")[0] = total
	return nil, err
}

func newDenseProblem(ctx context.Context, call *Call) (p denseProblem, err error) {
	if err := call.Args(&p.denseArgs); err != nil {
		return p, err
	}
	if call.Has("q") {
		p.q = &field.Field{Shape: p.Grid, Channels: p.Labels}
		if p.q.Data, _, err = Input[float32](call, "q"); err != nil {
			return p, err
		}
	}
	// Checking the unary is bound by memory, and fills the gaps in a kernel's build.
	var checking errgroup.Group
	checking.Go(func() (err error) {
		p.unary, err = p.readUnary(ctx, call)
		return err
	})
	p.model, err = p.newModel(ctx, call)
	err = cmp.Or(checking.Wait(), err)
	return p, err
}

func (a *denseArgs) newModel(ctx context.Context, call *Call) (_ *dense.Model, err error) {
	terms := make([]dense.Term, len(a.Terms))
	for i, term := range a.Terms {
		terms[i].Compatibility = term.compatibility()
		terms[i].Kernel, err = Cached(call, term.Key, func() (*dense.Kernel, error) { return term.kernel(ctx, call, a.Grid) })
		if err != nil {
			return nil, fmt.Errorf("pairwise term %d: %w", i+1, err)
		}
	}
	return dense.NewModel(a.Grid.Pixels(), a.Labels, terms...)
}

func (a *denseArgs) readUnary(ctx context.Context, call *Call) (_ *field.Scores, err error) {
	part := field.Part{Grid: a.Grid, Coarse: a.Grid, Window: a.Grid.All()}
	if !call.Has("unary") {
		part.Scores = field.FromSlice([]float32{0}, append([]int{a.Labels}, a.Grid...)...)
		part.Scores.Strides = make([]int, len(part.Scores.Shape))
	} else if part.Scores, err = call.Array("unary"); err != nil {
		return nil, err
	}
	return field.NewScores(ctx, part, field.Meaning{Kind: field.Energies, Labels: a.Labels, Certain: 1}, field.Options{})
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

func (t denseTerm) kernel(ctx context.Context, call *Call, grid field.Shape) (*dense.Kernel, error) {
	features := dense.Spatial(grid, t.AxisSigma...)
	switch {
	case t.ColorSigma != nil:
		image, err := readImage(ctx, call, t.Values)
		if err != nil {
			return nil, err
		}
		defer image.Release()
		features.Values, features.ValueSigma = &image.Field, t.ColorSigma
	case t.Values != "":
		values, shape, err := Input[float32](call, t.Values)
		if err != nil {
			return nil, err
		}
		features = dense.Points(&field.Field{Shape: grid, Channels: shape[0], Data: values})
	}
	return dense.NewKernel(ctx, features, dense.KernelOptions{Normalization: pydensecrfNormalizations[t.Normalization]})
}

func readImage(ctx context.Context, call *Call, name string) (*field.Image, error) {
	array, err := call.Array(name)
	if err != nil {
		return nil, err
	}
	return field.ReadImage(ctx, array, field.Options{})
}
