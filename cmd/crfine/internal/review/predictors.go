package review

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/internal/report"
	"github.com/crfine/crfine/learn"
)

// Predictors presents a comparison of predictors, and the grid that it searched.
type Predictors struct {
	*learn.Comparison
	Grid learn.Grid `json:"-"`
}

// names returns the predictors that were compared, in their usual order.
func (p Predictors) names() []decide.Predictor {
	return slices.DeleteFunc(decide.Predictors(), func(name decide.Predictor) bool { return p.Predictors[name] == nil })
}

// WriteTable prints the scores as plain text.
func (p Predictors) WriteTable(w io.Writer) error { return p.table().WriteText(w) }

func (p Predictors) table() report.Table {
	table := report.Table{Header: []string{"predictor", string(p.Scoring), "±", "over map", "±", "diversity", "T", "weight T", "radius", "ms"}}
	unlessZero := func(value float64) report.Cell {
		if value == 0 {
			value = math.NaN()
		}
		return report.Number("%g", value)
	}
	for _, name := range p.names() {
		o := p.Predictors[name]
		table.Rows = append(table.Rows, []report.Cell{
			report.Text(string(name)), report.Number("%.2f", o.Score), report.Number("%.2f", o.StandardError),
			report.Number("%+.2f", o.Gain), report.Number("%.2f", o.GainError),
			unlessZero(o.Best.Lambda), unlessZero(o.Best.Temperature), unlessZero(o.Best.WeightTemperature), unlessZero(o.Best.Radius),
			report.Number("%.1f", o.Curve[len(o.Curve)-1].Milliseconds),
		})
	}
	table.MarkBest(1, report.Highest)
	oracle := slices.Repeat([]report.Cell{report.Number("", math.NaN())}, len(table.Header))
	oracle[0], oracle[1] = report.Text("best candidate"), report.Number("%.2f", p.Oracle)
	oracle[3] = report.Number("%+.2f", p.Oracle-p.Predictors[decide.MAP].Score)
	if len(p.OracleCurve) > 0 {
		table.Rows = append(table.Rows, oracle)
	}
	return table
}

// WriteHTML writes the whole report as one page that needs no other file.
func (p Predictors) WriteHTML(w io.Writer) error { return p.page().Write(w) }

func (p Predictors) page() report.Page {
	validation := "leaving one out at a time"
	if p.Validation.Folds < p.Problems {
		validation = fmt.Sprintf("%d folds × %d shuffles (seed %d)", p.Validation.Folds, p.Validation.Repeats, p.Validation.Seed)
	}
	grid := fmt.Sprintf("The grid has diversity in %v, T in %v and radius in %v", p.Grid.Lambdas, p.Grid.Temperatures, p.Grid.Radii)
	if len(p.Grid.WeightTemperatures) > 0 {
		grid += fmt.Sprintf(", with weight T in %v", p.Grid.WeightTemperatures)
	}
	notes := []string{
		"Each score is of held-out problems, with settings chosen on the others. ± is the standard error over problems; that of a gain is paired with map. " +
			"The settings shown are the best on all problems. The best candidate is picked with the truth, and shows how much better choosing could gain.",
	}
	for _, name := range p.names() {
		if share := p.Predictors[name].Unconverged; share > 0 {
			notes = append(notes, fmt.Sprintf("In %.0f%% of the predictions of %s, belief propagation reached its limit of sweeps at least once.", math.Ceil(100*share), name))
		}
	}
	bySize, byTime := p.curves()
	return report.Page{
		Title: "Predictors compared",
		Intro: []string{fmt.Sprintf("%d problems, scored by %s in percent, and cross-validated by %s. %s.", p.Problems, p.Scoring, validation, grid)},
		Sections: []report.Section{
			{Heading: "Scores", Text: notes, Tables: []report.Table{p.table()}},
			{
				Heading: "Candidates and time", Plots: []report.Plot{bySize, byTime},
				Text: []string{"Settings are those chosen for the full number of candidates. Time is the median for one problem from scratch, on one core."},
			},
			{Heading: "Classes", Text: []string{"Each class's score under map, from the pixels of all problems, and each predictor's difference from it."}, Tables: []report.Table{p.classes()}},
		},
	}
}

func (p Predictors) curves() (bySize, byTime report.Plot) {
	bySize = report.Plot{Title: "Score against candidates", XLabel: "candidates", YLabel: string(p.Scoring)}
	byTime = report.Plot{Title: "Score against time", XLabel: "milliseconds", YLabel: string(p.Scoring), LogX: true}
	most := 1.0
	for _, point := range p.OracleCurve {
		most = float64(point.Candidates)
	}
	for _, name := range p.names() {
		var sizes, times, scores []float64
		for _, point := range p.Predictors[name].Curve {
			sizes, times, scores = append(sizes, float64(point.Candidates)), append(times, point.Milliseconds), append(scores, point.Score)
		}
		line := report.Series{Name: string(name), X: times, Y: scores, Style: 1 + slices.Index(decide.Predictors(), name)}
		byTime.Series = append(byTime.Series, line)
		if line.X = sizes; sizes[0] == 0 {
			line.X, line.Y, line.Reference = []float64{1, most}, []float64{scores[0], scores[0]}, true
		}
		bySize.Series = append(bySize.Series, line)
	}
	return bySize, byTime
}

func (p Predictors) classes() report.Table {
	table := report.Table{Header: []string{"class"}}
	for _, name := range p.names() {
		table.Header = append(table.Header, string(name))
	}
	baseline := p.Predictors[decide.MAP].Classes
	for _, class := range slices.Sorted(maps.Keys(baseline)) {
		row := []report.Cell{report.Text(strconv.Itoa(class)), report.Number("%.2f", baseline[class])}
		for _, name := range p.names()[1:] {
			row = append(row, report.Number("%+.2f", p.Predictors[name].Classes[class]-baseline[class]))
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}
