package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/internal/settings"
)

const (
	sectionAnnotation = "section"
	helpWidth         = 100
)

// commonSettings are listed by --help. The other flags that have a section need --help-all.
var commonSettings = []string{"strength", "kind", "threads", "memory"}

func init() { cobra.AddTemplateFunc("flagsHelp", flagsHelp) }

// addHelpAll gives the flag to any command, though only those with settings list it.
func addHelpAll(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolFunc("help-all", "", func(string) error { return flags.Set("help", "true") })
	cobra.CheckErr(flags.MarkHidden("help-all"))
}

// under lists flags under a heading.
func under(heading string, cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.Flags().SetAnnotation(flag, sectionAnnotation, []string{heading}))
	}
}

// flagsHelp lists a command's own flags, and then the others under their headings.
// A command that takes the settings has too many, and keeps most for --help-all.
func flagsHelp(cmd *cobra.Command) string {
	preset := cmd.Flags().Lookup("preset")
	if preset != nil {
		showDefaults(cmd.Flags(), preset.DefValue)
	}
	brief, left := preset != nil && !cmd.Flags().Changed("help-all"), 0
	headings := []string{""}
	sections := map[string]*pflag.FlagSet{"": {}}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		heading := strings.Join(flag.Annotations[sectionAnnotation], "")
		switch {
		case brief && slices.Contains(commonSettings, flag.Name):
			heading = ""
		case brief && heading != "":
			left++
			return
		case flag.Hidden, brief && flag.Name == "help":
			return
		}
		if sections[heading] == nil {
			headings, sections[heading] = append(headings, heading), &pflag.FlagSet{}
		}
		sections[heading].AddFlag(flag)
	})
	if brief {
		sections[""].Bool("help-all", false, fmt.Sprintf("list the other %d flags too", left))
	}
	var help strings.Builder
	for _, heading := range headings {
		if heading != "" {
			fmt.Fprintf(&help, "\n%s:\n", heading)
		}
		help.WriteString(sections[heading].FlagUsagesWrapped(helpWidth))
	}
	return help.String()
}

// showDefaults has each setting's flag give its value in a preset.
func showDefaults(flags *pflag.FlagSet, preset string) {
	p, _ := crfine.Preset(preset) // the name is the command's own
	table := settings.Of[crfine.Params]()
	for _, setting := range table {
		flag, value := flags.Lookup(setting.Flag()), p.Get(setting.Name)
		if flag == nil || flag.Annotations[sectionAnnotation] == nil || value == nil || reflect.ValueOf(value).IsZero() {
			continue
		}
		flag.DefValue = strings.ReplaceAll(strings.Trim(fmt.Sprint(value), "[]"), " ", ",")
		if !reflect.DeepEqual(value, table.Get(&p, setting.Name)) {
			flag.DefValue = "follows the input; " + flag.DefValue + " for a photo"
		}
	}
}
