package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/graphfile"
	"github.com/crfine/crfine/learn"
	"github.com/crfine/crfine/metric"
)

// Graphs is a folder of graph files with truth, all with the same labels.
type Graphs struct {
	Paths []string
	// VoidIsBackground counts void pixels as label 0. It starts out set for
	// two labels, since the paper scores its binary problems so.
	VoidIsBackground bool

	settings graphfile.Settings
	first    *graphfile.File
}

// OpenGraphs finds the .npz files under a folder, and reads the first usable one.
func OpenGraphs(ctx context.Context, folder string, s graphfile.Settings, messages io.Writer) (*Graphs, error) {
	pairing, err := pair(nil, folder)
	if err != nil {
		return nil, err
	}
	g := &Graphs{settings: s, Paths: slices.DeleteFunc(pairing.Files, func(path string) bool { return !strings.EqualFold(filepath.Ext(path), fileio.NumPyZip) })}
	if slices.Sort(g.Paths); len(g.Paths) < 2 {
		return nil, fmt.Errorf("%s: found %d graph files (.npz); cross-validation needs a folder with 2 or more. For one graph, use crfine predict", folder, len(g.Paths))
	}
	for i := range g.Paths {
		g.first, err = g.read(ctx, i)
		switch {
		case err == nil:
			g.VoidIsBackground = g.first.Labels == 2
			return g, nil
		case errors.Is(err, crfine.ErrMemory):
			return nil, err
		}
	}
	return nil, cmp.Or(g.readAll(ctx, messages), err)
}

// Check finds a bad setting, too small a budget or a bad file before the long work
// starts. It lowers the number of graphs that are solved at once to fit the budget.
func (g *Graphs) Check(ctx context.Context, grid learn.Grid, messages io.Writer) error {
	if err := grid.Validate(); err != nil {
		return WrongCall("%w", err)
	}
	var largest string
	var most, first float64
	for _, path := range g.Paths {
		sizes, err := graphfile.ReadSizes(path)
		if err != nil {
			continue // readAll reports it
		}
		if first == 0 {
			first, _ = sizes.Bytes(decide.Options{Predictor: decide.MAP}, 1)
		}
		if bytes := sessionBytes(sizes, grid); bytes > most {
			largest, most = path, bytes
		}
	}
	work := fmt.Sprintf("comparing %d graphs, the largest of them %s,", len(g.Paths), largest)
	if err := g.settings.Share(work, first+float64(len(g.Paths))*resultBytes(grid, g.first.Labels), most); err != nil {
		return err
	}
	return g.readAll(ctx, messages)
}

// sessionBytes bounds the memory of all that a grid asks of one graph.
func sessionBytes(sizes graphfile.Sizes, grid learn.Grid) (most float64) {
	bytes := func(predictor decide.Predictor, radius float64) float64 {
		o := grid.Base
		o.Predictor, o.Radius = predictor, radius
		shared, perThread := sizes.Bytes(o, max(len(grid.Lambdas), 1))
		return shared + perThread
	}
	for _, predictor := range decide.Predictors() {
		if predictor == decide.MAP || grid.Predictors == nil || slices.Contains(grid.Predictors, predictor) {
			for _, radius := range grid.Radii {
				most = max(most, bytes(predictor, radius))
			}
		}
	}
	// The whole model's marginals stay while other predictors run.
	return most + bytes("crf-greedy", 0) - bytes(decide.MAP, 0)
}

// resultBytes bounds what is kept of each graph: a result for each predictor at
// each setting and number of candidates, with counts of its own if it is greedy.
func resultBytes(grid learn.Grid, labels int) float64 {
	settings := float64(bits.Len(uint(grid.Base.Candidates)) + 2)
	for _, values := range [][]float64{grid.Lambdas, grid.Temperatures, grid.WeightTemperatures, grid.Radii} {
		settings *= float64(max(len(values), 1))
	}
	candidates := float64(max(len(grid.Lambdas), 1) * max(grid.Base.Candidates, grid.Base.Pool))
	return settings*7*64 + (settings+candidates)*24*float64(labels)
}

// readAll lists the files that cannot be used.
func (g *Graphs) readAll(ctx context.Context, messages io.Writer) error {
	var faults []string
	for i := range g.Paths {
		_, err := g.read(ctx, i)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			faults = append(faults, err.Error())
		}
	}
	if printList(messages, "unusable", faults); faults != nil {
		return fmt.Errorf("%d of %d graph files cannot be used; mend or remove them", len(faults), len(g.Paths))
	}
	return nil
}

func (g *Graphs) read(ctx context.Context, i int) (*graphfile.File, error) {
	file, err := graphfile.ReadFor(ctx, g.Paths[i], &graphfile.Settings{Predictor: string(decide.MAP), Memory: g.settings.Memory})
	switch {
	case err != nil:
		return nil, err
	case file.TruthCounts == nil:
		return nil, fmt.Errorf("%s: it has no truth_counts, which scoring needs", g.Paths[i])
	case g.first != nil && file.Labels != g.first.Labels:
		return nil, fmt.Errorf("%s: it has %d labels, and the first graph %d; expected the same in all", g.Paths[i], file.Labels, g.first.Labels)
	}
	return file, nil
}

// Grid returns the protocol of Ahmed, Tarlow and Batra for graphs with this
// many labels, with temperatures up to 10⁴.
func (g *Graphs) Grid() (learn.Grid, error) {
	base, err := g.first.Options(g.settings)
	if err != nil {
		return learn.Grid{}, WrongCall("%w", err)
	}
	base.Given = nil
	grid := learn.Grid{
		Base: base, Lambdas: []float64{0.01, 0.05, 0.1}, Temperatures: []float64{0.1, 1, 10, 1e4}, Radii: []float64{0, 0.01, 0.05, 0.1, 0.5},
		Scoring: learn.DatasetMIoU, Validation: learn.Validation{Folds: 10, Repeats: 5},
	}
	if g.first.Labels == 2 {
		grid.Lambdas, grid.Temperatures, grid.Radii = []float64{0.1, 0.2, 0.3}, []float64{1, 10, 100, 1000, 1e4}, []float64{0, 0.01, 0.05, 0.1}
		grid.Scoring, grid.Validation.Folds = learn.ObjectIoU, 0
	}
	if base.Objective.Metric == decide.Dice {
		grid.Scoring = map[learn.Scoring]learn.Scoring{learn.DatasetMIoU: learn.DatasetDice, learn.ObjectIoU: learn.ObjectDice}[grid.Scoring]
	}
	if g.first.Candidates != nil && !g.settings.Recompute {
		grid.Lambdas = g.first.Lambdas
	}
	return grid, nil
}

// Compare cross-validates the predictors on a grid that has been checked, and shows its progress.
func (g *Graphs) Compare(ctx context.Context, grid learn.Grid, messages io.Writer) (*learn.Comparison, error) {
	if g.first.Lambdas != nil && !g.settings.Recompute {
		fmt.Fprintf(messages, "map and the candidates for diversity %v are those stored in the files; --recompute finds them anew\n", g.first.Lambdas)
	}
	progress := newProgress(messages, "predicting", len(g.Paths))
	defer progress.close()
	return learn.ComparePredictors(ctx, len(g.Paths), func(ctx context.Context, i int) (learn.Problem, error) {
		file, err := g.read(ctx, i)
		if err != nil {
			return learn.Problem{}, err
		}
		problem := learn.Problem{
			Name: g.Paths[i], Done: progress.step,
			Count: func(labels []field.Label) metric.Counts { return file.Count(labels, g.VoidIsBackground) },
		}
		if !g.settings.Recompute {
			problem.Given = file.Given
		}
		problem.Model, err = file.Model()
		return problem, err
	}, grid, g.settings.Threads)
}
