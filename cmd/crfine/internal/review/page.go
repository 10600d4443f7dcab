package review

import (
	"cmp"
	"context"
	_ "embed" // for the page's template
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/cmd/crfine/internal/classnames"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/report"
	"github.com/crfine/crfine/internal/swatch"
)

//go:embed page.html
var pageSource string

// WriteHTML writes the page, which needs no other file.
func (r *Report) WriteHTML(w io.Writer) error { return report.Render(w, pageSource, &r.page) }

// Summary returns the verdict in a line or two.
func (r *Report) Summary() string {
	if r.Before == nil {
		return fmt.Sprintf("%s.\n", r.page.Headline())
	}
	lines := r.page.Headline() + ".\n"
	for _, score := range r.page.Scores[:2] {
		lines += fmt.Sprintf("%-12s  %v to %v  (%s)\n", score.Name, score.Before, score.After, strings.TrimSpace(score.Change()+" "+score.Margin()))
	}
	return lines
}

// page is what the template shows.
type page struct {
	*Report
	Operands, Unpaired []string

	Scores, Classes []row
	// Images is sorted from the best to the worst or, without truth, from the most changed.
	Images              []row
	Better, Same, Worse int
	Profile             []bar
	Galleries           []gallery

	names   classnames.Names
	palette swatch.Palette
}

// row is one score before and after, of the dataset, a class or an image.
type row struct {
	Name          string
	Before, After batch.Percent
	// Error is the standard error of the change, or NaN.
	Error batch.Percent
	// Share is of the pixels: those that a class covers, or that changed in an image.
	Share batch.Percent
	// Index is the class's label, or the image's place in the dataset.
	Index int
	Color string
	// Bar is the change, in percent of the table's largest.
	Bar int
}

// gain is 0 for an image that is all void.
func (r row) gain() float64 {
	if gain := float64(r.After - r.Before); !math.IsNaN(gain) {
		return gain
	}
	return 0
}

// Way names the direction of the change, as it reads when rounded.
func (r row) Way() string {
	const visible = 0.005 / 100
	switch {
	case r.gain() >= visible:
		return "up"
	case r.gain() <= -visible:
		return "down"
	}
	return "same"
}

func (r row) Change() string {
	return map[string]string{"up": "+", "down": "−"}[r.Way()] + batch.Percent(math.Abs(r.gain())).String()
}

func (r row) Margin() string {
	if math.IsNaN(float64(r.Error)) {
		return ""
	}
	return "± " + r.Error.String()
}

func (p *page) Headline() string {
	switch {
	case p.Before == nil:
		return fmt.Sprintf("Refinement changes %v%% of the pixels", p.Changed)
	case p.Verdict == helps:
		return "Refinement helps"
	case p.Verdict == hurts:
		return "Refinement hurts"
	case p.Verdict == mixed:
		return "Refinement helps one score and hurts the other"
	case len(p.Images) == 1:
		return "One image is too few to tell"
	}
	return "Refinement makes no clear difference"
}

func (p *page) fill(ctx context.Context, data *batch.Dataset, a *batch.Assessment) error {
	for i, set := range data.Sets {
		image := row{Name: batch.JSONName(set.Name), Index: i, Share: batch.Percent(a.Changed[i])}
		if p.Before != nil {
			image.Before, image.After = p.Before.MIoUByImage[image.Name], p.After.MIoUByImage[image.Name]
		}
		p.Images = append(p.Images, image)
	}
	height := row.gain
	if p.Before == nil {
		height = func(r row) float64 { return float64(r.Share) }
		p.compareAreas(a)
	} else {
		p.compareScores()
	}
	slices.SortStableFunc(p.Images, func(a, b row) int { return cmp.Compare(height(b), height(a)) })
	setBars(p.Classes, row.gain)
	setBars(p.Images, height)
	p.Profile = profile(p.Images, height)
	return p.drawGalleries(ctx, data)
}

func (p *page) class(label int, before, after batch.Percent) row {
	return row{Name: p.names.Of(label), Index: label, Color: p.color(field.Label(label)), Before: before, After: after}
}

func (p *page) color(label field.Label) string {
	if label == 0 {
		return "transparent"
	}
	return css(report.Colors(p.palette)(label))
}

func css(c [3]uint8) string { return fmt.Sprintf("#%02x%02x%02x", c[0], c[1], c[2]) }

func (p *page) compareScores() {
	before, after, none := p.Before, p.After, batch.Percent(math.NaN())
	p.Scores = []row{
		{Name: "dataset mIoU", Before: before.DatasetMIoU, After: after.DatasetMIoU, Error: p.DatasetMIoU.StandardError},
		{Name: "image mIoU", Before: before.ImageMIoU, After: after.ImageMIoU, Error: p.ImageMIoU.StandardError},
		{Name: "boundary IoU", Before: before.BoundaryIoU, After: after.BoundaryIoU, Error: none},
		{Name: "dataset Dice", Before: before.Dice, After: after.Dice, Error: none},
		{Name: "image Dice", Before: before.ImageDice, After: after.ImageDice, Error: none},
		{Name: "pixel accuracy", Before: before.PixelAccuracy, After: after.PixelAccuracy, Error: none},
	}
	var all int64
	for _, pixels := range before.ClassPixels {
		all += pixels
	}
	for label, pixels := range before.ClassPixels {
		if pixels > 0 {
			class := p.class(label, before.ClassIoU[label], after.ClassIoU[label])
			class.Share = batch.Percent(pixels) / batch.Percent(all)
			p.Classes = append(p.Classes, class)
		}
	}
	slices.SortStableFunc(p.Classes, func(a, b row) int { return cmp.Compare(b.gain(), a.gain()) })
	ways := map[string]int{}
	for _, image := range p.Images {
		ways[image.Way()]++
	}
	p.Better, p.Same, p.Worse = ways["up"], ways["same"], ways["down"]
}

// compareAreas lists each class's share of the pixels, for want of a score.
func (p *page) compareAreas(a *batch.Assessment) {
	all := 0.0
	for _, class := range a.Moves {
		all += class.True
	}
	for label, class := range a.Moves {
		if class.True > 0 || class.Predicted > 0 {
			p.Classes = append(p.Classes, p.class(label, batch.Percent(class.True/all), batch.Percent(class.Predicted/all)))
		}
	}
}

func setBars(rows []row, length func(row) float64) {
	longest := math.SmallestNonzeroFloat64
	for _, r := range rows {
		longest = max(longest, math.Abs(length(r)))
	}
	for i, r := range rows {
		rows[i].Bar = int(math.Round(math.Abs(length(r)) / longest * 100))
	}
}

// bar is one image in the chart of all. Top and Height are in percent of the chart.
type bar struct {
	row
	Top, Height float64
}

// profile returns bars for the sorted images, or for an even sample that has both ends.
func profile(images []row, height func(row) float64) []bar {
	const most = 300
	high, low := max(height(images[0]), 0), min(height(images[len(images)-1]), 0)
	if high == low || len(images) == 1 {
		return nil
	}
	bars := make([]bar, min(len(images), most))
	for i := range bars {
		image := images[i*(len(images)-1)/(len(bars)-1)]
		bars[i] = bar{image, 100 * (high - max(height(image), 0)) / (high - low), 100 * math.Abs(height(image)) / (high - low)}
	}
	return bars
}

// Last returns the image at the far end of the order.
func (p *page) Last() row { return p.Images[len(p.Images)-1] }
