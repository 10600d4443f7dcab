package service

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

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
	// warning names a likely mistake in the unary, if there is one.
	warning string
}

// meanField returns a warning, or "".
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
	return p.warning, err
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
	for block := range vec.Blocks(p.Grid.Pixels()) {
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
	var unary field.Source
	checking.Go(func() (err error) {
		unary, err = p.readUnary(ctx, call)
		return err
	})
	p.Unary = &field.Field{Shape: p.Grid, Channels: p.Labels} // only its size is asked for
	err = p.Build(ctx, pipeline.Limits{Keep: tiling.Budget(0)}, terms...)
	err = cmp.Or(checking.Wait(), err)
	p.Unary = unary
	return err
}

// readUnary takes finite energies as they are, whatever they look like, as pydensecrf does.
func (p *denseProblem) readUnary(ctx context.Context, call *Call) (_ field.Source, err error) {
	array := field.FromSlice([]float32{0}, append([]int{p.Labels}, p.Grid...)...)
	if array.Strides = make([]int, len(array.Shape)); call.Has("unary") {
		if array, err = call.Array("unary"); err != nil {
			return nil, err
		}
	}
	unary := &field.Field{Shape: p.Grid, Channels: p.Labels}
	if unary.Data, err = array.Float32(ctx, 0); err != nil {
		return nil, err
	}
	if p.warning = unaryMistake(unary); solvable(unary.Data) {
		return unary, nil
	}
	// This bounds infinities, and says where there is NaN.
	if p.Scores, err = field.ReadScores(ctx, array, field.Options{Kind: field.Energies, LabelAxis: "first"}); err != nil {
		return nil, err
	}
	// To pydensecrf one channel is one label, and not an object against its background.
	p.Scores.Labels, p.Scores.OneChannel = p.Labels, false
	return p.Scores, nil
}

// solvable reports whether energies are finite, and none is too low for the solver.
func solvable(energies []float32) bool {
	for chunk := range slices.Chunk(energies, 4096) {
		if !(vec.Dot(chunk, chunk) <= math.MaxFloat32) && slices.ContainsFunc(chunk, func(u float32) bool { return !(u >= -1e20 && u <= math.MaxFloat32) }) {
			return false
		}
	}
	return true
}

// unaryMistake names a known way to make the wrong energies, if a few pixels show it.
func unaryMistake(unary *field.Field) string {
	pixels, labels := unary.Size()
	// sumsToOne takes a pixel's values to be so far apart, and pixels likewise.
	sumsToOne := func(labelStep, pixelStep int, f func(float64) float64) bool {
		for i := 0; i < pixels; i += 1 + pixels/61 {
			sum := 0.0
			for k := range labels {
				p := f(float64(unary.Data[k*labelStep+i*pixelStep]))
				if sum += p; p < -0.05 {
					return false
				}
			}
			if !(math.Abs(sum-1) < 0.01) {
				return false
			}
		}
		return labels > 1
	}
	same, likelihood := func(u float64) float64 { return u }, func(u float64) float64 { return math.Exp(-u) }
	switch {
	case sumsToOne(pixels, 1, likelihood):
	case sumsToOne(pixels, 1, same):
		return "the unary energies sum to 1 at each pixel, as a softmax does, which makes the likeliest label the least likely; pass probabilities through unary_from_softmax"
	case sumsToOne(pixels, 1, math.Exp):
		return "the unary energies are log-probabilities, which makes the likeliest label the least likely; negate them"
	case sumsToOne(1, labels, likelihood), sumsToOne(1, labels, same):
		return "the unary energies were reshaped from (H, W, K) to (K, H*W), which mixes up pixels and labels; move the labels first with transpose(2, 0, 1) before reshaping"
	}
	return ""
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
			return withinReach(&field.Field{Shape: grid, Channels: shape[0], Data: values}), nil
		}
	}
	return term
}

// withinReach shrinks any feature that is too large for a lattice, where pydensecrf's keys
// wrap around. Values that differ are still far apart.
func withinReach(features *field.Field) *field.Field {
	const reach = 1 << 17
	shared := true
	for c := range features.Channels {
		if peak := max(vec.Max(features.Plane(c)), -vec.Min(features.Plane(c))); peak > 8*reach && peak <= math.MaxFloat32 {
			if shared {
				features.Data, shared = slices.Clone(features.Data), false
			}
			vec.Scale(features.Plane(c), reach/peak, features.Plane(c))
		}
	}
	return features
}
