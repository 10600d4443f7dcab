// Package review makes the page and the JSON of `crfine report`.
package review

import (
	"context"
	"io"
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/cmd/crfine/internal/classnames"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/input"
)

// Report is what refinement does to a dataset. Its JSON is report.json.
type Report struct {
	// Verdict, the gains and the scores are left out if there is no truth.
	Verdict     verdict       `json:"verdict,omitempty"`
	DatasetMIoU *batch.Gain   `json:"dataset_miou,omitempty"`
	ImageMIoU   *batch.Gain   `json:"image_miou,omitempty"`
	Before      *batch.Scores `json:"before,omitempty"`
	After       *batch.Scores `json:"after,omitempty"`

	// Changed is the share of the pixels that got another label.
	Changed        batch.Percent            `json:"changed"`
	ChangedByImage map[string]batch.Percent `json:"changed_by_image"`
	Names          map[int]string           `json:"names,omitempty"`
	// Reading says how the inputs were read.
	Reading field.Account `json:"reading"`
	// Settings is the text of a parameter file that gives these masks.
	Settings string `json:"settings"`

	page page
}

type verdict string

const (
	helps   verdict = "helps"
	hurts   verdict = "hurts"
	mixed   verdict = "mixed"
	unclear verdict = "unclear"
)

// New refines a dataset and sums it up. Operands are its paths, as the user gave them.
func New(ctx context.Context, data *batch.Dataset, operands []string, classes classnames.Names, messages io.Writer) (*Report, error) {
	// What is wrong with the first image is mostly wrong with all, and is best said at once.
	first, err := data.Subject(ctx, 0)
	if err != nil {
		return nil, err
	}
	if err := classes.Cover(first.HighestLabel()); err != nil {
		return nil, batch.WrongCall("--names: %w", err)
	}
	settings, err := data.Params().TOML("")
	if err != nil {
		return nil, err
	}
	r := &Report{Names: classes.ByLabel, Settings: string(settings), ChangedByImage: map[string]batch.Percent{}}
	palette := first.Style.Palette
	if dataset := data.Params().Dataset; dataset != nil {
		r.Reading = dataset.Account
	} else {
		r.Reading = first.Plan.Account()
		input.SetAxes(&r.Reading, first.Stored)
	}

	a, err := data.Assess(ctx, messages)
	if err != nil {
		return nil, err
	}
	r.Changed = batch.Percent(1 - a.Moves.Accuracy())
	for i, set := range data.Sets {
		r.ChangedByImage[batch.JSONName(set.Name)] = batch.Percent(a.Changed[i])
	}
	if data.HasTruth() {
		dataset, image, images := a.Gains()
		r.Before, r.After, r.DatasetMIoU, r.ImageMIoU = new(a.Before.Scores()), new(a.After.Scores()), &dataset, &image
		r.Verdict = judge(images, dataset, image)
	}
	r.page = page{Report: r, Operands: operands, Unpaired: data.Unpaired, names: classes, palette: palette}
	return r, r.page.fill(ctx, data, a)
}

// judge is sure only if the 95% interval of some gain leaves out 0.
func judge(images int, gains ...batch.Gain) verdict {
	if images < 2 {
		return unclear
	}
	margin := distuv.StudentsT{Sigma: 1, Nu: float64(images - 1)}.Quantile(0.975)
	var sure, up, down bool
	for _, g := range gains {
		sure = sure || math.Abs(float64(g.Points)) > margin*float64(g.StandardError)
		up, down = up || g.Points > 0, down || g.Points < 0
	}
	switch {
	case !sure:
		return unclear
	case up && down:
		return mixed
	case up:
		return helps
	}
	return hurts
}
