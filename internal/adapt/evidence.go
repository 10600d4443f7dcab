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
	decisiveness float32 = 30
	// crispSlope is the change in log-probability per pixel at which evidence counts half.
	// A network that draws a border so sharply has seen the colours there itself.
	crispSlope float32 = 0.3
	// tellingShare is how much of the labels' variance colour must explain for a bilateral kernel's vote to stand in full.
	tellingShare float32 = 0.2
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
	// Vote and VoteSigma are the weight and the widths of the CRF's bilateral kernel. Where colour
	// says nothing, that is a vote which small objects lose, so the evidence makes it up to their pixels.
	Vote      float64
	VoteSigma []float64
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
func (e Evidence) gather(ctx context.Context, c *cells, image *field.Image, limits pipeline.Limits) (_ field.Source, release func(), _ error) {
	g := gathering{Evidence: e, ctx: ctx, cells: c, limits: limits}
	defer g.close()
	if image.Valid != nil {
		g.valid = sampled(make([]bool, len(c.centres)), image.Valid, c.centres)
	}
	colours := g.buffer(image.Channels)
	for band := range image.Channels {
		sampled(colours.Plane(band), image.Plane(band), c.centres)
	}
	nearby, alike := g.mean(e.Sigma, nil), g.mean(e.Sigma, colours)
	weights, evidence, shares, local := g.buffer(1), g.buffer(c.Channels), g.buffer(c.Channels), g.buffer(c.Channels)
	g.softmax(shares, c.Field, -1)
	e.weigh(weights.Data, shares, g.valid)
	var blindness *field.Field
	for round := range e.Rounds {
		vec.Sub(shares.Data, evidence.Data, c.Data)
		g.softmax(shares, shares, decisiveness)
		alike(evidence, shares)
		nearby(local, shares)
		if round == 0 && e.Vote > 0 {
			blindness = g.blindness(evidence, local, nearby)
		}
		vec.Affine(evidence.Data, 1, evidence.Data, rareShare)
		vec.Affine(local.Data, 1, local.Data, rareShare)
		vec.Div(evidence.Data, evidence.Data, local.Data)
		vec.Log(evidence.Data, evidence.Data)
		smooth(evidence, local.Data)
		for k := range evidence.Channels {
			vec.Mul(evidence.Plane(k), evidence.Plane(k), weights.Data)
		}
	}
	if blindness != nil && vec.Max(blindness.Data) > 0 {
		g.mean(e.VoteSigma, nil)(local, shares)
		vec.Affine(local.Data, -2, local.Data, 1) // by how much each label is outvoted
		vec.Clamp(local.Data, local.Data, 0, 1)
		smooth(shares, g.buffer(c.Channels).Data)
		vec.Clamp(shares.Data, shares.Data, 0, 0.5) // a border gets as much as the inside
		vec.Mul(local.Data, local.Data, shares.Data)
		for k := range evidence.Channels {
			vec.Mul(local.Plane(k), local.Plane(k), blindness.Data)
		}
		vec.Axpy(evidence.Data, 2*float32(e.Vote), local.Data)
	}
	if g.err != nil {
		return nil, nil, g.err
	}
	return field.Enlarge(ctx, evidence, cellWidth, c.pixels, limits.Threads)
}

// gathering is the work on the cells of one window. After an error its steps do nothing.
type gathering struct {
	Evidence
	ctx     context.Context
	cells   *cells
	valid   []bool
	limits  pipeline.Limits
	err     error
	buffers [][]float32
	kernels []*pipeline.CRF
}

func (g *gathering) close() {
	for _, buffer := range g.buffers {
		pool.Put(buffer)
	}
	for _, kernel := range g.kernels {
		kernel.Close()
	}
}

func (g *gathering) buffer(channels int) *field.Field {
	f := &field.Field{Shape: g.cells.Shape, Channels: channels, Data: pool.Zeros[float32](channels * len(g.cells.centres))}
	g.buffers = append(g.buffers, f.Data)
	return f
}

// mean returns a function that averages over the cells nearby, and alike in colour unless that is nil.
func (g *gathering) mean(sigma []float64, colours *field.Field) func(dst, values *field.Field) {
	features := dense.Features{Shape: g.cells.Shape, Origin: g.cells.origin, Valid: g.valid}
	for _, pixels := range sigma {
		features.AxisSigma = append(features.AxisSigma, pixels/cellWidth)
	}
	if colours != nil {
		features.Values, features.ValueSigma = colours, g.ColorSigma
	}
	crf := &pipeline.CRF{Unary: g.cells}
	if g.kernels = append(g.kernels, crf); g.err == nil {
		g.err = crf.Build(g.ctx, g.limits, pipeline.Term{
			Name: "evidence", Features: features, Normalization: dense.NormalizeAfter, Compatibility: dense.Potts(-1), Owner: g.Owner, Variant: g.Variant,
		})
	}
	return func(dst, values *field.Field) {
		if g.err == nil {
			g.err = crf.Model.Product(g.ctx, dst, values, field.OperatorOptions{Threads: g.limits.Threads})
		}
	}
}

// blindness returns 1 for cells around which colour says nothing of the labels, and 0
// where it explains tellingShare of their variance. It takes the labels' shares by colour and by place.
func (g *gathering) blindness(alike, local *field.Field, nearby func(dst, values *field.Field)) *field.Field {
	explained, blindness := g.buffer(alike.Channels), g.buffer(1)
	vec.Sub(explained.Data, alike.Data, local.Data)
	vec.Mul(explained.Data, explained.Data, explained.Data)
	nearby(explained, explained)
	for i := range blindness.Data {
		told, variance := float32(0), float32(1e-9)
		for at := i; at < len(local.Data); at += len(blindness.Data) {
			told, variance = told+explained.Data[at], variance+local.Data[at]*(1-local.Data[at])
		}
		blindness.Data[i] = min(1, max(0, 1-told/variance/tellingShare))
	}
	return blindness
}

func (g *gathering) softmax(dst, logits *field.Field, scale float32) {
	if g.err == nil {
		g.err = blockwise.Read(g.ctx, g.limits.Threads, logits, func(_, block int, values []float32) {
			vec.Softmax(values, values, scale)
			dst.WriteBlock(values, block)
		})
	}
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
