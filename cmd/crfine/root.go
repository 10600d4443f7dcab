package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine/cmd/crfine/internal/service"
)

// commands holds the constructors of each command's subcommands, by its name.
var commands = map[string][]func() *cobra.Command{}

// register adds a command. Each command's file calls it from init.
func register(newCommand func() *cobra.Command) { registerUnder("crfine", newCommand) }

// registerUnder adds a subcommand to the command named parent.
func registerUnder(parent string, newCommand func() *cobra.Command) {
	commands[parent] = append(commands[parent], newCommand)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "crfine",
		Short: "Turn an image and a segmentation network's scores into a better mask",
		Long: `crfine turns an image and a segmentation network's scores into a better mask.

Results go to stdout or to files, and progress and messages to stderr. The exit
status is 0 for success, 1 for a failure and 2 for a wrong call.`,
		Example: `  crfine demo
  crfine refine photo.jpg logits.npy -o mask.png
  crfine refine images/ logits/ -o masks/
  crfine eval masks/ truth/`,
		Version:       service.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("crfine {{.Version}}\n")
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), ".LocalFlags.FlagUsages", "flagsHelp .", 1))
	addSubcommands(root)
	return root
}

func addSubcommands(parent *cobra.Command) {
	addHelpAll(parent)
	for _, newCommand := range commands[parent.Name()] {
		cmd := newCommand()
		parent.AddCommand(cmd)
		addSubcommands(cmd)
	}
}

// operands checks a command's arguments against their names. Those in square
// brackets are optional.
func operands(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		expected := strings.Join(names, " ")
		if len(args) > len(names) || len(args) < len(names)-strings.Count(expected, "[") {
			return fmt.Errorf("%s takes %s, but was given %q", cmd.Name(), expected, args)
		}
		return nil
	}
}

// printJSON writes a command's result to stdout.
func printJSON(cmd *cobra.Command, result any) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
