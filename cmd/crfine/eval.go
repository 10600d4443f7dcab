package main

import (
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
)

func init() { register(newEval) }

func newEval() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval PREDICTIONS TRUTH",
		Short: "Score masks against their ground truth",
		Long: `Score masks against their ground truth, in percent. Both are files, or folders
paired by relative path and stem.

Dataset scores sum the counts of all images, then average the classes in the
truth. Image scores average the classes in each image's truth or prediction,
then the images. Void pixels of the truth are left out.`,
		Example: `  crfine eval masks/ truth/
  crfine eval mask.nii.gz truth.nii.gz --json`,
		Args: operands("PREDICTIONS", "TRUTH"),
	}
	var e batch.Evaluation
	var resources crfine.ResourceParams
	flags := cmd.Flags()
	asJSON := flags.Bool("json", false, "print JSON, with each image's score too")
	ignore := flags.Int("ignore", 0, "the truth's void `id`, or -1 for none; if unset, 255, unless the truth is 0/255 or has higher ids")
	flags.IntVar(&e.BoundaryWidth, "boundary-width", 0, "width in `pixels` of the band for boundary IoU; if unset, 2% of the diagonal")
	flags.IntVar(&e.Threads, "threads", 0, "cores to use; 0 is all of them")
	flags.TextVar(&resources.Memory, "memory", crfine.Bytes(0), "memory budget, a `size` such as 2GiB; 0 is half of what the machine or container has")
	reading := addMaskFlags(cmd).withTruth(cmd)
	multilabel := flags.Bool("multilabel", false, "the files have a mask for each channel, first; channel k is scored as label k+1")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if e.BoundaryWidth < 0 || e.Threads < 0 {
			return wrongCall("--boundary-width is %d and --threads is %d; neither may be negative", e.BoundaryWidth, e.Threads)
		}
		e.Predictions, e.Truth, e.Budget = args[0], args[1], int64(resources.Budget())
		if flags.Changed("ignore") {
			e.Ignore = ignore
		}
		if e.Reading, err = reading.Reading(); err != nil {
			return err
		}
		e.Reading.Multilabel = *multilabel
		// So little stays alive that the collector would otherwise run every few masks.
		defer debug.SetGCPercent(debug.SetGCPercent(400))
		limitHeap(e.Budget)
		tally, err := e.Run(cmd.Context(), cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, tally.Scores())
		}
		return tally.Scores().Print(cmd.OutOrStdout())
	}
	return cmd
}
