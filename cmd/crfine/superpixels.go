package main

import (
	"github.com/spf13/cobra"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/cmd/crfine/internal/service"
	"github.com/crfine/crfine/internal/settings"
	"github.com/crfine/crfine/superpixel"
)

func init() { register(newSuperpixels) }

func newSuperpixels() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "superpixels IMAGE SCORES [TRUTH] -o OUT",
		Short: "Turn an image and its scores into a graph file",
		Long: `Turn an image and its scores into a sparse CRF, and save it as a graph file.

The nodes are SLIC superpixels with their pixels' pooled scores, and the edges
are contrast-sensitive Potts terms. With TRUTH, the files can be given to
'crfine compare predictors'. Given folders, the graphs are OUT/STEM.npz.`,
		Example: `  crfine superpixels photo.jpg logits.npy -o graph.npz
  crfine superpixels images/ logits/ truth/ -o graphs/`,
		Args: operands("IMAGE", "SCORES", "[TRUTH]"),
	}
	var g batch.Graphing
	flags := cmd.Flags()
	flags.StringVarP(&g.Output, "output", "o", "", "`path` of the graph file (.npz), or a folder")
	flags.IntVar(&g.Options.Superpixels, "superpixels", superpixel.DefaultOptions().Count, "about how many superpixels to make")
	flags.Float64Var(&g.Options.Compactness, "compactness", superpixel.DefaultOptions().Compactness, "higher values give squarer superpixels")
	g.Options.Smoothness = flags.Float64("smoothness", crfine.DefaultSmoothness, "weight of the edges")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	var unused []string
	for _, setting := range settings.Of[crfine.Params]() {
		if setting.Section != "Reading the input" && setting.Section != "Resources" {
			unused = append(unused, setting.Name)
		}
	}
	batching, reading, params := addBatchFlags(cmd), addReadingFlags(cmd), addParamFlags(cmd, unused...)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		g.Operands = args
		if g.Params, err = params.Params(); err != nil {
			return err
		}
		if g.Reading, err = reading.Reading(); err != nil {
			return err
		}
		job, err := g.Job(service.Version, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		job.Protected = []string{params.config, reading.palette}
		return batching.run(cmd, job)
	}
	return cmd
}
