package main

import (
	"context"
	"embed"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/report"
)

//go:embed sample
var sample embed.FS

// demoPreset has the published settings for the network that made the sample.
const demoPreset = "deeplab"

func init() { register(newDemo) }

func newDemo() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Refine the built-in sample and draw it before and after",
		Long: `Refine the built-in sample, a NASA photo (public domain) with DeepLabv3's logits
for it, and draw it before and after. The sample's files are written too, to try
the other commands on.`,
		Args: cobra.NoArgs,
	}
	folder := cmd.Flags().StringP("output", "o", "crfine-demo", "`folder` to write to")
	cobra.CheckErr(cmd.MarkFlagDirname("output"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in := func(suffix string) string { return filepath.Join(*folder, "astronaut"+suffix) }
		paths := files.Paths{Image: []string{in(".jpg")}, Scores: in(".npy")}
		for name, path := range map[string]string{"astronaut.jpg": paths.Image[0], "astronaut.npy": paths.Scores, "CREDITS.txt": in("-credits.txt")} {
			contents, err := sample.ReadFile("sample/" + name)
			if err == nil {
				err = fileio.WriteBytes(path, contents)
			}
			if err != nil {
				return err
			}
		}
		took, err := demonstrate(cmd.Context(), paths, in("-mask.png"), in("-before-after.png"))
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Refined the sample in %d ms. This makes the same mask:\n  crfine refine %s %s -o %s --preset %s\nBefore and after:\n",
			took.Milliseconds(), paths.Image[0], paths.Scores, in("-mask.png"), demoPreset)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), in("-before-after.png"))
		return err
	}
	return cmd
}

// demonstrate returns how long the refinement itself took.
func demonstrate(ctx context.Context, paths files.Paths, maskPath, picturePath string) (time.Duration, error) {
	params, err := crfine.Preset(demoPreset)
	if err != nil {
		return 0, err
	}
	c, err := files.Load(ctx, paths.Image[0], paths.Scores)
	if err != nil {
		return 0, err
	}
	started := time.Now()
	after, err := crfine.Refine(ctx, c.Input, c.Adapt(params), crfine.Outputs{})
	if err != nil {
		return 0, err
	}
	took := time.Since(started)
	if err := c.WriteMask(maskPath, after); err != nil {
		return 0, err
	}

	unrefined := c.Adapt(params)
	unrefined.Iterations = 0
	before, err := crfine.Refine(ctx, c.Input, unrefined, crfine.Outputs{})
	if err != nil {
		return 0, err
	}
	photo := &field.Field{Shape: after.Shape, Channels: 3}
	if photo.Data, err = c.Input.Image.Float32(ctx, 0); err != nil {
		return 0, err
	}
	sheet, err := report.SideBySide(after.Shape,
		report.Panel{Caption: "before: the network's mask", Pixels: report.Overlay(photo, before.Labels, nil)},
		report.Panel{Caption: "after: crfine refine --preset " + demoPreset, Pixels: report.Overlay(photo, after.Labels, nil)})
	if err != nil {
		return 0, err
	}
	return took, fileio.Write(picturePath, func(file *os.File) error { return png.Encode(file, sheet) })
}
