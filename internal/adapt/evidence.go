package adapt

import (
	"context"
	"fmt"
	"slices"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/pipeline"
)

const (
	// rareShare is added to both shares, so that a label with few pixels nearby has little evidence.
	rareShare float32 = 0.05
	// decisiveness sharpens the probabilities that colours are learned from: a label's
	// colours are those of the pixels that it wins, and not of its faint halo.
	decisiveness float32 = 30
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
	// Step is the distance between the pixels that it is taken at. One pixel's colour is
	// a noisy witness, so evidence is averaged over about that distance anyway.
	Step int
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

// gather returns the evidence for the labels of the cells, at every pixel, or nil if there is none.
func (g *gathering) gather(image *field.Image) (_ field.Source, release func(), _ error) {
	defer g.close()
	c := g.cells
	if image.Valid != nil {
		g.valid = sampled(make([]bool, len(c.centres)), image.Valid, c.centres)
	}
	evidence, shares, local := g.buffer(c.Channels), g.buffer(c.Channels), g.buffer(c.Channels)
	g.nearbyPair = g.mean(2, g.Sigma, nil)
	g.softmax(shares, c.Field, -1)
	weights, rounds := g.trust(shares), g.Rounds
	counts := vec.Max(weights) > 0
	if !counts {
		if rounds = 1; g.Vote <= 0 {
			return nil, nil, g.err
		}
	}
	vec.Scale(weights, float32(g.Weight), weights)
	colours := g.colours(image, counts && len(c.Shape) == 2 && c.width <= mostRoughStep)
	g.Variant += fmt.Sprint(c.width, g.ColorSigma, colours.Channels)
	nearby, alike := g.nearbyPair, g.mean(c.Channels, g.Sigma, colours)
	if c.Channels > 2 {
		nearby = g.mean(c.Channels, g.Sigma, nil)
	}
	var blindness []float32
	for round := range rounds {
		vec.Sub(shares.Data, evidence.Data, c.Data)
		g.softmax(shares, shares, decisiveness)
		alike(evidence, shares)
		nearby(local, shares)
		if round == 0 && g.Vote > 0 {
			blindness = g.blindness(evidence, local)
		}
		vec.Affine(evidence.Data, 1, evidence.Data, rareShare)
		vec.Affine(local.Data, 1, local.Data, rareShare)
		vec.Div(evidence.Data, evidence.Data, local.Data)
		vec.Log(evidence.Data, evidence.Data)
		smooth(evidence, local.Data)
		for k := range evidence.Channels {
			vec.Mul(evidence.Plane(k), evidence.Plane(k), weights)
		}
	}
	if blindness != nil && vec.Max(blindness) > 0 {
		g.returnVotes(evidence, shares, blindness, local)
	}
	if g.err != nil {
		return nil, nil, g.err
	}
	return field.Enlarge(g.ctx, evidence, c.width, c.pixels, g.limits.Threads)
}

// returnVotes adds to the evidence what each label will lose to the bilateral kernel
// where colour says nothing. It overwrites shares and scratch.
func (g *gathering) returnVotes(evidence, shares *field.Field, blindness []float32, scratch *field.Field) {
	g.mean(shares.Channels, g.VoteSigma, nil)(scratch, shares)
	lost := scratch.Data
	vec.Affine(lost, -2, lost, 1)
	vec.Clamp(lost, lost, 0, 1)
	smooth(shares, g.buffer(shares.Channels).Data)
	vec.Clamp(shares.Data, shares.Data, 0, 0.5) // a border gets as much as the inside
	vec.Mul(lost, lost, shares.Data)
	for k := range evidence.Channels {
		vec.Mul(scratch.Plane(k), scratch.Plane(k), blindness)
	}
	vec.Axpy(evidence.Data, 2*float32(g.Vote), lost)
}

// gathering is the work on the cells of one window. After an error its steps do nothing.
type gathering struct {
	Evidence
	ctx    context.Context
	cells  *cells
	valid  []bool
	limits pipeline.Limits
	stats  Stats
	// nearbyPair averages two channels over the cells nearby.
	nearbyPair func(dst, values *field.Field)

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

// mean returns a function that averages so many channels over the cells nearby, and alike in colour unless that is nil.
func (g *gathering) mean(channels int, sigma []float64, colours *field.Field) func(dst, values *field.Field) {
	features := dense.Features{Shape: g.cells.Shape, Origin: g.cells.origin, Valid: g.valid}
	for _, pixels := range sigma {
		features.AxisSigma = append(features.AxisSigma, pixels/float64(g.cells.width))
	}
	if colours != nil {
		features.Values, features.ValueSigma = colours, []float64{slices.Min(g.ColorSigma)}
	}
	crf := &pipeline.CRF{Unary: &field.Field{Shape: g.cells.Shape, Channels: channels}}
	if g.kernels = append(g.kernels, crf); g.err == nil {
		g.err = crf.Build(g.ctx, g.limits, pipeline.Term{
			Name: "evidence", Features: features, Normalization: dense.NormalizeAfter, Compatibility: dense.Potts(-1),
			Owner: g.Owner, Variant: g.Variant,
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
func (g *gathering) blindness(alike, local *field.Field) []float32 {
	told, spare := g.buffer(2), g.buffer(2)
	explained, variance, term := told.Plane(0), spare.Plane(0), spare.Plane(1)
	for k := range alike.Channels {
		vec.Sub(term, alike.Plane(k), local.Plane(k))
		vec.Mul(term, term, term)
		vec.Add(explained, explained, term)
		vec.Affine(term, -1, local.Plane(k), 1)
		vec.Mul(term, term, local.Plane(k))
		vec.Add(variance, variance, term)
	}
	g.nearbyPair(told, told)
	vec.Clamp(variance, variance, 1e-9, 1)
	vec.Div(explained, explained, variance)
	vec.Affine(explained, -1/tellingShare, explained, 1)
	vec.Clamp(explained, explained, 0, 1)
	return explained
}

func (g *gathering) softmax(dst, logits *field.Field, scale float32) {
	if g.err == nil {
		g.err = blockwise.Read(g.ctx, g.limits.Threads, logits, func(_, block int, values []float32) {
			vec.Softmax(values, values, scale)
			dst.WriteBlock(values, block)
		})
	}
}
