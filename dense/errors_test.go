package dense_test

import (
	"math"
	"strings"
	"testing"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

func checkRefused(t *testing.T, name, mention string, attempt func() error) {
	t.Helper()
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("%s panics: %v", name, cause)
		}
	}()
	if err := attempt(); err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("%s gives the error %v; want one that mentions %q", name, err, mention)
	}
}

func TestNewKernelRefusesBadFeatures(t *testing.T) {
	image := photo(seeded(1), oneStripe)
	spoilt := func(shape field.Shape, at int, value float64) dense.Features {
		image := photo(seeded(1), shape)
		image.Data[at] = float32(value)
		return dense.Bilateral(image, 5, 5)
	}
	changed := func(change func(f *dense.Features)) dense.Features {
		f := dense.Bilateral(image, 5, 5)
		change(&f)
		return f
	}
	for name, c := range map[string]struct {
		features dense.Features
		mention  string
	}{
		"σ of 0":            {dense.Spatial(oneStripe, 0), "σ is 0"},
		"negative σ":        {dense.Spatial(oneStripe, 2, -1), "σ is -1"},
		"σ of NaN":          {dense.Bilateral(image, 5, math.NaN()), "σ is NaN"},
		"infinite σ":        {dense.Bilateral(image, math.Inf(1), 5), "σ is +Inf"},
		"too many σ":        {dense.Spatial(oneStripe, 1, 2, 3), "3 values for 2 axes"},
		"no σ for values":   {changed(func(f *dense.Features) { f.ValueSigma = nil }), "0 values for 3 channels"},
		"NaN first":         {spoilt(oneStripe, 0, math.NaN()), "not finite"},
		"NaN last":          {spoilt(fourStripes, 3*fourStripes.Pixels()-1, math.NaN()), "not finite"},
		"infinite value":    {spoilt(fourStripes, 30000, math.Inf(-1)), "not finite"},
		"huge value":        {spoilt(oneStripe, 500, 1e30), "larger σ"},
		"distant origin":    {changed(func(f *dense.Features) { f.Origin = []int{1 << 30, 0} }), "larger σ"},
		"zero value":        {dense.Features{}, "needs a shape"},
		"no features":       {dense.Spatial(oneStripe), "features"},
		"nil image":         {dense.Bilateral(nil, 5, 5), "needs a shape"},
		"too many features": {dense.Points(field.New(field.Shape{2}, 257)), "257"},
		"empty axis":        {dense.Spatial(field.Shape{0, 5}, 1), "(0, 5)"},
		"negative axis":     {dense.Spatial(field.Shape{-2, -5}, 1), "(-2, -5)"},
		"too many pixels":   {dense.Spatial(field.Shape{1 << 30, 1 << 30, 16}, 1), "pixels"},
		"too large a table": {dense.Spatial(field.Shape{1 << 15, 1 << 15}, 1), "tiles"},
		"another shape":     {changed(func(f *dense.Features) { f.Shape = field.Shape{5, 5} }), "do not fit"},
		"short values":      {dense.Points(&field.Field{Shape: oneStripe, Channels: 4, Data: image.Data}), "do not fit"},
		"short origin":      {changed(func(f *dense.Features) { f.Origin = []int{1} }), "origin [1]"},
		"short validity":    {changed(func(f *dense.Features) { f.Valid = []bool{true} }), "1 validity flags"},
	} {
		checkRefused(t, name, c.mention, func() error {
			_, err := dense.NewKernel(t.Context(), c.features, dense.KernelOptions{})
			return err
		})
	}
	for _, normalization := range []dense.Normalization{-1, 4} {
		checkRefused(t, "an unknown normalisation", "normalisation", func() error {
			_, err := dense.NewKernel(t.Context(), dense.Spatial(oneStripe, 1), dense.KernelOptions{Normalization: normalization})
			return err
		})
	}
}

func TestNewModelRefusesBadTerms(t *testing.T) {
	n, features := oneStripe.Pixels(), dense.Spatial(oneStripe, 2)
	kernel, released := kernelOf(t, features, dense.NormalizeSymmetric), kernelOf(t, features, dense.NormalizeSymmetric)
	released.Release()
	released.Release()
	for name, c := range map[string]struct {
		pixels, labels int
		kernel         *dense.Kernel
		compatibility  dense.Compatibility
		mention        string
	}{
		"no pixels":       {0, 2, kernel, dense.Potts(1), "needs a pixel"},
		"no labels":       {n, 0, kernel, dense.Potts(1), "labels"},
		"too many labels": {n, 70000, kernel, dense.Potts(1), "70000"},
		"other pixels":    {n + 1, 2, kernel, dense.Potts(1), "1147 pixels"},
		"nil kernel":      {n, 2, nil, dense.Potts(1), "missing"},
		"zero kernel":     {n, 2, new(dense.Kernel), dense.Potts(1), "missing"},
		"released kernel": {n, 2, released, dense.Potts(1), "released"},
		"weight of NaN":   {n, 2, kernel, dense.Potts(math.NaN()), "NaN"},
		"huge weight":     {n, 2, kernel, dense.Potts(-1e30), "1e+30"},
		"infinite entry":  {n, 2, kernel, dense.Diagonal([]float64{1, math.Inf(-1)}), "finite"},
		"entry of NaN":    {n, 2, kernel, dense.Matrix([]float64{1, math.NaN(), 2, 3}), "NaN"},
		"empty diagonal":  {n, 2, kernel, dense.Diagonal(nil), "0 entries"},
		"small matrix":    {n, 3, kernel, dense.Matrix([]float64{1, 2, 3, 4}), "need 9"},
	} {
		checkRefused(t, name, c.mention, func() error {
			_, err := dense.NewModel(c.pixels, c.labels, dense.Term{Kernel: c.kernel, Compatibility: c.compatibility})
			return err
		})
	}
}

func TestModelRefusesBadValues(t *testing.T) {
	kernel := kernelOf(t, dense.Spatial(oneStripe, 2), dense.NormalizeSymmetric)
	model := must(dense.NewModel(oneStripe.Pixels(), 2, dense.Term{Kernel: kernel, Compatibility: dense.Potts(1)}))
	good := uniform(seeded(2), oneStripe, 2, 0, 1)
	product := func(dst, x *field.Field) func() error {
		return func() error { return model.Product(t.Context(), dst, x, field.OperatorOptions{}) }
	}
	energy := func(unary, x field.Source) func() error {
		return func() error {
			_, err := model.Energy(t.Context(), unary, x, 0)
			return err
		}
	}
	for mention, bad := range map[string]*field.Field{
		"missing":  nil,
		"3 labels": field.New(oneStripe, 3),
		"9 pixels": field.New(field.Shape{9}, 2),
		"5 values": {Shape: oneStripe, Channels: 2, Data: make([]float32, 5)},
	} {
		checkRefused(t, "Product's x", mention, product(field.New(oneStripe, 2), bad))
		checkRefused(t, "Product's dst", mention, product(bad, good))
		checkRefused(t, "Energy's unary", mention, energy(bad, good))
		checkRefused(t, "Energy's x", mention, energy(good, bad))
	}
	checkRefused(t, "a nil source", "missing", energy(nil, good))

	kernel.Release()
	checkRefused(t, "a product after Release", "released", product(field.New(oneStripe, 2), good))
}

func TestPanicInAVisitIsAnError(t *testing.T) {
	operator := photoModel(t, photo(seeded(3), fourStripes), 2, 0, dense.Potts(1), dense.Potts(1)).Operator(field.OperatorOptions{})
	defer operator.Close()
	checkRefused(t, "a visit that panics", "no such block", func() error {
		return operator.Sweep(t.Context(), func(int, int, []float32) []float32 { panic("no such block") })
	})
}
