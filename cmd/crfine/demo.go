package main

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"image/png"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/report"
)

//go:embed sample
var sample embed.FS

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
	force := addForce(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in := func(suffix string) string { return filepath.Join(*folder, "astronaut"+suffix) }
		inputs, err := batch.ToFolder(*folder, "astronaut", []string{".jpg", ".npy", "-credits.txt"}, *force)
		if err != nil {
			return err
		}
		results, err := batch.ToFolder(*folder, "astronaut-", []string{"mask.png", "before-after.png"}, *force)
		if err != nil {
			return err
		}
		if err := inputs.Write(copySample("astronaut.jpg"), copySample("astronaut.npy"), copySample("CREDITS.txt")); err != nil {
			return err
		}
		took, err := demonstrate(cmd.Context(), in(".jpg"), in(".npy"), results)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Refined the sample in %d ms. This makes the same mask:\n  crfine refine %s %s -o %s\nBefore and after:\n",
			took.Milliseconds(), in(".jpg"), in(".npy"), in("-mask.png"))
		_, err = fmt.Fprintln(cmd.OutOrStdout(), in("-before-after.png"))
		return err
	}
	return cmd
}

func copySample(name string) func(formats.File) error {
	return func(file formats.File) error {
		contents, err := sample.ReadFile("sample/" + name)
		return cmp.Or(err, batch.Bytes(contents)(file))
	}
}

// demonstrate returns how long the refinement itself took.
func demonstrate(ctx context.Context, image, scores string, results *batch.Outputs) (time.Duration, error) {
	params := crfine.Default()
	c, err := files.Load(ctx, image, scores)
	if err != nil {
		return 0, err
	}
	started := time.Now()
	after, err := crfine.Refine(ctx, c.Input, c.Adapt(params), crfine.Outputs{})
	if err != nil {
		return 0, err
	}
	took := time.Since(started)

	unrefined := c.Adapt(params)
	unrefined.Strength = 0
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
		report.Panel{Caption: "after: crfine refine", Pixels: report.Overlay(photo, after.Labels, nil)})
	if err != nil {
		return 0, err
	}
	return took, results.Write(
		func(file formats.File) error {
			return formats.EncodeMask(file, c.MaskStyle(after.Meaning), after.Labels, input.HighestID(after.Meaning))
		},
		func(file formats.File) error { return png.Encode(file, sheet) })
}
