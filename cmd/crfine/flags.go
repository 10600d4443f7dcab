package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/internal/settings"
)

// paramFlags turns --preset, --config and one flag for each setting into Params.
type paramFlags struct {
	preset, config string
	flags          *pflag.FlagSet
	settings       []settings.Setting
}

// addParamFlags gives cmd a flag for every setting but those named in except.
func addParamFlags(cmd *cobra.Command, except ...string) *paramFlags {
	f := &paramFlags{flags: cmd.Flags()}
	f.flags.SortFlags = false
	f.flags.StringVar(&f.preset, "preset", "", "`name` of the settings: "+strings.Join(crfine.PresetNames(), ", "))
	f.flags.StringVar(&f.config, "config", "", "TOML `file` of settings, such as tune writes; other flags override it")
	cmd.MarkFlagsMutuallyExclusive("preset", "config")
	complete(cmd, "preset", crfine.PresetNames()...)
	cobra.CheckErr(cmd.MarkFlagFilename("config", "toml"))

	for _, setting := range settings.Of[crfine.Params]() {
		if slices.Contains(except, setting.Name) {
			continue
		}
		f.settings = append(f.settings, setting)
		help := setting.Help
		if len(setting.Choices) > 0 {
			help += " (" + strings.Join(setting.Choices, ", ") + ")"
		}
		flag := f.flags.VarPF(&settingValue{kind: setting.Type}, setting.Flag(), "", help)
		flag.Annotations = map[string][]string{sectionAnnotation: {setting.Section}}
		if setting.Type == "bool" {
			flag.NoOptDefVal = "true"
		}
		complete(cmd, setting.Flag(), setting.Choices...)
	}
	return f
}

// Params returns the preset or the file, overridden by the flags and validated.
func (f *paramFlags) Params() (crfine.Params, error) {
	params, err := f.base()
	if err != nil {
		return params, err
	}
	for _, setting := range f.settings {
		if flag := f.flags.Lookup(setting.Flag()); flag.Changed {
			if err := params.Set(setting.Name, flag.Value.String()); err != nil {
				return params, err
			}
		}
	}
	limitHeap(int64(params.Budget()))
	return params, params.Validate()
}

func (f *paramFlags) base() (crfine.Params, error) {
	if f.config == "" {
		return crfine.Preset(f.preset)
	}
	text, err := os.ReadFile(f.config)
	if err != nil {
		return crfine.Params{}, wrongCall("--config: %w", err)
	}
	params, err := crfine.ParseTOML(text)
	if err != nil {
		return params, fmt.Errorf("%s: %w", f.config, err)
	}
	return params, nil
}

// settingValue keeps a flag's text for Params.Set, which is the one parser.
type settingValue struct{ kind, text string }

func (v *settingValue) Type() string   { return v.kind }
func (v *settingValue) String() string { return v.text }

func (v *settingValue) Set(text string) error {
	v.text = text
	return nil
}
