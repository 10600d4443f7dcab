package crfine

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

// keptKernels bounds a cache, since a search may try any number of widths.
const keptKernels = 6

// kernelCache holds the kernels of one image, from the least to the most recently used.
type kernelCache struct {
	mutex   sync.Mutex
	entries []cachedKernel
}

type cachedKernel struct {
	key    string
	kernel *dense.Kernel
}

// features returns what a term's kernel measures distance in.
func (k KernelParams) features(t term, image *field.Image, origin []int) dense.Features {
	f := dense.Features{Shape: image.Shape, AxisSigma: k.inPixels(t.sigma, len(image.Shape)), Origin: origin, Valid: image.Valid}
	if t.seesColor {
		f.Values, f.ValueSigma = &image.Field, t.colorSigma
	}
	return f
}

func (p Params) kernelOptions() dense.KernelOptions {
	return dense.KernelOptions{Normalization: dense.Normalization(slices.Index(normalizations, p.Normalization)), Threads: p.Threads}
}

// buildModel makes the pairwise terms for an image, or for a part of it that starts at origin.
func (pr *Problem) buildModel(ctx context.Context, plan *Plan, cache *kernelCache, origin []int) (err error) {
	p, pixels := plan.Params, pr.Image.Shape.Pixels()
	pr.LabelWeights = plan.Stats.labelWeights(p.Balance, p.MinPeak)
	var terms []dense.Term
	for _, t := range p.activeTerms() {
		f := p.features(t, pr.Image, origin)
		key := fmt.Sprint(f.AxisSigma, f.ValueSigma, p.Normalization, p.Get("nodata"), plan.Scaling, plan.Layout.ImageAxes)
		kernel, err := cache.get(key, func() (*dense.Kernel, error) { return dense.NewKernel(ctx, f, p.kernelOptions()) })
		if err != nil {
			return fmt.Errorf("%s kernel: %w", t.name, err)
		}
		terms = append(terms, dense.Term{Kernel: kernel, Compatibility: t.weighted(pr.LabelWeights)})
		pr.densities = append(pr.densities, float64(kernel.Vertices())/float64(pixels))
	}
	pr.Model, err = dense.NewModel(pixels, plan.Meaning.Labels, terms...)
	return err
}

// weighted returns the term's compatibility times its weight, and times each
// label's weight unless those are nil.
func (t term) weighted(labelWeights []float64) dense.Compatibility {
	rows, values := len(t.compatibility), slices.Concat(t.compatibility...)
	if rows == 0 {
		if labelWeights == nil {
			return dense.Potts(t.weight)
		}
		values = slices.Repeat([]float64{-1}, len(labelWeights))
	}
	for i := range values {
		switch values[i] *= t.weight; {
		case labelWeights == nil:
		case rows <= 1:
			values[i] *= labelWeights[i]
		default:
			values[i] *= math.Sqrt(labelWeights[i/rows] * labelWeights[i%rows])
		}
	}
	if rows <= 1 {
		return dense.Diagonal(values)
	}
	return dense.Matrix(values)
}

func (c *kernelCache) get(key string, build func() (*dense.Kernel, error)) (kernel *dense.Kernel, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if i := slices.IndexFunc(c.entries, func(e cachedKernel) bool { return e.key == key }); i >= 0 {
		kernel = c.entries[i].kernel
		c.entries = slices.Delete(c.entries, i, i+1)
	} else if kernel, err = build(); err != nil {
		return nil, err
	}
	if len(c.entries) == keptKernels {
		// It may still be in use, so it is left to the garbage collector.
		c.entries = slices.Delete(c.entries, 0, 1)
	}
	c.entries = append(c.entries, cachedKernel{key, kernel})
	return kernel, nil
}

func (c *kernelCache) release() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, entry := range c.entries {
		entry.kernel.Release()
	}
	c.entries = nil
}
