package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/tiling"
	"github.com/crfine/crfine/solver"
)

// CRF is unary energies and the pairwise terms between their pixels.
type CRF struct {
	Unary field.Source
	// Scores is nil unless the energies were read from an array.
	Scores *field.Scores
	// Sharing is set if the scores' channels are not the labels, but shared by them.
	Sharing *input.Sharing
	// adjust, if set, turns a block of the Scores' energies into one of Unary. See [CRF.Weigh].
	adjust func(energies []float32, block int)
	// Valid is false for pixels without data, or nil.
	Valid []bool
	// Model is set by Build.
	Model *dense.Model
	// Join, if set, has the solver share its sweeps with those of other CRFs.
	Join func(*dense.Model) solver.Model

	kernels []*entry
	keep    int64
}

// Weigh makes the unary energies those of the Scores, with a change to each block.
func (c *CRF) Weigh(adjust func(energies []float32, block int)) {
	c.adjust = adjust
	c.Unary = c.weighed(c.Scores)
}

func (c *CRF) weighed(scores field.Source) field.Source {
	if c.adjust == nil {
		return scores
	}
	return adjusted{scores, c.adjust}
}

type adjusted struct {
	field.Source
	adjust func(values []float32, block int)
}

func (a adjusted) ReadBlock(dst []float32, block int) {
	pixels, channels := a.Size()
	dst = dst[:channels*field.BlockSize]
	a.Source.ReadBlock(dst, block)
	a.adjust(dst, block)
	start, end := vec.BlockRange(block, pixels)
	vec.ClearPadding(dst, end-start)
}

// Term describes a pairwise term.
type Term struct {
	Name          string
	Features      dense.Features
	Normalization dense.Normalization
	Compatibility dense.Compatibility
	// Values, if set, gives Features.Values when the kernel has to be built.
	Values func() (*field.Field, error)
	// Owner, if set, keeps the kernel for later calls. Variant tells its
	// kernels apart where their widths do not.
	Owner   *Owner
	Variant string
}

// Limits says what Build may use.
type Limits struct {
	Threads int
	// Vertices is the bytes for the vertices of all lattices, or 0 for no limit.
	// Past it, Build fails with [dense.ErrTooManyVertices].
	Vertices int64
	// Keep is the bytes that the idle kernels of all owners may hold.
	Keep int64
}

// Build makes the model. After it, whether or not it failed, Close must be called.
func (c *CRF) Build(ctx context.Context, limits Limits, terms ...Term) (err error) {
	pixels, labels := c.Unary.Size()
	built, room := make([]dense.Term, len(terms)), float64(limits.Vertices)
	c.keep = limits.Keep
	for i, t := range terms {
		options := dense.KernelOptions{Normalization: t.Normalization, Threads: limits.Threads}
		_, perVertex := tiling.KernelFootprint(t.dimension(), labels)
		if limits.Vertices > 0 {
			options.MaxVertices = max(1, int(room/perVertex))
		}
		e, err := t.kernel(ctx, options)
		if err != nil {
			return fmt.Errorf("%s: %w", t.Name, err)
		}
		c.kernels, built[i] = append(c.kernels, e), dense.Term{Kernel: e.kernel, Compatibility: t.Compatibility}
		if room -= perVertex * float64(e.kernel.Vertices()); limits.Vertices > 0 && room < 0 {
			return dense.ErrTooManyVertices // it was built under a larger limit
		}
	}
	c.Model, err = dense.NewModel(pixels, labels, built...)
	return err
}

// Vertices returns the size of each term's lattice.
func (c *CRF) Vertices() (counts []int) {
	for _, e := range c.kernels {
		counts = append(counts, e.kernel.Vertices())
	}
	return counts
}

// Close recycles the scores and the kernels.
func (c *CRF) Close() {
	if c.Scores != nil {
		c.Scores.Release()
	}
	for _, e := range c.kernels {
		e.release(c.keep)
	}
	c.kernels = nil
}

func (t Term) dimension() (features int) {
	if t.Features.AxisSigma != nil {
		features = len(t.Features.Shape)
	}
	if t.Features.Values != nil {
		features += t.Features.Values.Channels
	}
	return features
}

func (t Term) kernel(ctx context.Context, options dense.KernelOptions) (_ *entry, err error) {
	f := t.Features
	e := &entry{key: fmt.Sprint(f.Shape, f.AxisSigma, f.ValueSigma, t.Normalization), users: 1}
	switch {
	case f.Values == nil && t.Values == nil && f.Valid == nil && !slices.ContainsFunc(f.Origin, func(at int) bool { return at != 0 }):
		e.owner = anyImage
	case t.Owner != nil:
		e.owner, e.key = t.Owner.id, e.key+t.Variant
	}
	if kept := e.find(); kept != nil {
		return kept, nil
	}
	if t.Values != nil {
		if f.Values, err = t.Values(); err != nil {
			return nil, err
		}
	}
	if e.kernel, err = dense.NewKernel(ctx, f, options); err == nil {
		e.add()
	}
	return e, err
}
