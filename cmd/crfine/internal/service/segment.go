package service

import (
	"context"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
)

func init() { Register("segment", withArgs(segmentStrokes)) }

func segmentStrokes(ctx context.Context, call *Call, options crfine.SegmentOptions) (any, error) {
	image, err := call.Array("image")
	if err != nil {
		return nil, err
	}
	strokes, err := call.Array("strokes")
	if err != nil {
		return nil, err
	}
	s, err := crfine.Segment(ctx, image, strokes, options)
	if err != nil {
		return nil, err
	}
	highest := int(slices.Max(s.Labels)) // every label has its strokes in every mask
	outputLabels(call, "labels", s.Labels, highest, s.Shape...)
	return map[string]any{"colors": s.Colors, "candidates": outputCandidates(call, s.Alternatives, highest, s.Shape)}, nil
}

// outputCandidates returns the masks as one array, and gives their numbers for the result.
func outputCandidates(call *Call, candidates []decide.Candidate, highest int, shape field.Shape) []map[string]float64 {
	numbers := make([]map[string]float64, len(candidates))
	masks := make([]field.Label, 0, len(candidates)*shape.Pixels())
	for i, c := range candidates {
		numbers[i] = map[string]float64{"weight": c.Weight, "expected": c.Expected, "energy": c.Energy}
		masks = append(masks, c.Labels...)
	}
	if len(candidates) > 0 {
		outputLabels(call, "candidates", masks, highest, append([]int{len(candidates)}, shape...)...)
	}
	return numbers
}
