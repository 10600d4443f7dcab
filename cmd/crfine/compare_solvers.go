package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/compare"
	"github.com/crfine/crfine/internal/settings"
)

func init() { registerUnder("compare", newCompareSolvers) }

type compareSolversCommand struct {
	output  *comparisonFlags
	params  *paramFlags
	reading *readingFlags
	options compare.Options
	samples int
}

func newCompareSolvers() *cobra.Command {
	c := new(compareSolversCommand)
	cmd := &cobra.Command{
		Use:   "solvers IMAGES SCORES [TRUTH] -o DIR",
		Short: "Compare the dense CRF solvers by energy, time and accuracy",
		Long: `Run every solver on the same images, and write DIR/solvers.html and DIR/solvers.json.

The page has the energy by iteration and by time, the energy against λ, sample
overlays and, with TRUTH, each solver's mIoU. Labels are the likeliest of each
solver's last iterate. The kernels are those of the preset ` + compare.Preset + `,
unless --preset or --config gives others.`,
		Example: `  crfine compare solvers images/ logits/ truth/ -o report/
  crfine compare solvers images/ logits/ -o report/ --solvers mf,mf:step=0.5,l2fw --lambdas none`,
		Args: operands("IMAGES", "SCORES", "[TRUTH]"),
		RunE: c.run,
	}
	c.output = addComparisonFlags(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&c.options.Solvers, "solvers", compare.DefaultOptions().Solvers,
		"`list` of solvers, each with any of :lambda=, :exponent=, :step= and :step_rule=")
	flags.String("lambdas", strings.ReplaceAll(strings.Trim(fmt.Sprint(compare.DefaultOptions().Lambdas), "[]"), " ", ","),
		"`list` of λ to try with l2fw, efw, lpfw and befw, or none")
	flags.IntVar(&c.samples, "samples", 3, "`number` of images whose overlays the page shows")
	var unused []string
	for _, s := range settings.Of[crfine.Params]() {
		if s.Section == "Decision" || (s.Section == "Solver" && s.Name != "iterations") {
			unused = append(unused, s.Name)
		}
	}
	c.params, c.reading = addParamFlags(cmd, unused...), addReadingFlags(cmd).withTruth(cmd)
	flags.Lookup("preset").DefValue = compare.Preset
	return cmd
}

func (c *compareSolversCommand) run(cmd *cobra.Command, args []string) error {
	params, experiment, err := c.experiment(cmd)
	if err != nil {
		return err
	}
	dataset, err := c.reading.openDataset(cmd, args, params)
	if err != nil {
		return err
	}
	if err := c.output.prepare(cmd, dataset.Files); err != nil {
		return err
	}
	results, err := dataset.CompareSolvers(cmd.Context(), experiment, c.samples, cmd.ErrOrStderr())
	if results == nil {
		return err
	}
	return errors.Join(c.output.publish(cmd, results), err)
}

func (c *compareSolversCommand) experiment(cmd *cobra.Command) (p crfine.Params, _ *compare.Experiment, err error) {
	c.options.Lambdas = []float64{}
	if list := cmd.Flag("lambdas").Value.String(); list != "none" {
		for text := range strings.SplitSeq(list, ",") {
			lambda, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil {
				return p, nil, wrongCall("--lambdas holds %q; expected numbers with commas between them, or none", text)
			}
			c.options.Lambdas = append(c.options.Lambdas, lambda)
		}
	}
	c.params.preset = cmp.Or(c.params.preset, compare.Preset)
	if p, err = c.params.Params(); err != nil {
		return p, nil, err
	}
	experiment, err := compare.NewExperiment(p, c.options)
	return p, experiment, err
}
