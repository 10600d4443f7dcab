package main

import (
	"context"
	"io"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/batch"
	"github.com/crfine/crfine/internal/fileio/nifti"
	"github.com/crfine/crfine/internal/fileio/picture"
	"github.com/crfine/crfine/internal/fileio/raster"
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

func tune(ctx context.Context, r request) timed {
	return func() ([]field.Label, error) {
		data, err := batch.Reading{}.OpenDataset(ctx, r.Paths, r.params, io.Discard)
		if err != nil {
			return nil, err
		}
		_, err = data.Tune(ctx, r.params, learn.TuneOptions{}, "", io.Discard)
		return nil, err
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

func readFile(_ context.Context, r request) timed {
	return func() ([]field.Label, error) {
		f, err := raster.Open(r.Paths[0], raster.Options{})
		if err == nil {
			f.Close()
		}
		return nil, err
	}
}

// writeFile writes bytes as a mask, and floats as probabilities.
func writeFile(_ context.Context, r request) timed {
	array := r.arrays[0]
	if array.DType == field.Uint8 {
		ids, style := r.mask(0), raster.Style{Shape: array.Shape, Palette: picture.VOC, Grid: r.grid()}
		return func() ([]field.Label, error) { return nil, raster.WriteMask(r.Paths[0], style, ids, 255) }
	}
	return func() ([]field.Label, error) {
		shape := array.Shape[1:]
		out, err := raster.CreateProbs(r.Paths[0], raster.Style{Shape: shape}, array.Shape[0])
		if err != nil {
			return nil, err
		}
		return nil, out.Finish(out.Write(field.Window{Origin: make([]int, len(shape)), Shape: shape}, array.Data))
	}
}

// grid returns that of the volume at the second path, if there is one.
func (r request) grid() *nifti.Grid {
	if len(r.Paths) < 2 {
		return nil
	}
	f, err := raster.Open(r.Paths[1], raster.Options{})
	if err != nil {
		return nil // and writing will say that it needs one
	}
	defer f.Close()
	return f.Grid
}
