package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/formats/graphfile"
)

func init() { register(newPredict) }

func newPredict() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "predict GRAPH -o OUT",
		Short: "Apply one expected-IoU predictor to one graph file",
		Long: `Apply one expected-IoU predictor to one graph file.

OUT.npy gets a label for each node. OUT.png gets the mask, if the file has a map
of its superpixels. Diversity and temperature are in the units of the graph's
energies; 'crfine compare predictors' finds the values that suit your graphs.`,
		Example: `  crfine predict graph.npz -o labels.npy
  crfine predict graph.npz -o mask.png --predictor c3rf-greedy --radius 0.05 --json`,
		Args: operands("GRAPH"),
	}
	flags := cmd.Flags()
	output := flags.StringP("output", "o", "", "`path` of the nodes' labels (.npy) or of the mask (.png)")
	asJSON := flags.Bool("json", false, "print the energy, the expected score and the candidates' weights as JSON")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	prediction := addPredictionFlags(cmd)
	flags.StringVar(&prediction.Predictor, "predictor", string(decide.DeltaEnum), "`name` of the rule: "+strings.Join(names(decide.Predictors()), ", "))
	complete(cmd, "predictor", names(decide.Predictors())...)
	diversity := flags.Float64("diversity", 0, "DivMBest penalty (default the file's first; else 0.3 for two labels, 0.01 for more)")
	temperature := flags.Float64("temperature", 0, "temperature of the model (default 1)")
	weightTemperature := flags.Float64("weight-temperature", 0, "temperature of the candidates' weights (default --temperature if given, else 1000)")
	radius := flags.Float64("radius", 0, "radius of the balls, as a share of the nodes (default 0.01)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		extension := strings.ToLower(filepath.Ext(*output))
		if extension != ".npy" && extension != ".png" {
			return wrongCall("the output is %q; expected a name that ends in .npy or .png", *output)
		}
		out, err := batch.ToFile(*output, args[0])
		if err != nil {
			return err
		}
		s := prediction.settings()
		s.Diversity, s.Radius = ifGiven(flags, "diversity", diversity), ifGiven(flags, "radius", radius)
		s.Temperature, s.WeightTemperature = ifGiven(flags, "temperature", temperature), ifGiven(flags, "weight-temperature", weightTemperature)
		limitHeap(s.Budget())
		file, err := graphfile.ReadFor(cmd.Context(), args[0], &s)
		if err != nil {
			return err
		}
		if extension == ".png" && len(file.Shape) != 2 {
			return fmt.Errorf("%s has no two-dimensional superpixels to make a picture of; write the nodes' labels to a .npy file", args[0])
		}
		options, err := file.Options(s)
		if err != nil {
			return wrongCall("%w", err)
		}
		p, err := file.Predict(cmd.Context(), options)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		if p.Unconverged > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "belief propagation did not converge in %d of its runs; a higher --temperature helps\n", p.Unconverged)
		}
		labels, style := p.Labels, formats.Style{Shape: field.Shape{file.Nodes()}}
		if extension == ".png" {
			labels, style = file.Paint(labels), formats.Style{Shape: file.Shape, Palette: formats.PaletteFor(file.Labels - 1)}
		}
		err = out.Write(func(to formats.File) error { return formats.EncodeMask(to, style, labels, file.Labels-1) })
		if err != nil || !*asJSON {
			return err
		}
		return printJSON(cmd, p)
	}
	return cmd
}

// predictionFlags holds the settings that predict and compare predictors share.
type predictionFlags struct {
	graphfile.Settings
	flags *pflag.FlagSet
}

func addPredictionFlags(cmd *cobra.Command) *predictionFlags {
	f := &predictionFlags{flags: cmd.Flags()}
	f.flags.SortFlags = false
	addChoice(cmd, &f.Metric, "metric", "what the predictors aim at (default iou)", decide.IoU.String(), decide.Dice.String())
	f.Object = f.flags.Bool("object-only", false, "with two labels, aim at the score of label 1, not the mean of both (default true)")
	f.flags.IntVar(&f.Candidates, "candidates", 0, "number of candidates (default 30 for two labels, else 10)")
	f.flags.IntVar(&f.Pool, "pool", 0, "take the first distinct candidates among so many solutions (default 50 for over two labels)")
	f.Boundary = f.flags.Bool("boundary", false, "penalize only nodes on a boundary (default true for two labels)")
	f.flags.BoolVar(&f.Recompute, "recompute", false, "find map and the candidates even if the file holds them")
	f.flags.BoolVar(&f.Disjoint, "disjoint", false, "shrink the balls until none overlap")
	f.flags.IntVar(&f.Threads, "threads", 0, "the most cores to use (default all)")
	f.flags.TextVar(&f.Memory, "memory", f.Memory, "memory budget, a `size` such as 2GiB; 0 is half of what the machine or container has")
	return f
}

func (f *predictionFlags) settings() graphfile.Settings {
	s := f.Settings
	s.Object, s.Boundary = ifGiven(f.flags, "object-only", s.Object), ifGiven(f.flags, "boundary", s.Boundary)
	return s
}

// ifGiven returns a flag's value, or nil if the command line did not set it.
func ifGiven[T any](flags *pflag.FlagSet, name string, value *T) *T {
	if flags.Changed(name) {
		return value
	}
	return nil
}
