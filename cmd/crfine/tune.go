package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine/learn"
)

func init() { register(newTune) }

type tuneCommand struct {
	output  string
	json    bool
	options learn.TuneOptions
	params  *paramFlags
	reading *readingFlags
}

func newTune() *cobra.Command {
	var t tuneCommand
	cmd := &cobra.Command{
		Use:   "tune IMAGES SCORES TRUTH -o FILE.toml",
		Short: "Find the settings that suit a network, from examples with ground truth",
		Long: `Searches kernel widths, weights, solver, temperature and decision rule, and writes
the best to a parameter file for refine --config. The gain that it reports is
cross-validated. If no CRF clearly helps, the file turns the CRF off.

The search starts from --preset or --config. Settings given as flags are held fixed.`,
		Example: `  crfine tune images/ logits/ truth/ -o tuned.toml
  crfine tune images/ logits/ truth/ -o tuned.toml --metric image-miou --solver l2fw --fit weights`,
		Args: operands("IMAGES", "SCORES", "TRUTH"),
		RunE: t.run,
	}
	flags := cmd.Flags()
	flags.StringVarP(&t.output, "output", "o", "", "parameter `file` to write")
	addChoice(cmd, (*string)(&t.options.Scoring), "metric", "what to maximise (default dataset-miou)",
		"dataset-miou", "image-miou", "dice", "dataset-dice", "image-dice", "object-iou", "object-dice")
	flags.DurationVar(&t.options.Budget, "time", 10*time.Minute, "the most time to take, such as 90s or 1h")
	flags.IntVar(&t.options.Folds, "folds", 3, "parts for cross-validation")
	flags.Uint64Var(&t.options.Seed, "seed", 0, "fixes the folds and the order of the images")
	addChoice(cmd, &t.options.Fit, "fit", "what to learn by gradient after the search: a weight for each class, or each pair",
		"none", "weights", "compatibility")
	addChoice(cmd, &t.options.Loss, "loss", "what --fit minimises (default iou)", "iou", "cross-entropy")
	flags.BoolVar(&t.json, "json", false, "print the scores as JSON")
	under("Searching", cmd, "folds", "seed", "fit", "loss")
	t.params, t.reading = addParamFlags(cmd), addReadingFlags(cmd).withTruth(cmd)
	return cmd
}

func (t *tuneCommand) run(cmd *cobra.Command, args []string) error {
	if info, err := os.Stat(t.output); t.output == "" || (err == nil && info.IsDir()) {
		return wrongCall("-o is %q; expected the parameter file to write, such as tuned.toml", t.output)
	}
	start, err := t.params.Params()
	if err != nil {
		return err
	}
	if err := t.options.Validate(start); err != nil {
		return wrongCall("%w", err)
	}
	for _, setting := range t.params.settings {
		if cmd.Flags().Changed(setting.Flag()) {
			t.options.Keep = append(t.options.Keep, setting.Name)
		}
	}
	data, err := t.reading.openDataset(cmd, args, start)
	if err != nil {
		return err
	}
	tuned, err := data.Tune(cmd.Context(), start, t.options, t.output, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if t.json {
		return printJSON(cmd, tuned)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%sWrote %s; use it with crfine refine --config.\n", tuned.Summary(), t.output)
	return err
}
