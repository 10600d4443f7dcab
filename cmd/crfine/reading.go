package main

import (
	"github.com/spf13/cobra"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/internal/formats"
)

// readingFlags turns the flags about files into a formats.Reading.
type readingFlags struct {
	reading formats.Reading
	palette string
}

// addReadingFlags gives cmd the flags for reading images, scores and masks.
func addReadingFlags(cmd *cobra.Command) *readingFlags {
	f := addMaskFlags(cmd)
	addChoice(cmd, &f.reading.Exif, "exif", "whether the scores follow a photo's EXIF rotation, if their shape does not tell", "apply", "ignore")
	cmd.Flags().StringVar(&f.reading.Key, "key", "", "`name` of the scores in a .npz archive of several arrays")
	under("Reading files", cmd, "exif", "key")
	return f
}

// addMaskFlags gives cmd the flags for reading masks.
func addMaskFlags(cmd *cobra.Command) *readingFlags {
	f := &readingFlags{}
	cmd.Flags().StringVar(&f.palette, "palette", "", "voc, or a palette PNG `file`: the colours of RGB masks that are read, and of masks that are written")
	addChoice(cmd, &f.reading.Axes, "axes", "order of a NumPy array that goes with a NIfTI volume, if its shape does not tell", "xyz", "zyx")
	cmd.Flags().BoolVar(&f.reading.SameGrid, "same-grid", false, "take NIfTI volumes to lie on one grid, whatever their affines say")
	cmd.Flags().StringArrayVar(&f.reading.Suffixes, "suffix", nil, "in a folder with several files for a name, read those with this `ending`, such as _labelIds")
	under("Reading files", cmd, "palette", "axes", "same-grid", "suffix")
	return f
}

// withTruth adds the flag for reading a ground truth.
func (f *readingFlags) withTruth(cmd *cobra.Command) *readingFlags {
	cmd.Flags().TextVar(&f.reading.TruthMap, "truth-map", formats.TruthMap{}, "`map` from the truth's ids to labels: a shift such as -1, pairs such as 7:0,8:1, cityscapes or same; ids left over are void")
	under("Reading files", cmd, "truth-map")
	return f
}

// Reading returns what the flags say.
func (f *readingFlags) Reading() (_ formats.Reading, err error) {
	if f.reading.Palette, err = formats.ReadPalette(f.palette); err != nil {
		return f.reading, wrongCall("--palette: %w", err)
	}
	return f.reading, nil
}

func (f *readingFlags) openDataset(cmd *cobra.Command, operands []string, p crfine.Params) (*batch.Dataset, error) {
	reading, err := f.Reading()
	if err != nil {
		return nil, err
	}
	return batch.OpenDataset(cmd.Context(), reading, operands, p, cmd.ErrOrStderr())
}
