package batch

import (
	"context"
	"fmt"
	"io"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/schedule"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/internal/tiling"
	"github.com/crfine/crfine/metric"
)

// Evaluation describes a call of `crfine eval`.
type Evaluation struct {
	Predictions, Truth string
	Reading            formats.Reading
	// Ignore is the truth's void value. If it is nil, [formats.Reading.Survey] finds it.
	Ignore *int
	// BoundaryWidth is in pixels; 0 is 2% of each image's diagonal.
	BoundaryWidth int
	Threads       int
	Budget        int64
}

// Run counts all pairs. If any fails there is no tally, since a score of the
// rest would pass for the dataset's.
func (e Evaluation) Run(ctx context.Context, messages io.Writer) (*Tally, error) {
	pairing, err := pair(e.Reading.Suffixes, e.Predictions, e.Truth)
	if err != nil {
		return nil, err
	}
	printList(messages, "unpaired, and not scored", pairing.Unpaired)
	if e.Budget <= programBytes {
		return nil, tiling.Refusal("scoring any mask", programBytes+1, e.Budget, "leave it unset")
	}
	limit := fileio.Limit(e.Budget - programBytes)
	truth := e.Reading.SurveyTruth(ctx, pairing.column(1), e.Ignore, limit)
	predictions := e.Reading.Survey(ctx, pairing.column(0), nil, limit)
	predictions.Ignore = truth.PredictedVoid()
	if e.Ignore == nil && truth.Ignore == metric.Void {
		predictions.Object = 0 // 255 is one class of many
	}
	if truth.Object != 0 {
		fmt.Fprintf(messages, "the truth holds only 0 and %d, so %[1]d is read as label 1; pass --ignore %[1]d if it marks void pixels\n", truth.Object)
	}

	tally, palettes := newTally(pairing), make([][2]swatch.Palette, len(pairing.Sets))
	err = pairing.each(ctx, "scoring", e.Threads, e.Budget, messages, func(i int, share *schedule.Share) (err error) {
		if err := forReading(share)(programBytes); err != nil {
			return err
		}
		predictions, truth := predictions, truth
		predictions.Reserve, truth.Reserve = forReading(share), forReading(share)
		palettes[i], err = e.count(ctx, tally, i, predictions, truth)
		return err
	})
	if err != nil {
		return nil, err
	}
	if e.Reading.Multilabel {
		return tally, nil
	}
	if err := tally.checkPalettes(palettes); err != nil {
		return nil, err
	}
	return tally, tally.checkLabels(truth, messages)
}

func (e Evaluation) count(ctx context.Context, t *Tally, i int, predictions, truth formats.Masks) (palettes [2]swatch.Palette, err error) {
	paths := t.Sets[i].Paths
	if err := t.Sets[i].Err; err != nil {
		return palettes, err
	}
	predicted, style, err := predictions.Read(ctx, paths[0])
	if err != nil {
		return palettes, err
	}
	defer pool.Put(predicted)
	actual, truePalette, err := truth.ReadOn(ctx, paths[1], style, paths[0])
	if err != nil {
		return palettes, err
	}
	defer pool.Put(actual)
	if e.Reading.Multilabel {
		if err = t.addChannels(i, predicted, actual, style.Shape, e.BoundaryWidth); err != nil {
			err = fmt.Errorf("%s and %s: %w", paths[0], paths[1], err)
		}
		return palettes, err
	}
	return [2]swatch.Palette{style.Palette, truePalette}, t.add(i, predicted, actual, style.Shape, e.BoundaryWidth)
}
