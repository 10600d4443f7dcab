package adapt

import (
	"context"
	"slices"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/pipeline"
)

const (
	// cellWidth is the step at which evidence is sampled. One pixel's colour is a
	// noisy witness, so evidence is averaged over about that distance anyway.
	cellWidth = 3
	// rareShare is added to both shares, so that a label with few pixels nearby has little evidence.
	rareShare float32 = 0.05
	// decisiveness sharpens the probabilities that colours are learned from: a label's
	// colours are those of the pixels that it wins, and not of its faint halo.
	decisiveness float32 = 10
	// crispSlope is the change in log-probability per pixel at which evidence counts half.
	// A network that draws a border so sharply has seen the colours there itself.
	crispSlope float32 = 0.3
)

// Evidence is how much likelier a pixel's colour makes each label than its place does:
//
//	Weight · log((B p + ε) / (S p + ε))
//
// B p is the label's share of the pixels nearby that have this colour, and S p its
// share of all of them. Where colour says nothing it is 0, so nothing shrinks or grows.
type Evidence struct {
	Weight float64
	// Sigma is in pixels, for each axis.
	Sigma, ColorSigma []float64
	// Rounds is how often colours are learned, each time from the last one's result.
	Rounds int
	// Owner and Variant are those of [pipeline.Term].
	Owner   *pipeline.Owner
	Variant string
}

// cells holds energies at the centre of each cell that a window touches. Cells are
// counted from the whole image's corner, so that tiles agree.
type cells struct {
	*field.Field
	// pixels is the window, counted from its first cell; origin is that cell.
	pixels field.Window
	origin []int
	// centres lists the pixel that stands for each cell, in rising order.
	centres []int32
}

func newCells(w field.Window, channels int) *cells {
	c := &cells{Field: &field.Field{Channels: channels}, pixels: field.Window{Shape: w.Shape}, centres: []int32{0}}
	for axis, extent := range w.Shape {
		offset := w.Origin[axis] % cellWidth
		count := (offset + extent + cellWidth - 1) / cellWidth
		c.Shape, c.origin, c.pixels.Origin = append(c.Shape, count), append(c.origin, w.Origin[axis]/cellWidth), append(c.pixels.Origin, offset)
		centres := make([]int32, 0, len(c.centres)*count)
		for _, outer := range c.centres {
			for i := range count {
				centres = append(centres, outer*int32(extent)+int32(min(max(i*cellWidth+cellWidth/2-offset, 0), extent-1)))
			}
		}
		c.centres = centres
	}
	c.Data = pool.Get[float32](channels * len(c.centres))
	return c
}

func (c *cells) release() { pool.Put(c.Data) }

// take keeps some rows of a block, at the centres that lie in it.
func (c *cells) take(energies []float32, block int, rows []int) {
	start := int32(block * field.BlockSize)
	first, _ := slices.BinarySearch(c.centres, start)
	end, _ := slices.BinarySearch(c.centres, start+field.BlockSize)
	for i, k := range rows {
		from, to := vec.Row(energies, k), c.Plane(i)[first:end]
		for j, pixel := range c.centres[first:end] {
			to[j] = from[pixel-start]
		}
	}
}

func sampled[T any](into, plane []T, at []int32) []T {
	for i, pixel := range at {
		into[i] = plane[pixel]
	}
	return into
}

// gather returns the evidence for the labels of the cells, at every pixel.
func (e Evidence) gather(ctx context.Context, c *cells, image *field.Image, limits pipeline.Limits) (*field.Enlarged, error) {
	n := len(c.centres)
	buffer := func(channels int) *field.Field {
		return &field.Field{Shape: c.Shape, Channels: channels, Data: pool.Zeros[float32](channels * n)}
	}
	colours, evidence, shares := buffer(image.Channels), buffer(c.Channels), buffer(c.Channels)
	defer pool.Put(colours.Data)
	defer pool.Put(evidence.Data)
	defer pool.Put(shares.Data)
	for band := range image.Channels {
		sampled(colours.Plane(band), image.Plane(band), c.centres)
	}
	nearby := dense.Features{Shape: c.Shape, Origin: c.origin}
	for _, sigma := range e.Sigma {
		nearby.AxisSigma = append(nearby.AxisSigma, sigma/cellWidth)
	}
	if image.Valid != nil {
		nearby.Valid = sampled(make([]bool, n), image.Valid, c.centres)
	}
	alike := nearby
	alike.Values, alike.ValueSigma = colours, e.ColorSigma

	var means [2]pipeline.CRF
	for i, features := range []dense.Features{nearby, alike} {
		means[i].Unary = c
		defer means[i].Close()
		err := means[i].Build(ctx, limits, pipeline.Term{
			Name: "evidence", Features: features, Normalization: dense.NormalizeAfter, Compatibility: dense.Potts(-1), Owner: e.Owner, Variant: e.Variant,
		})
		if err != nil {
			return nil, err
		}
	}
	weights := buffer(1)
	defer pool.Put(weights.Data)
	if err := softmax(ctx, shares, c.Field, -1, limits.Threads); err != nil {
		return nil, err
	}
	e.weigh(weights.Data, shares, nearby.Valid)
	for range e.Rounds {
		vec.Sub(shares.Data, evidence.Data, c.Data)
		err := softmax(ctx, shares, shares, decisiveness, limits.Threads)
		if err == nil {
			err = means[1].Model.Product(ctx, evidence, shares, field.OperatorOptions{Threads: limits.Threads})
		}
		if err == nil {
			err = means[0].Model.Product(ctx, shares, shares, field.OperatorOptions{Threads: limits.Threads})
		}
		if err != nil {
			return nil, err
		}
		vec.Affine(evidence.Data, 1, evidence.Data, rareShare)
		vec.Affine(shares.Data, 1, shares.Data, rareShare)
		vec.Div(evidence.Data, evidence.Data, shares.Data)
		vec.Log(evidence.Data, evidence.Data)
		smooth(evidence, shares.Data)
		for k := range evidence.Channels {
			vec.Mul(evidence.Plane(k), evidence.Plane(k), weights.Data)
		}
	}
	enlarged, err := field.Enlarge(ctx, evidence, cellWidth, c.pixels, limits.Threads)
	return &enlarged, err
}

func softmax(ctx context.Context, dst, logits *field.Field, scale float32, threads int) error {
	return blockwise.Read(ctx, threads, logits, func(_, block int, values []float32) {
		vec.Softmax(values, values, scale)
		dst.WriteBlock(values, block)
	})
}

// weigh fills weights, which are 0, with the weight of the evidence in each cell. It overwrites probs.
func (e Evidence) weigh(weights []float32, probs *field.Field, valid []bool) {
	vec.Clamp(probs.Data, probs.Data, 0.02, 1) // it is borders that count, and not slopes among the hopeless
	vec.Log(probs.Data, probs.Data)
	slopes := pool.Get[float32](len(weights))
	defer pool.Put(slopes)
	for axis, extent := range probs.Shape {
		stride := probs.Shape[axis+1:].Pixels()
		for k := 0; k < probs.Channels && extent > 2; k++ {
			plane, inner := probs.Plane(k), slopes[stride:len(slopes)-stride]
			vec.Sub(inner, plane[2*stride:], plane[:len(inner)])
			for line := range slices.Chunk(slopes, extent*stride) {
				clear(line[:stride])
				clear(line[len(line)-stride:])
			}
			for i := 0; i < len(inner) && valid != nil; i++ {
				if !valid[i] || !valid[i+stride] || !valid[i+2*stride] {
					inner[i] = 0
				}
			}
			vec.Mul(slopes, slopes, slopes)
			vec.Add(weights, weights, slopes)
		}
	}
	crisp := 2 * cellWidth * crispSlope
	for i, squares := range weights {
		weights[i] = float32(e.Weight) / (1 + squares/(crisp*crisp))
	}
}

// smooth mixes each value with its neighbours along each axis, in the ratio 1:2:1.
func smooth(f *field.Field, scratch []float32) {
	for axis, extent := range f.Shape {
		stride := f.Shape[axis+1:].Pixels()
		for line := range slices.Chunk(f.Data, extent*stride) {
			inner := len(line) - stride
			sums := scratch[:inner] // of each value and the next
			vec.Add(sums, line[:inner], line[stride:])
			if extent > 2 {
				vec.Axpby(line[stride:inner], 0.25, sums[stride:], 0.25, sums[:inner-stride])
			}
			if extent > 1 {
				vec.Scale(line[:stride], 0.5, sums[:stride])
				vec.Scale(line[inner:], 0.5, sums[inner-stride:])
			}
		}
	}
}
