package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/cmd/crfine/internal/review"
	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/learn"
)

func init() { registerUnder("compare", newComparePredictors) }

// gridFlags holds what the user has set of a grid.
type gridFlags struct {
	learn.Grid
	predictors    []string
	scoring, void string
}

func newComparePredictors() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "predictors GRAPHS -o DIR",
		Short: "Cross-validate the expected-IoU predictors on a folder of graph files",
		Long: `Cross-validate the expected-IoU predictors on a folder of graph files with truth.

The defaults follow Ahmed, Tarlow and Batra. With two labels that is leave one
out, scored by the object's mean IoU with void as background. With more it is
10 folds x 5 shuffles, scored by dataset mIoU without void. Their grids suit
energies of about 1 and 0.1 a node; for other scales, give your own lists.`,
		Example: `  crfine compare predictors graphs/ -o report/
  crfine compare predictors graphs/ -o report/ --diversity 0.25,1 --temperature 1,4 --weight-temperature 10,100`,
		Args: operands("GRAPHS"),
	}
	output, prediction := addComparisonFlags(cmd), addPredictionFlags(cmd)
	var g gridFlags
	flags := cmd.Flags()
	flags.StringSliceVar(&g.predictors, "predictors", nil, "`names` of the predictors to compare with map (default all)")
	complete(cmd, "predictors", names(decide.Predictors())...)
	flags.Float64SliceVar(&g.Lambdas, "diversity", nil, "`list` of DivMBest penalties to try")
	flags.Float64SliceVar(&g.Temperatures, "temperature", nil, "`list` of temperatures to try")
	flags.Float64SliceVar(&g.WeightTemperatures, "weight-temperature", nil, "`list` of temperatures for the candidates' weights (default the same)")
	flags.Float64SliceVar(&g.Radii, "radius", nil, "`list` of ball radii to try, as shares of the nodes")
	for _, list := range []string{"diversity", "temperature", "weight-temperature", "radius"} {
		flags.Lookup(list).DefValue = ""
	}
	flags.StringVar(&g.scoring, "score", "", "`name` of the score: "+strings.Join(names(learn.Scorings()), ", "))
	complete(cmd, "score", names(learn.Scorings())...)
	addChoice(cmd, &g.void, "void", "how void pixels are scored", "ignore", "background")
	flags.IntVar(&g.Validation.Folds, "folds", 0, "number of folds; 0 leaves one out (default 0 for two labels, else 10)")
	flags.IntVar(&g.Validation.Repeats, "repeats", 5, "number of shuffles into folds")
	flags.Uint64Var(&g.Validation.Seed, "seed", 0, "seed of the shuffles")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if slices.Contains(slices.Concat(g.Lambdas, g.Temperatures, g.WeightTemperatures), 0) {
			return wrongCall("a diversity or a temperature is 0; expected positive numbers")
		}
		settings := prediction.settings()
		limitHeap(settings.Budget())
		graphs, err := batch.OpenGraphs(cmd.Context(), args[0], settings, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		grid, err := graphs.Grid()
		if err != nil {
			return err
		}
		g.override(&grid, flags.Changed("folds"))
		if settings.Object == nil && grid.Scoring != learn.ObjectIoU && grid.Scoring != learn.ObjectDice {
			grid.Base.Objective.ObjectOnly = false
		}
		if g.void != "" {
			graphs.VoidIsBackground = g.void == "background"
		}
		if err := graphs.Check(cmd.Context(), grid, cmd.ErrOrStderr()); err != nil {
			return err
		}
		if err := output.prepare(cmd, graphs.Paths); err != nil {
			return err
		}
		outcomes, err := graphs.Compare(cmd.Context(), grid, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return output.publish(cmd, review.Predictors{Comparison: outcomes, Grid: grid})
	}
	return cmd
}

func (g *gridFlags) override(grid *learn.Grid, folds bool) {
	for _, name := range g.predictors {
		grid.Predictors = append(grid.Predictors, decide.Predictor(name))
	}
	for into, list := range map[*[]float64][]float64{
		&grid.Lambdas: g.Lambdas, &grid.Temperatures: g.Temperatures, &grid.WeightTemperatures: g.WeightTemperatures, &grid.Radii: g.Radii,
	} {
		if list != nil {
			*into = list
		}
	}
	if !folds {
		g.Validation.Folds = grid.Validation.Folds
	}
	grid.Validation, grid.Scoring = g.Validation, cmp.Or(learn.Scoring(g.scoring), grid.Scoring)
}
