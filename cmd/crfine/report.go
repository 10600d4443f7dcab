package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/cmd/crfine/internal/classnames"
	"github.com/crfine/crfine/cmd/crfine/internal/review"
	"github.com/crfine/crfine/internal/formats"
)

func init() { register(newReport) }

func newReport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report IMAGES SCORES [TRUTH] -o DIR",
		Short: "Show on one page whether refinement helps",
		Long: `Refine every image, and write what that does to DIR/index.html and DIR/report.json.

With TRUTH, the page opens with the gain and its standard error, then gives the
change by class and by image, and draws the best and the worst images. Without
it, the page shows the images that changed most. It needs no other file.`,
		Example: `  crfine report images/ logits/ truth/ -o report/ --names classes.txt
  crfine report images/ logits/ -o report/ --config tuned.toml`,
		Args: operands("IMAGES", "SCORES", "[TRUTH]"),
	}
	folder := cmd.Flags().StringP("output", "o", "", "`folder` for index.html and report.json")
	asJSON := cmd.Flags().Bool("json", false, "print report.json, in place of the verdict")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	cobra.CheckErr(cmd.MarkFlagDirname("output"))
	force, flags := addForce(cmd), addPageFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		data, classes, err := flags.open(cmd, args)
		if err != nil {
			return err
		}
		limitHeap(int64(data.Params().Budget()))
		outputs, err := batch.ToFolder(*folder, "", []string{"index.html", "report.json"}, *force, append(flags.files(), data.Files...)...)
		if err != nil {
			return err
		}
		report, err := review.New(cmd.Context(), data, args, classes, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if err := outputs.Write(func(file formats.File) error { return report.WriteHTML(file) }, batch.JSON(report)); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "wrote %s\n", filepath.Join(*folder, "index.html"))
		if *asJSON {
			return printJSON(cmd, report)
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), report.Summary())
		return err
	}
	return cmd
}

// pageFlags holds the flags of a command that shows a dataset on a page.
type pageFlags struct {
	names   *string
	reading *readingFlags
	params  *paramFlags
}

func addPageFlags(cmd *cobra.Command) pageFlags {
	classes := cmd.Flags().String("names", "", "`file` of class names: one on each line from label 0, lines such as \"7 car\", or JSON")
	return pageFlags{classes, addReadingFlags(cmd).withTruth(cmd), addParamFlags(cmd)}
}

// files lists those that the flags name, which no output may replace.
func (f pageFlags) files() []string { return []string{*f.names, f.reading.palette, f.params.config} }

func (f pageFlags) open(cmd *cobra.Command, operands []string) (*batch.Dataset, classnames.Names, error) {
	classes, err := classnames.Read(*f.names)
	if err != nil {
		return nil, classes, wrongCall("--names: %w", err)
	}
	params, err := f.params.Params()
	if err != nil {
		return nil, classes, err
	}
	if params.Multilabel {
		return nil, classes, wrongCall("%s shows one label for each pixel, and multilabel gives several; use refine and eval, or background in place of multilabel", cmd.Name())
	}
	data, err := f.reading.openDataset(cmd, operands, params)
	return data, classes, err
}
