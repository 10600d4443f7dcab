package dense_test

import (
	"math"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/solver"
)

func TestMarginalsMatchPydensecrf(t *testing.T) {
	floats := func(name string) []float32 {
		return must(must(files.ReadArray("testdata/pydensecrf.npz", name)).Float32(t.Context(), 1))
	}
	doubles := func(name string) (values []float64) {
		for _, v := range floats(name) {
			values = append(values, float64(v))
		}
		return values
	}
	shape := field.Shape{48, 64}
	planar := func(name string) *field.Field {
		return &field.Field{Shape: shape, Channels: len(floats(name)) / shape.Pixels(), Data: floats(name)}
	}
	image := field.New(shape, 3)
	for i, v := range floats("image") {
		image.Plane(i % 3)[i/3] = v
	}
	term := func(f dense.Features, c dense.Compatibility, n dense.Normalization) dense.Term {
		return dense.Term{Kernel: must(dense.NewKernel(t.Context(), f, dense.KernelOptions{Normalization: n})), Compatibility: c}
	}
	potts := func(f dense.Features, w float64) dense.Term { return term(f, dense.Potts(w), dense.NormalizeSymmetric) }
	near := dense.Bilateral(image, 10, 13)
	anisotropic := dense.Features{Shape: shape, AxisSigma: []float64{5, 20}, Values: image, ValueSigma: []float64{8, 16, 32}}

	for name, terms := range map[string][]dense.Term{
		"q_readme":      {potts(dense.Spatial(shape, 3), 3), potts(dense.Bilateral(image, 80, 13), 10)},
		"q_deeplab":     {potts(dense.Spatial(shape, 1), 3), potts(dense.Bilateral(image, 67, 3), 4)},
		"q_anisotropic": {potts(anisotropic, 2)},
		"q_before":      {term(near, dense.Potts(2), dense.NormalizeBefore)},
		"q_after":       {term(near, dense.Potts(2), dense.NormalizeAfter)},
		"q_none":        {term(near, dense.Potts(0.01), dense.NormalizeNone)},
		"q_diagonal":    {term(near, dense.Diagonal(doubles("compat_diagonal")), dense.NormalizeSymmetric)},
		"q_matrix":      {term(near, dense.Matrix(doubles("compat_matrix")), dense.NormalizeSymmetric)},
		"q_features":    {potts(dense.Points(planar("features")), 2)},
	} {
		model := must(dense.NewModel(shape.Pixels(), 4, terms...))
		got := field.New(shape, 4)
		must(solver.Solve(t.Context(), model, planar("unary"), solver.Options{Iterations: 5, Probs: got}))
		var mean float64
		for i, want := range floats(name) {
			mean += math.Abs(float64(got.Data[i]-want)) / float64(len(got.Data))
		}
		t.Logf("%s: mean absolute error %.1e", name, mean)
		if !(mean < 2e-6) {
			t.Errorf("%s is off by %v on average", name, mean)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
