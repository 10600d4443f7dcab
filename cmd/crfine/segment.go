package main

import (
	"github.com/spf13/cobra"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/cmd/crfine/internal/service"
)

func init() { register(newSegment) }

func newSegment() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "segment IMAGE SCRIBBLES -o OUT",
		Short: "Make a mask from a photo and a few strokes",
		Long: `Make a mask from a photo and a few strokes, for two or more labels.

SCRIBBLES has the photo's size. It is a map in which 0 is unmarked and k marks
label k-1, or a PNG with one colour for each label on a transparent layer. The
colour that surrounds the others is label 0. Pixels under a stroke keep its label.

Given folders, files are paired by relative path and stem, and the masks are
OUT/STEM.png. Running the same command again does only what is out of date.`,
		Example: `  crfine segment photo.jpg strokes.png -o mask.png --overlay overlay.png
  crfine segment photo.jpg strokes.png -o mask.png --alternatives
  crfine segment photos/ strokes/ -o masks/`,
		Args: operands("IMAGE", "SCRIBBLES"),
	}
	s := batch.Segmenting{Options: crfine.DefaultSegmentOptions()}
	flags, o := cmd.Flags(), &s.Options
	flags.SortFlags = false
	flags.StringVarP(&s.Mask, "output", "o", "", "`path` of the mask (.png, .npy or .npz), or a folder")
	flags.StringVar(&s.Overlay, "overlay", "", "also draw the mask on the image, at this `path` (.png), or in this folder")
	flags.BoolVar(&o.Alternatives, "alternatives", false, "also write the distinct candidates, best first, to the folder OUT.candidates")
	flags.IntVar(&o.Candidates, "candidates", o.Candidates, "how many masks to choose from")
	flags.IntVar(&o.Superpixels, "superpixels", o.Superpixels, "about how many superpixels to make; more keep finer parts")
	flags.Float64Var(&o.Smoothness, "smoothness", o.Smoothness, "cost of a border between labels")
	flags.BoolVar(&o.Islands, "islands", false, "let an object have parts that touch none of its strokes")
	addChoice(cmd, &s.Exif, "exif", "whether the strokes follow a photo's EXIF rotation, if their shape does not tell", "apply", "ignore")
	flags.IntVar(&o.Threads, "threads", 0, "cores to use; 0 is all of them")
	flags.TextVar(&s.Memory, "memory", s.Memory, "memory budget, a `size` such as 2GiB; 0 is half of what the machine or container has")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	batching := addBatchFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s.Image, s.Strokes = args[0], args[1]
		job, err := s.Job(service.Version, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return batching.run(cmd, job)
	}
	return cmd
}
