package main

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

func TestTheHelpOfACommandWithSettingsFitsAScreenAndAHalf(t *testing.T) {
	w := newWorkspace(t)
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		for _, below := range cmd.Commands() {
			check(below)
		}
		if cmd.Flags().Lookup("preset") == nil {
			return
		}
		name := strings.TrimPrefix(cmd.CommandPath(), "crfine ")
		brief, all := w.expect(0, name+" --help"), w.expect(0, name+" --help-all")
		if lines := strings.Count(brief, "\n"); lines > 36 || !strings.Contains(brief, "--help-all") {
			t.Errorf("%s --help has %d lines:\n%s", name, lines, brief)
		}
		if !strings.Contains(all, "(default 0.7)") {
			t.Errorf("%s --help-all lacks the default confidence:\n%s", name, all)
		}
		for line := range strings.SplitSeq(brief+all, "\n") {
			if utf8.RuneCountInString(line) > helpWidth {
				t.Errorf("%s has the long line %q", name, line)
			}
		}
	}
	check(newRoot())
}
