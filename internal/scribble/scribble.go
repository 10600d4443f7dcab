// Package scribble segments a photo from a few strokes.
//
// A CRF on superpixels weighs colour, learned from the strokes, against the
// distance to them. The colours are learned again from its answer. Of diverse
// labellings of that second CRF, the one with the best expected IoU is chosen,
// and a dense CRF then places its edge to the pixel.
package scribble

import (
	"cmp"
	"context"
	"slices"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/superpixel"
)

// Options configures [Segment]. Every field must be set.
type Options struct {
	Superpixels int
	Smoothness  float64
	Candidates  int
	// Alternatives asks for the distinct candidates as masks.
	Alternatives bool
	// Islands lets an object have parts that touch none of its strokes.
	Islands bool
	Threads int
}

// Segment returns the chosen mask, in the strokes' IDs, and then the alternatives to it, from the
// best expected IoU down. It also settles the IDs of painted strokes.
func Segment(ctx context.Context, image *field.Field, strokes *Strokes, o Options) ([]decide.Candidate, error) {
	m, err := superpixel.New(ctx, image, superpixel.Options{Count: o.Superpixels, Threads: o.Threads})
	if err != nil {
		return nil, err
	}
	s := newScene(m, strokes, o)
	if strokes.Colors != nil {
		strokes.nameByColor(s.background)
	}
	candidates, err := s.candidates(ctx)
	if err != nil {
		return nil, err
	}
	if !o.Alternatives {
		candidates = candidates[:1]
	}
	for i, c := range candidates {
		labels, err := s.refineEdge(ctx, c.Labels)
		if err != nil {
			return nil, err
		}
		for pixel, k := range labels {
			labels[pixel] = strokes.IDs[k]
		}
		candidates[i].Labels = labels
	}
	return candidates, nil
}

// diversity is the DivMBest penalty, and temperature that of the candidates'
// weights. A superpixel's unary energies differ by a few units.
const (
	diversity   = 0.1
	temperature = 100
)

// candidates returns distinct labellings of the regions, the best first.
func (s *scene) candidates(ctx context.Context) ([]decide.Candidate, error) {
	model, err := s.crf(s.strokeColors())
	if err != nil {
		return nil, err
	}
	first, err := decide.Predict(ctx, model, decide.Options{Predictor: decide.MAP})
	if err != nil {
		return nil, err
	}
	if model, err = s.crf(s.colorsOf(first.Labels)); err != nil {
		return nil, err
	}
	chosen, err := decide.Predict(ctx, model, decide.Options{
		Predictor: decide.DeltaEnum, Candidates: s.Candidates, Lambda: diversity, Temperature: temperature, Threads: s.Threads,
	})
	if err != nil {
		return nil, err
	}
	return ranked(chosen.Candidates), nil
}

// ranked merges candidates that are the same, and orders them by expected score.
func ranked(candidates []decide.Candidate) (distinct []decide.Candidate) {
	for _, c := range candidates {
		if i := slices.IndexFunc(distinct, func(d decide.Candidate) bool { return slices.Equal(c.Labels, d.Labels) }); i >= 0 {
			distinct[i].Weight += c.Weight
		} else {
			distinct = append(distinct, c)
		}
	}
	slices.SortStableFunc(distinct, func(a, b decide.Candidate) int { return cmp.Compare(b.Expected, a.Expected) })
	return distinct
}
