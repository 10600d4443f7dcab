package batch

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/learn"
	"github.com/crfine/crfine/metric"
)

// Graphs is a folder of graph files with truth, all with the same labels.
type Graphs struct {
	Paths []string
	// VoidIsBackground counts void pixels as label 0. It starts out set for
	// two labels, since the paper scores its binary problems so.
	VoidIsBackground bool

	first *files.Graph
}

// OpenGraphs reads every .npz file under a folder once, so that a bad one is
// found before the long work starts.
func OpenGraphs(ctx context.Context, folder string, messages io.Writer) (*Graphs, error) {
	pairing, err := pair(folder)
	if err != nil {
		return nil, err
	}
	g := &Graphs{Paths: slices.DeleteFunc(pairing.Files, func(path string) bool { return !strings.EqualFold(filepath.Ext(path), fileio.NumPyZip) })}
	if slices.Sort(g.Paths); len(g.Paths) < 2 {
		return nil, fmt.Errorf("%s: found %d graph files (.npz); cross-validation needs a folder with 2 or more. For one graph, use crfine predict", folder, len(g.Paths))
	}
	var faults []string
	for i := range g.Paths {
		file, err := g.read(ctx, i)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			faults = append(faults, err.Error())
		case g.first == nil:
			g.first, g.VoidIsBackground = file, file.Labels == 2
		}
	}
	if printList(messages, "unusable", faults); faults != nil {
		return nil, fmt.Errorf("%d of %d graph files cannot be used; mend or remove them", len(faults), len(g.Paths))
	}
	return g, nil
}

func (g *Graphs) read(ctx context.Context, i int) (*files.Graph, error) {
	file, err := files.ReadGraph(ctx, g.Paths[i])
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
func (g *Graphs) Grid(s files.GraphSettings) (learn.Grid, error) {
	base, err := g.first.Options(s)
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
	if g.first.Candidates != nil && !s.Recompute {
		grid.Lambdas = g.first.Lambdas
	}
	return grid, nil
}

// Compare cross-validates the predictors, and shows its progress.
func (g *Graphs) Compare(ctx context.Context, grid learn.Grid, s files.GraphSettings, messages io.Writer) (*learn.Comparison, error) {
	if err := grid.Validate(); err != nil {
		return nil, WrongCall("%w", err)
	}
	if g.first.Lambdas != nil && !s.Recompute {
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
		if !s.Recompute {
			problem.Given = file.Given
		}
		problem.Model, err = file.Model()
		return problem, err
	}, grid, s.Threads)
}
