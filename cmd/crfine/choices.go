package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func names[T ~string](values []T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}

// longestType is the most that choices may widen the help's column of flags by.
const longestType = 24

// addChoice adds a flag that takes one of a few words.
func addChoice(cmd *cobra.Command, value *string, name, help string, choices ...string) {
	flag := choiceValue{value, choices}
	if len(flag.Type()) > longestType {
		help = fmt.Sprintf("%s; a `name` among %s", help, strings.Join(choices, ", "))
	}
	cmd.Flags().Var(flag, name, help)
	complete(cmd, name, choices...)
}

type choiceValue struct {
	value   *string
	choices []string
}

func (c choiceValue) Type() string   { return strings.Join(c.choices, "|") }
func (c choiceValue) String() string { return *c.value }

func (c choiceValue) Set(text string) error {
	if !slices.Contains(c.choices, text) {
		return fmt.Errorf("expected %s", strings.Join(c.choices, " or "))
	}
	*c.value = text
	return nil
}

// complete has the shell offer choices, and no file names, for a flag.
func complete(cmd *cobra.Command, flag string, choices ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}
