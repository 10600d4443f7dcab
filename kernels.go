package crfine

import (
	"context"
	"fmt"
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

// model returns the pairwise terms for an image, or for a part of it that starts at origin.
func (c *kernelCache) model(ctx context.Context, plan *Plan, image *field.Image, origin []int) (*dense.Model, error) {
	p := plan.Params
	var terms []dense.Term
	for _, t := range p.activeTerms() {
		f := p.features(t, image, origin)
		key := fmt.Sprint(f.AxisSigma, f.ValueSigma, p.Normalization, p.Get("nodata"), plan.Scaling, plan.Layout.ImageAxes)
		kernel, err := c.get(key, func() (*dense.Kernel, error) { return dense.NewKernel(ctx, f, p.kernelOptions()) })
		if err != nil {
			return nil, fmt.Errorf("%s kernel: %w", t.name, err)
		}
		terms = append(terms, dense.Term{Kernel: kernel, Compatibility: t.weighted()})
	}
	return dense.NewModel(image.Shape.Pixels(), plan.Meaning.Labels, terms...)
}

// weighted returns the term's compatibility times its weight.
func (t term) weighted() dense.Compatibility {
	values := slices.Concat(t.compatibility...)
	for i := range values {
		values[i] *= t.weight
	}
	switch len(t.compatibility) {
	case 0:
		return dense.Potts(t.weight)
	case 1:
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
