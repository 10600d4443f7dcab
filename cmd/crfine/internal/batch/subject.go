package batch

import (
	"context"
	"fmt"
	"image"
	"image/draw"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/report"
	"github.com/crfine/crfine/metric"
)

// Subject is one image of a dataset, to be shown before and after refinement.
// Its masks have the ids that `crfine eval` scores.
type Subject struct {
	*example
	// Plan is for the dataset's settings.
	Plan *crfine.Plan
	// Before is the mask of the scores alone.
	Before []field.Label

	set  fileSet
	data *Dataset
	// white is the id of hard labels that stands for label 1, or 0. void is the id that is not scored.
	white, void field.Label
}

// subjectBytes is what a subject's masks and its picture take for each pixel.
const subjectBytes = 12

// Params returns the settings that the dataset was opened with.
func (d *Dataset) Params() crfine.Params { return d.params }

// HasTruth reports whether the dataset was opened with its ground truth.
func (d *Dataset) HasTruth() bool { return len(d.Sets[0].Paths) > 2 }

// Subject reads set i, with the whole memory budget to itself.
func (d *Dataset) Subject(ctx context.Context, i int) (*Subject, error) {
	s, err := d.inspect(ctx, i, d.params.Threads, fileio.Limit(int64(d.params.Budget())))
	if err != nil {
		return nil, err
	}
	return s, s.findBefore(ctx)
}

// inspect returns a subject that still lacks Before.
func (d *Dataset) inspect(ctx context.Context, i, threads int, reserve fileio.Reserve) (*Subject, error) {
	e, err := d.read(ctx, d.Sets[i], reserve)
	if err != nil {
		return nil, err
	}
	s := &Subject{example: e, set: d.Sets[i], data: d, void: metric.Void}
	masks := subjectBytes * int64(e.Style.Shape.Pixels())
	if err := reserve(masks); err != nil {
		return nil, s.blame(err)
	}
	e.Input.Held += crfine.Bytes(masks)
	p := e.Adapt(d.params)
	p.Threads = threads
	if s.Plan, err = crfine.Inspect(ctx, e.Input, p); err != nil {
		return nil, s.blame(err)
	}
	if d.HasTruth() {
		if s.void = d.truth.PredictedVoid(); s.Plan.Meaning.Kind == field.Labels {
			s.white = d.scores().Object
		}
		s.Truth = s.Scored(s.Truth)
	}
	return s, nil
}

func (s *Subject) blame(err error) error {
	return fmt.Errorf("%s and %s: %w", s.set.Paths[0], s.set.Paths[1], err)
}

func (s *Subject) findBefore(ctx context.Context) error {
	alone, _ := crfine.Preset("deeplab") // which has its two kernels and nothing else
	alone.SpatialWeight, alone.BilateralWeight, alone.Iterations = 0, 0, 0
	plan := *s.Plan
	plan.Params.WeighingParams = alone.WeighingParams
	plan.Params.KernelParams, plan.Params.SolverParams = alone.KernelParams, alone.SolverParams
	plan.Params.DecisionParams, plan.Params.CandidateParams = alone.DecisionParams, alone.CandidateParams
	var err error
	s.Before, err = s.maskBy(ctx, &plan)
	return err
}

// After refines the subject with the dataset's settings.
func (s *Subject) After(ctx context.Context) ([]field.Label, error) { return s.maskBy(ctx, s.Plan) }

func (s *Subject) maskBy(ctx context.Context, plan *crfine.Plan) ([]field.Label, error) {
	result, err := plan.Refine(ctx, s.Input, crfine.Outputs{})
	if err != nil {
		return nil, s.blame(err)
	}
	return s.Scored(result.Labels), nil
}

// Scored returns a result's labels as `crfine eval` would read them from its file.
// It leaves them as they are, and copies them only if that differs.
func (s *Subject) Scored(labels []field.Label) []field.Label {
	if s.white == 0 && int(s.void) > input.HighestID(s.Plan.Meaning) {
		return labels
	}
	labels = slices.Clone(labels)
	for i, label := range labels {
		switch {
		case label == s.white && label != 0:
			labels[i] = 1
		case label == s.void:
			labels[i] = metric.Void
		}
	}
	return labels
}

// HighestLabel returns the highest id that the subject's refined mask can have.
func (s *Subject) HighestLabel() int { return pick(s.white != 0, 1, input.HighestID(s.Plan.Meaning)) }

// MaskExtension returns the one that `crfine refine` gives the subject's mask in a folder.
func (s *Subject) MaskExtension() string {
	mask, _ := usualExtensions(s.set, s.Style)
	return mask
}

// Picture returns the image as the kernels see it, or one slice of a volume.
func (s *Subject) Picture(ctx context.Context, slice int) (*image.RGBA, error) {
	view, err := input.Whole(s.Plan.Reading, field.Arrays{Image: s.Input.Image, Scores: s.Input.Scores}, s.Plan.Params.Options)
	if err != nil {
		return nil, s.blame(err)
	}
	shape := s.Style.Shape
	height, width := shape[len(shape)-2], shape[len(shape)-1]
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	// In bands, since the whole image in floats may not fit the budget.
	rows := min(height, max(1, 1<<18/width))
	unlabelled := make([]field.Label, rows*width)
	for top := 0; top < height; top += rows {
		rows := min(rows, height-top)
		band := field.Window{Origin: []int{slice, top, 0}[3-len(shape):], Shape: field.Shape{1, rows, width}[3-len(shape):]}
		photo, err := view.Crop(band).Image(ctx)
		if err != nil {
			return nil, s.blame(err)
		}
		rgb := report.Overlay(&photo.Field, unlabelled[:rows*width], nil)
		photo.Release()
		draw.Draw(picture, image.Rect(0, top, width, top+rows), report.RGBImage(rgb, rows, width), image.Point{}, draw.Src)
	}
	return picture, nil
}
