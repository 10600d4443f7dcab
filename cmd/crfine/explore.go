package main

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/crfine/crfine/cmd/crfine/internal/explore"
)

func init() { register(newExplore) }

func newExplore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explore IMAGES SCORES [TRUTH]",
		Short: "Choose settings by eye, and mend masks with a brush, in a browser",
		Long: `Print the address of a page on which the mask follows the settings as you move
them. It steps through a folder, shows the score if there is TRUTH, and takes
brush strokes as pins. Save writes the mask and a parameter file for
crfine refine --config, and never replaces a file that was there before.

Only this machine can open the page, and only by the whole address. From another,
choose a --port and forward it with ssh -L. Ctrl-C stops it.`,
		Example: `  crfine explore photo.jpg logits.npy
  crfine explore images/ logits/ truth/ --names classes.txt --port 8765`,
		Args: operands("IMAGES", "SCORES", "[TRUTH]"),
	}
	port := cmd.Flags().Uint16("port", 0, "`number` of the port to listen on; if unset, any that is free")
	folder := cmd.Flags().StringP("output", "o", "crfine-explore", "`folder` to save to")
	cobra.CheckErr(cmd.MarkFlagDirname("output"))
	flags := addPageFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *folder == "" {
			return wrongCall("--output is empty; expected a folder")
		}
		data, classes, err := flags.open(cmd, args)
		if err != nil {
			return err
		}
		saving := explore.Saving{Folder: *folder, Inputs: append(flags.files(), data.Files...), Flags: givenReadingFlags(cmd), Messages: cmd.ErrOrStderr()}
		session, err := explore.Open(cmd.Context(), data, classes, saving)
		if err != nil {
			return err
		}
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(*port)})
		if err != nil {
			return fmt.Errorf("%w; choose another --port, or leave it out", err)
		}
		return session.Serve(cmd.Context(), listener, func(address string) {
			fmt.Fprintln(cmd.ErrOrStderr(), "Open this address in a browser. Ctrl-C stops.")
			fmt.Fprintln(cmd.OutOrStdout(), address)
		})
	}
	return cmd
}

// givenReadingFlags returns the flags about files that were set, which no parameter file holds.
func givenReadingFlags(cmd *cobra.Command) (words []string) {
	ofRefine := new(cobra.Command)
	addReadingFlags(ofRefine)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if ofRefine.Flags().Lookup(flag.Name) != nil && flag.Name != "suffix" { // which is for folders
			words = append(words, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	return words
}
