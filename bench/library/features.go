package main

import (
	"context"
	"path/filepath"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/learn"
	"github.com/crfine/crfine/metric"
)

// timed is the part of a feature that is timed. It may return no labels.
type timed func() ([]field.Label, error)

// features prepare what a caller would have at hand.
var features = map[string]func(context.Context, request) timed{
	"refine":   func(ctx context.Context, r request) timed { return refine(ctx, r, crfine.Outputs{}) },
	"infer":    infer,
	"decide":   decideIoU,
	"segment":  segment,
	"tune":     tune,
	"backward": backward,
	"eval":     evaluate,
	"read":     readFile,
	"write":    writeFile,
}

func (r request) input() crfine.Input { return crfine.Input{Image: r.arrays[0], Scores: r.arrays[1]} }

// scoresLike returns a field with the shape of the scores, which are (K, *spatial).
func (r request) scoresLike(buffer *[]float32) *field.Field {
	shape := field.Shape(r.arrays[1].Shape)
	return &field.Field{Shape: shape[1:], Channels: shape[0], Data: resize(buffer, shape.Pixels())}
}

func (r request) mask(i int) []field.Label {
	ids := make([]field.Label, len(r.arrays[i].Data))
	for at, id := range r.arrays[i].Data {
		ids[at] = field.Label(id)
	}
	return ids
}

func refine(ctx context.Context, r request, want crfine.Outputs) timed {
	return func() ([]field.Label, error) {
		result, err := crfine.Refine(ctx, r.input(), r.params, want)
		if err != nil {
			return nil, err
		}
		return result.Labels, nil
	}
}

// infer also writes the probabilities, as pydensecrf does.
func infer(ctx context.Context, r request) timed {
	probs := r.scoresLike(&planes[0])
	return refine(ctx, r, crfine.Outputs{LabelBuffer: resize(&labels, probs.Shape.Pixels()), ProbBuffer: probs.Data})
}

func decideIoU(ctx context.Context, r request) timed {
	return func() ([]field.Label, error) {
		decision, err := crfine.Decide(ctx, r.arrays[0], crfine.DecideOptions{Metric: decide.IoU})
		if err != nil {
			return nil, err
		}
		return decision.Labels, nil
	}
}

func segment(ctx context.Context, r request) timed {
	return func() ([]field.Label, error) {
		result, err := crfine.Segment(ctx, r.arrays[0], r.arrays[1], crfine.SegmentOptions{})
		if err != nil {
			return nil, err
		}
		return result.Labels, nil
	}
}

func backward(ctx context.Context, r request) timed {
	output, gradient := r.scoresLike(&planes[0]), r.scoresLike(&planes[1])
	return func() ([]field.Label, error) {
		problem, err := crfine.NewProblem(ctx, r.input(), r.params)
		if err != nil {
			return nil, err
		}
		defer problem.Close()
		pass, err := learn.Forward(ctx, problem, output)
		if err != nil {
			return nil, err
		}
		defer pass.Release()
		_, err = pass.Backward(ctx, output, gradient, true) // the loss is half the output's squared norm
		return nil, err
	}
}

func evaluate(_ context.Context, r request) timed {
	const void = 255
	prediction, truth, shape := r.mask(0), r.mask(1), r.arrays[0].Shape
	return func() ([]field.Label, error) {
		if _, err := metric.Count(prediction, truth, void); err != nil {
			return nil, err
		}
		_, err := metric.CountBoundary(prediction, truth, shape, void, metric.BoundaryWidth(shape))
		return nil, err
	}
}

// tune takes folders of images, scores and truth that sort alike.
func tune(ctx context.Context, r request) timed {
	return func() ([]field.Label, error) {
		var lists [3][]string
		for i, folder := range r.Paths {
			lists[i], _ = filepath.Glob(filepath.Join(folder, "*.*")) // with none, Tune says so
		}
		load := func(ctx context.Context, i int) (learn.Example, error) {
			c, err := files.Load(ctx, lists[0][i], lists[1][i])
			if err != nil {
				return learn.Example{}, err
			}
			truth, _, err := formats.Masks{Ignore: 255}.ReadOn(ctx, lists[2][i], c.Style, lists[0][i])
			return learn.Example{Name: lists[0][i], Input: c.Input, Truth: truth, Adapt: c.Adapt}, err
		}
		_, err := learn.Tune(ctx, learn.Dataset{Len: len(lists[0]), Load: load}, r.params, learn.TuneOptions{})
		return nil, err
	}
}

func readFile(_ context.Context, r request) timed {
	return func() ([]field.Label, error) {
		_, err := files.ReadArray(r.Paths[0], "")
		return nil, err
	}
}

// writeFile writes floats as they are, and bytes as a mask: on the grid of the
// volume at the second path, if there is one.
func writeFile(ctx context.Context, r request) timed {
	array := r.arrays[0]
	if array.DType != field.Uint8 {
		return func() ([]field.Label, error) { return nil, formats.WriteArray(r.Paths[0], array) }
	}
	ids, style := r.mask(0), formats.Style{Shape: array.Shape, Palette: swatch.VOC}
	if len(r.Paths) > 1 {
		volume, err := files.Load(ctx, r.Paths[1], r.Paths[1])
		if err != nil {
			return func() ([]field.Label, error) { return nil, err }
		}
		style = volume.Style
	}
	return func() ([]field.Label, error) { return nil, formats.WriteMask(r.Paths[0], style, ids, 255) }
}
