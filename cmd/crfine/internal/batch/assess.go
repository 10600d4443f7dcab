package batch

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/internal/jackknife"
	"github.com/crfine/crfine/internal/occurring"
	"github.com/crfine/crfine/internal/schedule"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/metric"
)

// Assessment is what refinement does to a dataset.
type Assessment struct {
	// Before and After are nil if there is no truth.
	Before, After *Tally
	// Moves counts the refined masks against the scores' own, as if those were the truth.
	Moves metric.Counts
	// Changed is the share of each image's pixels that got another label.
	Changed []float64

	mutex sync.Mutex
}

// Assess refines each image once. As with [Evaluation.Run], there is no result if any fails.
func (d *Dataset) Assess(ctx context.Context, messages io.Writer) (*Assessment, error) {
	n := len(d.Sets)
	a := &Assessment{Changed: make([]float64, n)}
	if d.HasTruth() {
		a.Before, a.After = newTally(d.paired), newTally(d.paired)
	}
	palettes := make([][2]swatch.Palette, n)
	err := d.each(ctx, "refining", d.params.Threads, int64(d.params.Budget()), messages, func(i int, share *schedule.Share) error {
		s, err := d.inspect(ctx, i, share.Threads, forReading(share))
		if err != nil {
			return err
		}
		if err := share.Prefer(int64(s.Plan.Memory(crfine.Outputs{}))); err != nil {
			return err
		}
		palettes[i][1] = s.truthPalette
		return a.add(ctx, i, s)
	})
	if err != nil {
		return nil, err
	}
	if !d.HasTruth() {
		return a, nil
	}
	if err := a.After.checkPalettes(palettes); err != nil {
		return nil, err
	}
	return a, a.After.checkLabels(d.truth, messages)
}

func (a *Assessment) add(ctx context.Context, i int, s *Subject) error {
	if err := s.findBefore(ctx); err != nil {
		return err
	}
	after, err := s.After(ctx)
	if err != nil {
		return err
	}
	moves, err := metric.Count(after, s.Before, metric.Void)
	a.Changed[i] = 1 - moves.Accuracy()
	a.mutex.Lock()
	a.Moves.Merge(moves)
	a.mutex.Unlock()
	if err != nil || s.Truth == nil {
		return err
	}
	return errors.Join(a.Before.add(i, s.Before, s.Truth, s.Style.Shape, 0), a.After.add(i, after, s.Truth, s.Style.Shape, 0))
}

// Gain is how much refinement adds to a score.
type Gain struct {
	Points Percent `json:"gain"`
	// StandardError is over the images. It is NaN unless two or more are scored.
	StandardError Percent `json:"standard_error"`
}

// Gains returns those in dataset mIoU and in image mIoU, and how many images they rest on.
func (a *Assessment) Gains() (dataset, image Gain, images int) {
	var scored []int
	var gains []float64
	sum := 0.0
	for i := range a.Changed {
		if gain := metric.ImageMIoU(a.After.Images[i:i+1]) - metric.ImageMIoU(a.Before.Images[i:i+1]); !math.IsNaN(gain) {
			scored, gains, sum = append(scored, i), append(gains, gain), sum+gain
		}
	}
	images = len(scored)
	standardError := func(without func(int) float64) Percent {
		return Percent(pick(images < 2, math.NaN(), jackknife.StandardError(images, without)))
	}
	before, after := a.Before.leavingOut(), a.After.leavingOut()
	dataset = Gain{
		Percent(metric.DatasetMIoU([]metric.Counts{a.After.Regions}) - metric.DatasetMIoU([]metric.Counts{a.Before.Regions})),
		standardError(func(i int) float64 { return after(scored[i]) - before(scored[i]) }),
	}
	image = Gain{Percent(sum / float64(images)), standardError(func(i int) float64 { return (sum - gains[i]) / float64(images-1) })}
	return dataset, image, images
}

// leavingOut returns the dataset mIoU of all images but one.
func (t *Tally) leavingOut() func(image int) float64 {
	places := occurring.Places{}
	all := places.Spread(occurring.In(t.Regions))
	return func(image int) float64 {
		rest := slices.Clone(all)
		for at, own := range t.Images[image] {
			class := &rest[places[t.labels[image][at]]]
			class.Correct, class.Predicted, class.True = class.Correct-own.Correct, class.Predicted-own.Predicted, class.True-own.True
		}
		return metric.DatasetMIoU([]metric.Counts{rest})
	}
}
