package compare

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/crfine/crfine/internal/report"
	"github.com/crfine/crfine/solver"
)

// WriteHTML writes the results as one page that needs no other file.
func (r *Results) WriteHTML(w io.Writer) error {
	page := report.Page{
		Title: "Dense CRF solvers compared",
		Intro: []string{
			fmt.Sprintf("Images: %d. Iterations: %d. Every solver starts from the network's probabilities and minimises the same energy.", r.Images, r.Iterations),
			"The energy of an iterate is that of its likeliest labels, averaged over the images. It is shown as the excess over the lowest " +
				fmt.Sprintf("that any solver reached, %.1f, so lower is better and 0 is best.", r.lowestEnergy()),
			"Model: " + r.Model + ".",
		},
		Sections: []report.Section{{
			Heading: "Results",
			Text:    []string{"Times are the mean for one image, without a trace, and leave out the building of the kernels, which all solvers share."},
			Tables:  []report.Table{r.table()},
		}},
	}
	if r.Iterations > 0 {
		page.Sections = append(page.Sections, r.pathSection())
	}
	if len(r.Lambdas) > 0 {
		page.Sections = append(page.Sections, r.lambdaSection())
	}
	if len(r.samples) > 0 {
		page.Sections = append(page.Sections, report.Section{Heading: "Samples", Galleries: r.samples})
	}
	return page.Write(w)
}

// WriteTable prints the page's table as plain text.
func (r *Results) WriteTable(w io.Writer) error { return r.table().WriteText(w) }

func (r *Results) lowestEnergy() float64 {
	lowest := math.Inf(1)
	for _, s := range r.Solvers {
		lowest = min(lowest, slices.Min(s.DiscreteEnergy))
	}
	return lowest
}

func orNaN[T int | float64](value *T) float64 {
	if value == nil {
		return math.NaN()
	}
	return float64(*value)
}

// column is one column of the table. The network is a solver that stops at once.
type column struct {
	heading, format string
	best            report.Direction
	value           func(s *Solver) float64
}

func (r *Results) columns() (columns []column) {
	if r.Network.DatasetMIoU != nil {
		columns = []column{
			{"dataset mIoU", "%.2f", report.Highest, func(s *Solver) float64 { return orNaN(s.DatasetMIoU) }},
			{"image mIoU", "%.2f", report.Highest, func(s *Solver) float64 { return orNaN(s.ImageMIoU) }},
		}
	}
	lowest := r.lowestEnergy()
	columns = append(columns,
		column{"excess energy", "%.1f", report.Lowest, func(s *Solver) float64 { return s.DiscreteEnergy[r.Iterations] - lowest }},
		column{"ms", "%.1f", report.Lowest, func(s *Solver) float64 { return s.millisecondsAt(&r.Iterations) }},
	)
	if r.Solvers[string(solver.MeanField)] != nil {
		columns = append(columns,
			column{"iterations to mf's energy", "%.0f", report.Lowest, func(s *Solver) float64 { return orNaN(s.ReachesMeanField) }},
			column{"ms to mf's energy", "%.1f", report.Lowest, func(s *Solver) float64 { return s.millisecondsAt(s.ReachesMeanField) }},
		)
	}
	return columns
}

func (s *Solver) millisecondsAt(iteration *int) float64 {
	if iteration == nil || s.Milliseconds == nil {
		return math.NaN()
	}
	return s.Milliseconds[*iteration]
}

func (r *Results) table() report.Table {
	table, columns := report.Table{Header: []string{"solver"}}, r.columns()
	addRow := func(name string, s *Solver) {
		row := []report.Cell{report.Text(name)}
		for _, c := range columns {
			row = append(row, report.Number(c.format, c.value(s)))
		}
		table.Rows = append(table.Rows, row)
	}
	addRow("network", &Solver{Scores: r.Network, DiscreteEnergy: slices.Repeat(r.Solvers[r.Order[0]].DiscreteEnergy[:1], r.Iterations+1)})
	for _, name := range r.Order {
		addRow(name, r.Solvers[name])
	}
	for i, c := range columns {
		table.Header = append(table.Header, c.heading)
		table.MarkBest(i+1, c.best)
	}
	return table
}

func (r *Results) pathSection() report.Section {
	lowest := r.lowestEnergy()
	byIteration := report.Plot{Title: "Energy by iteration", XLabel: "iteration", YLabel: "excess energy"}
	byTime := report.Plot{Title: "Energy by time", XLabel: "milliseconds", YLabel: "excess energy", LogX: true}
	var ends []float64
	for _, name := range r.Order {
		s := r.Solvers[name]
		line := report.Series{Name: legendName(name)}
		for k, energy := range s.DiscreteEnergy {
			line.X, line.Y = append(line.X, float64(k)), append(line.Y, energy-lowest)
		}
		ends = append(ends, line.Y[r.Iterations])
		byIteration.Series = append(byIteration.Series, line)
		line.X = s.Milliseconds
		byTime.Series = append(byTime.Series, line)
	}
	// The close-ups hold the last energies of most solvers, with room above.
	slices.Sort(ends)
	top := 1.5 * ends[len(ends)*3/4]
	closeUp := func(p report.Plot) report.Plot {
		p.Title, p.YMin, p.YMax = p.Title+", close up", -top/50, top
		return p
	}
	return report.Section{Heading: "Energy", Plots: []report.Plot{byIteration, byTime, closeUp(byIteration), closeUp(byTime)}}
}

func legendName(name string) string {
	return strings.NewReplacer(":lambda", " λ", ":", " ").Replace(name)
}

func (r *Results) lambdaSection() report.Section {
	lowest := r.lowestEnergy()
	plot := func(title, yLabel string, value func(energy float64, s Scores) float64) report.Plot {
		p := report.Plot{Title: title, XLabel: "λ", YLabel: yLabel, LogX: true}
		for _, name := range slices.Sorted(maps.Keys(r.Lambdas)) {
			line := report.Series{Name: name, Style: slices.IndexFunc(r.Order, func(entry string) bool { return strings.HasPrefix(entry, name) }) + 1}
			for _, point := range r.Lambdas[name] {
				line.X, line.Y = append(line.X, point.Lambda), append(line.Y, value(point.DiscreteEnergy, point.Scores))
			}
			p.Series = append(p.Series, line)
		}
		for _, name := range []string{string(solver.MeanField), string(solver.FrankWolfe)} {
			if s, xs := r.Solvers[name], p.Series[0].X; s != nil {
				level := slices.Repeat([]float64{value(s.DiscreteEnergy[r.Iterations], s.Scores)}, len(xs))
				p.Series = append(p.Series, report.Series{Name: name, X: xs, Y: level, Style: slices.Index(r.Order, name) + 1, Reference: true})
			}
		}
		return p
	}
	section := report.Section{
		Heading: "The regularizer's weight",
		Text:    []string{"As λ falls, each of these solvers becomes plain Frank-Wolfe (fw). At λ = 1, efw is mean field (mf)."},
		Plots:   []report.Plot{plot("Last energy against λ", "excess energy", func(energy float64, _ Scores) float64 { return energy - lowest })},
	}
	if r.Network.DatasetMIoU != nil {
		section.Plots = append(section.Plots, plot("Accuracy against λ", "dataset mIoU", func(_ float64, s Scores) float64 { return orNaN(s.DatasetMIoU) }))
	}
	return section
}
