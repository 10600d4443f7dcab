package crfine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/crfine/crfine/internal/fault"
)

// fileVersion is the version of parameter files that this release writes.
const fileVersion = 1

// ParseTOML reads and validates a parameter file. Its keys are the names of
// [Settings], "version", and "preset", which supplies the settings left out. An
// unknown key is an error.
func ParseTOML(text []byte) (Params, error) {
	// PowerShell writes UTF-16, and a comment may be in any encoding.
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	if err != nil {
		return Params{}, badSetting("%w", err)
	}
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return Params{}, badSetting("line %d: %w", line, err)
		}
		return Params{}, fault.Tag(ErrSetting, err)
	}
	if len(values) == 0 || values["preset"] == "" {
		return Params{}, badSetting("the parameter file is empty, or its preset is; expected lines such as preset = 'deeplab'")
	}
	if version, ok := values["version"]; ok && fmt.Sprint(version) != strconv.Itoa(fileVersion) {
		return Params{}, badSetting("the parameter file has version %v; this crfine reads version %d, so upgrade it", version, fileVersion)
	}
	p := Default()
	if name, ok := values["preset"]; ok {
		if p, err = Preset(fmt.Sprint(name)); err != nil {
			return Params{}, err
		}
	}
	delete(values, "version")
	delete(values, "preset")
	if err := p.setAll(values); err != nil {
		return Params{}, err
	}
	return p, p.Validate()
}

// TOML returns a parameter file that starts with comment and explains each
// setting. [ParseTOML] reads it back to the same results. Settings that are
// unset, or left to the default preset, are commented out.
func (p Params) TOML(comment string) ([]byte, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	var file bytes.Buffer
	for line := range strings.Lines(strings.ToValidUTF8(comment, "?")) {
		fmt.Fprintln(&file, strings.TrimSpace("# "+strings.Map(blankControl, line)))
	}
	fmt.Fprintf(&file, "version = %d\n", fileVersion)
	if p.adaptive {
		file.WriteString("preset = 'default'\n")
	} else {
		// Settings added by later releases must not take the default preset's values.
		file.WriteString("preset = 'deeplab' # a neutral base: every setting below overrides it\n")
	}
	overrides, section := p.overrides(), ""
	for i, s := range settings() {
		if s.Section != section {
			section = s.Section
			fmt.Fprintf(&file, "\n## %s\n", section)
		}
		line, err := tomlLine(s.Name, p.Get(s.Name))
		if err != nil {
			return nil, err
		}
		if p.Get(s.Name) == nil || (p.adaptive && !overrides[i]) {
			line = "# " + line
		}
		fmt.Fprintf(&file, "\n# %s\n%s", s.Help, line)
	}
	return file.Bytes(), nil
}

func blankControl(r rune) rune {
	if r < ' ' || r == 0x7f {
		return ' '
	}
	return r
}

func tomlLine(name string, value any) (string, error) {
	switch v := value.(type) {
	case nil:
		return name + " =\n", nil
	case []float64:
		if len(v) == 1 {
			value = v[0]
		}
	case Compatibility:
		if len(v) == 1 {
			value = v[0]
		}
	}
	line, err := toml.Marshal(map[string]any{name: value})
	return strings.NewReplacer("[[", "[\n  [", "], [", "],\n  [", "]]", "],\n]").Replace(string(line)), err
}

// MarshalJSON writes the settings as the text of a parameter file, which can hold NaN.
func (p Params) MarshalJSON() ([]byte, error) {
	text, err := p.TOML("")
	if err != nil {
		return nil, err
	}
	return json.Marshal(string(text))
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (p *Params) UnmarshalJSON(data []byte) (err error) {
	var text string
	if err = json.Unmarshal(data, &text); err == nil {
		*p, err = ParseTOML([]byte(text))
	}
	return err
}
