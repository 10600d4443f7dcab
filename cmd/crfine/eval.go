package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"runtime/debug"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/metric"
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
	reading := addMaskFlags(cmd)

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
		// So little stays alive that the collector would otherwise run every few masks.
		defer debug.SetGCPercent(debug.SetGCPercent(800))
		defer limitHeap(e.Budget)()
		tally, err := e.Run(cmd.Context(), cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, newScores(tally))
		}
		return newScores(tally).print(cmd.OutOrStdout())
	}
	return cmd
}

// share is a fraction that is shown in percent, or as missing if it is NaN.
type share float64

func (s share) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(s)) {
		return []byte("null"), nil
	}
	return json.Marshal(100 * float64(s))
}

func (s share) String() string {
	if math.IsNaN(float64(s)) {
		return "-"
	}
	return fmt.Sprintf("%.2f", 100*float64(s))
}

type evalScores struct {
	Images        int   `json:"images"`
	DatasetMIoU   share `json:"dataset_miou"`
	ImageMIoU     share `json:"image_miou"`
	Dice          share `json:"dice"`
	ImageDice     share `json:"image_dice"`
	PixelAccuracy share `json:"pixel_accuracy"`
	BoundaryIoU   share `json:"boundary_iou"`

	// These are indexed by label, and NaN for a label that is not in the truth.
	ClassIoU         []share `json:"class_iou"`
	ClassDice        []share `json:"class_dice"`
	ClassBoundaryIoU []share `json:"class_boundary_iou"`
	ClassPixels      []int64 `json:"class_pixels"`

	MIoUByImage map[string]share `json:"miou_by_image"`
	Unpaired    []string         `json:"unpaired"`
}

func newScores(t *batch.Tally) evalScores {
	regions, boundaries := t.Regions, t.Boundaries
	s := evalScores{
		Images:      len(t.Sets),
		DatasetMIoU: share(metric.DatasetMIoU([]metric.Counts{regions})), ImageMIoU: share(metric.ImageMIoU(t.Images)),
		Dice: share(metric.DatasetDice([]metric.Counts{regions})), ImageDice: share(metric.ImageDice(t.Images)),
		PixelAccuracy: share(regions.Accuracy()), BoundaryIoU: share(metric.DatasetMIoU([]metric.Counts{boundaries})),
		MIoUByImage: map[string]share{}, Unpaired: append([]string{}, t.Unpaired...),
	}
	for k, class := range regions {
		boundary := boundaries.Class(k)
		if class.True == 0 {
			class, boundary = metric.Class{}, metric.Class{}
		}
		s.ClassIoU, s.ClassDice = append(s.ClassIoU, share(class.IoU())), append(s.ClassDice, share(class.Dice()))
		s.ClassBoundaryIoU, s.ClassPixels = append(s.ClassBoundaryIoU, share(boundary.IoU())), append(s.ClassPixels, int64(class.True))
	}
	for i, set := range t.Sets {
		s.MIoUByImage[batch.JSONName(set.Name)] = share(metric.ImageMIoU(t.Images[i : i+1]))
	}
	return s
}

func (s evalScores) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "label\tIoU\tDice\tboundary IoU\ttrue pixels\t\n")
	for k, pixels := range s.ClassPixels {
		if pixels > 0 {
			fmt.Fprintf(table, "%d\t%v\t%v\t%v\t%d\t\n", k, s.ClassIoU[k], s.ClassDice[k], s.ClassBoundaryIoU[k], pixels)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, `
images          %6d
dataset mIoU    %6v
image mIoU      %6v
dataset Dice    %6v
image Dice      %6v
pixel accuracy  %6v
boundary IoU    %6v
`, s.Images, s.DatasetMIoU, s.ImageMIoU, s.Dice, s.ImageDice, s.PixelAccuracy, s.BoundaryIoU)
	return err
}
