package settings

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ParseTOML returns the keys and values of a parameter file.
func ParseTOML(text []byte) (values map[string]any, err error) {
	// PowerShell writes UTF-16, and a comment may be in any encoding.
	if text, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text); err != nil {
		return nil, err
	}
	// Text that is copied from a web page has no-break spaces, which TOML does not count as spaces.
	err = toml.Unmarshal([]byte(strings.ReplaceAll(string(text), "\u00a0", " ")), &values)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return values, err
}

// Comment returns any text as lines of comment.
func Comment(text string) (lines string) {
	blankControl := func(r rune) rune {
		if r < ' ' || r == 0x7f {
			return ' '
		}
		return r
	}
	for line := range strings.Lines(strings.ToValidUTF8(text, "?")) {
		lines += strings.TrimSpace("# "+strings.Map(blankControl, line)) + "\n"
	}
	return lines
}

// TOML returns the lines that turn base into in, each under its explanation.
func (t Table[T]) TOML(in, base T) (lines string, err error) {
	for _, s := range t {
		value := t.Get(&in, s.Name)
		if value == nil || reflect.DeepEqual(value, t.Get(&base, s.Name)) {
			continue
		}
		if list := reflect.ValueOf(value); list.Kind() == reflect.Slice && list.Len() == 1 {
			value = list.Index(0).Interface()
		}
		line, err := toml.Marshal(map[string]any{s.Name: value})
		if err != nil {
			return "", err
		}
		lines += "\n" + Comment(s.Help) + strings.NewReplacer("[[", "[\n  [", "], [", "],\n  [", "]]", "],\n]").Replace(string(line))
	}
	return lines, nil
}
