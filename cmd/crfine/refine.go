package main

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/cmd/crfine/internal/classnames"
	"github.com/crfine/crfine/cmd/crfine/internal/service"
)

func init() { register(newRefine) }

func newRefine() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "refine IMAGE SCORES -o OUT",
		Short: "Refine a network's scores into a mask",
		Long: `Refine a network's scores into a mask that follows the image's edges.

IMAGE is a picture, a .npy array or a NIfTI volume. SCORES holds logits, probabilities or
hard labels, at any resolution, as .npy, .npz, PNG or NIfTI. Every path may also be
a folder: files are then paired by stem, and a second run does only what is out of date.`,
		Example: `  crfine refine photo.jpg logits.npy -o mask.png --overlay overlay.png
  crfine refine images/ logits/ -o masks/ --cutout cutouts/
  crfine refine t1.nii.gz probs.nii.gz -o mask.nii.gz`,
		Args: operands("IMAGE", "SCORES"),
	}
	var r batch.Refinement
	var modalities []string
	flags := cmd.Flags()
	flags.StringVarP(&r.Mask, "output", "o", "", "`path` of the mask: .png, .npy, .npz, .nii, .nii.gz or COCO's .json")
	flags.StringVar(&r.Overlay, "overlay", "", "also draw the mask on the image, at this `path` (.png)")
	flags.StringVar(&r.Cutout, "cutout", "", "also cut the objects out, with a soft edge, to this `path` (.png)")
	flags.StringVar(&r.Probs, "probs", "", "also write probabilities to this `path`: an array, or a grey .png")
	namesPath := flags.String("names", "", "`file` of class names for the overlay's legend, one on each line from label 0")
	addChoice(cmd, &r.Format, "format", "format of the masks in a folder; if unset, png, and volumes keep theirs", "png", "npy", "npz", "json")
	addChoice(cmd, &r.ProbsFormat, "probs-format", "format of the probabilities in a folder; if unset, npy, and volumes keep theirs", "npy", "npz", "png")
	flags.StringVar(&r.Trace, "trace", "", "also write each iteration's energies to this `path` (.json or .csv)")
	flags.StringVar(&r.Bounds, "bounds", "", "also write the solver's convergence and rounding bounds to this `path` (.json)")
	flags.StringVar(&r.Pins, "pins", "", "`path` of a mask of labels that must be kept; 255 or a negative id leaves a pixel free")
	flags.StringVar(&r.Valid, "valid", "", "`path` of a mask that is 0 where pixels have no data, and neither vote nor change")
	flags.StringArrayVar(&modalities, "modality", nil, "`path` of a further NIfTI volume on IMAGE's grid; may be repeated")
	dataset := flags.String("dataset", "null", "how the dataset of a single file is read, as JSON from the Python package")
	cobra.CheckErr(errors.Join(flags.MarkHidden("dataset"), cmd.MarkFlagRequired("output")))
	batching, reading, params := addBatchFlags(cmd), addReadingFlags(cmd), addParamFlags(cmd)
	under("More outputs", cmd, "names", "format", "probs-format", "trace", "bounds")
	under("More inputs", cmd, "pins", "valid", "modality", "shard")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		r.Image, r.Scores = append([]string{args[0]}, modalities...), args[1]
		if r.Params, err = params.Params(); err != nil {
			return err
		}
		if r.Reading, err = reading.Reading(); err != nil {
			return err
		}
		if r.Names, err = classnames.Read(*namesPath); err != nil {
			return wrongCall("--names: %w", err)
		}
		if err := json.Unmarshal([]byte(*dataset), &r.Params.Dataset); err != nil {
			return wrongCall("--dataset: %w", err)
		}
		job, err := r.Job(service.Version, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		job.Protected = []string{params.config, reading.palette, *namesPath}
		return batching.run(cmd, job)
	}
	return cmd
}
