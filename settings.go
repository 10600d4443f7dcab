package crfine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/settings"
)

var table = settings.Of[Params]()

// fileVersion is the version of parameter files that this release writes.
const fileVersion = 2

// Get returns the value of a setting, or nil if it is unset or there is none of
// that name. For one that is [Auto] it returns the number for a colour photo.
func (p Params) Get(name string) any { return table.Get(new(p.Fixed()), name) }

// Set assigns a setting by its name or flag. The value is a number, a bool, a
// slice or nil, or any of them as text: "3", "1,1,2.5", "[[0,1],[1,0]]", "2GiB".
// Ranges are left to [Params.Validate].
func (p *Params) Set(name string, value any) error {
	return fault.Tag(ErrSetting, table.Set(p, map[string]any{name: value}))
}

// MarshalJSON writes an object with every setting under its name.
func (p Params) MarshalJSON() ([]byte, error) { return table.JSON(p) }

// UnmarshalJSON calls [Params.Set] for each member of an object.
func (p *Params) UnmarshalJSON(object []byte) error {
	return fault.Tag(ErrSetting, table.SetJSON(p, object))
}

// ParseTOML reads and validates a parameter file. Its keys are the names of
// settings, "version", and "preset", which supplies the settings left out. An
// unknown key is an error. In a file of version 1, the default preset is the one of that time.
func ParseTOML(text []byte) (p Params, err error) {
	values, err := settings.ParseTOML(text)
	if err != nil {
		return p, fault.Tag(ErrSetting, err)
	}
	if len(values) == 0 || values["preset"] == "" {
		return p, badSetting("the parameter file is empty, or its preset is; expected lines such as preset = 'deeplab'")
	}
	version, name := fmt.Sprint(cmp.Or(values["version"], any(fileVersion))), fmt.Sprint(cmp.Or(values["preset"], "default"))
	switch {
	case version != "1" && version != strconv.Itoa(fileVersion):
		return p, badSetting("the parameter file has version %v; this crfine reads versions 1 to %d, so upgrade it", version, fileVersion)
	case version == "1" && name == "default":
		p = firstDefault()
	default:
		if p, err = Preset(name); err != nil {
			return p, err
		}
	}
	delete(values, "version")
	delete(values, "preset")
	if err := table.Set(&p, values); err != nil {
		return p, fault.Tag(ErrSetting, err)
	}
	return p, p.Validate()
}

// TOML returns a parameter file that starts with comment, and that [ParseTOML]
// reads back to the same results. It lists what differs from a preset: the
// default if any setting is [Auto], and otherwise deeplab, which never changes.
func (p Params) TOML(comment string) ([]byte, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	name := "deeplab"
	if slices.ContainsFunc(table, func(s settings.Setting) bool { return isAuto(table.Get(&p, s.Name)) }) {
		name = "default"
	}
	base, _ := Preset(name)
	lines, err := table.TOML(p, base)
	return fmt.Appendf(nil, "%sversion = %d\npreset = '%s' # supplies every setting that is not below\n%s", settings.Comment(comment), fileVersion, name, lines), err
}
