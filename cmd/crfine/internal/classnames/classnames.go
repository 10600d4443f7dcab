// Package classnames reads the names of classes.
package classnames

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Names gives labels their names. The zero value names none.
type Names struct {
	// ByLabel may have gaps.
	ByLabel map[int]string
	// listed says that labels follow from the order alone, so that one name too few shifts them all.
	listed bool
	path   string
}

// Read reads a file of names, or none if path is "". It holds one name on each line,
// from label 0; or a label and its name on each; or either as JSON.
func Read(path string) (Names, error) {
	if path == "" {
		return Names{}, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return Names{}, err
	}
	names, err := parse(text)
	if names.path = path; err != nil {
		return names, fmt.Errorf("%s: %w", path, err)
	}
	return names, nil
}

var (
	numbered   = regexp.MustCompile(`^(\d{1,5})(?:\.0)?\s*[\s:,;=]\s*(.+)$`)
	heads      = regexp.MustCompile(`^(name|class|label)s?"?\s*[,;\t]`)
	startsJSON = regexp.MustCompile(`^(\{|\[\s*")`)
)

func parse(raw []byte) (Names, error) {
	// PowerShell writes UTF-16.
	raw, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	text := strings.TrimRight(string(raw), " \t\r\n")
	switch {
	case err != nil:
		return Names{}, err
	case text == "" || strings.ContainsRune(text, 0):
		return Names{}, errors.New("it holds no text; expected one name on each line, from label 0")
	case startsJSON.MatchString(strings.TrimSpace(text)):
		return parseJSON(raw)
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	if slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "```") }) {
		return Names{}, errors.New("it has Markdown's ``` around the names; remove those lines")
	}
	return parseLines(lines)
}

// parseLines reads a list, or if most lines start with a label, a table that may have headings.
func parseLines(lines []string) (Names, error) {
	byLabel, others, stray := map[int]string{}, 0, ""
	for _, line := range lines {
		if line = strings.Trim(strings.ReplaceAll(line, `"`, ""), " \t,;"); line == "" {
			continue
		}
		match := numbered.FindStringSubmatch(line)
		if match == nil {
			if others++; len(byLabel) > 0 {
				stray = cmp.Or(stray, line)
			}
			continue
		}
		label, _ := strconv.Atoi(match[1]) // of five digits at most
		if other, taken := byLabel[label]; taken && others < len(byLabel) {
			return Names{}, fmt.Errorf("label %d is both %q and %q; give it one name", label, other, match[2])
		}
		byLabel[label] = match[2]
	}
	switch heading := strings.ToLower(strings.Trim(lines[0], ` "`)); {
	case len(byLabel) < min(others, 2) || stray != "" && len(byLabel) <= others:
		if len(lines) > 1 && heads.MatchString(heading) {
			return Names{}, fmt.Errorf("it is a table with the heading %q; expected each row to start with its label, as in 0,background", lines[0])
		}
		return inOrder(lines), nil
	case stray != "":
		return Names{}, fmt.Errorf("the line %q has no label, and others do; expected each to start with one, as in 0,background", stray)
	}
	return Names{ByLabel: byLabel}, nil
}

func parseJSON(text []byte) (Names, error) {
	var list []string
	if json.Unmarshal(text, &list) == nil {
		return inOrder(list), nil
	}
	var config struct {
		ByLabel map[int]string `json:"id2label"` // as in a Hugging Face model's config.json
	}
	if json.Unmarshal(text, &config) != nil || config.ByLabel == nil {
		if err := json.Unmarshal(text, &config.ByLabel); err != nil {
			return Names{}, fmt.Errorf(`expected JSON such as ["background", "cat"] or {"0": "background", "1": "cat"}: %w`, err)
		}
	}
	return Names{ByLabel: config.ByLabel}, nil
}

func inOrder(list []string) Names {
	names := Names{ByLabel: map[int]string{}, listed: true}
	for label, name := range list {
		names.ByLabel[label] = strings.TrimSpace(name)
	}
	return names
}

// Cover returns an error if the names are a list that ends before the highest label.
func (n Names) Cover(highest int) error {
	if !n.listed || highest < len(n.ByLabel) {
		return nil
	}
	return fmt.Errorf(`%s has %d names, and the labels go from 0 to %d; start it with the name of label 0, such as background, or number its lines, as in "1 cat"`, n.path, len(n.ByLabel), highest)
}

// Of returns a label's name, or else its number.
func (n Names) Of(label int) string { return cmp.Or(n.ByLabel[label], "label "+strconv.Itoa(label)) }
