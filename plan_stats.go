package crfine

import (
	"context"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
)

// statsValues bounds the scores that are read to measure the labels.
const statsValues = 6 << 20

// StatsStep returns the step at which the scores are sampled for plan.Stats, or
// nil if the settings need none.
func (plan *Plan) StatsStep() []int {
	if p := plan.Params; p.Balance == 0 && p.MinPeak == 0 && p.ThinWidth == 0 {
		return nil
	}
	return plan.statsStep(plan.Layout.Coarse)
}

func (plan *Plan) statsStep(grid field.Shape) []int {
	return field.SampleStep(grid, statsValues/max(plan.Meaning.Labels, plan.Layout.Bands))
}

// RetakeStats replaces plan.Stats, given the scores at [Plan.StatsStep] and any
// regular sample of the image. Call [Plan.MeasureThinness] afterwards.
func (plan *Plan) RetakeStats(ctx context.Context, sample Input) (err error) {
	defer fault.Recover(&err)
	v, err := newViews(plan.Layout, sample)
	if err != nil {
		return err
	}
	plan.Stats = LabelStats{}
	return plan.takeStats(ctx, v)
}

// takeStats measures the labels on the scores' own grid, or on a regular sample of a large one.
func (plan *Plan) takeStats(ctx context.Context, v views) error {
	o := plan.Params.reading()
	scores, err := plan.onOwnGrid(ctx, v.scores.Every(plan.statsStep(v.scores.Shape[1:])))
	if err != nil {
		return err
	}
	defer scores.Release()
	probs := scores.Probabilities()
	valid, err := field.ValidUnder(ctx, v.image, v.valid, scores.Shape, plan.Scaling, o)
	if err != nil {
		return err
	}
	if valid != nil {
		probs = selectPixels(probs, valid)
	}
	if err := plan.Stats.count(ctx, probs, o.Cores); err != nil || !plan.Layout.Coarse.Equal(v.scores.Shape[1:]) {
		return err
	}
	var crops []field.Array
	for _, window := range plan.ThinWindows() {
		crops = append(crops, v.scores.Crop(window.Origin, window.Shape))
	}
	return plan.MeasureThinness(ctx, crops)
}

// onOwnGrid returns the energies of some scores, without resampling. Faults are
// left for the refinement to find, which can say where they are.
func (plan *Plan) onOwnGrid(ctx context.Context, scores field.Array) (*field.Scores, error) {
	grid := field.Shape(scores.Shape[1:])
	part := field.Part{Grid: grid, Coarse: grid, Window: grid.All(), Scores: scores, Valid: make([]bool, grid.Pixels())}
	return field.NewScores(ctx, part, plan.Meaning, plan.Params.reading())
}
