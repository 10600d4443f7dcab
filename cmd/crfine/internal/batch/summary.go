package batch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/crfine/crfine/field"
)

// notes is what a set's work has to say. It is kept in the set's record, so that
// a resumed batch's summary is complete.
type notes struct {
	Pixels  int `json:"pixels"`
	Changed int `json:"changed"`
	// Vanished lists the labels that were in the input and are not in the mask.
	Vanished []field.Label `json:"vanished,omitempty"`
	Tiles    int           `json:"tiles,omitempty"`
	// Adapted is an object of the settings that followed the input.
	Adapted json.RawMessage `json:"adapted,omitempty"`

	// reading is that of a single file. A folder has one for all.
	reading *field.Account
}

type state int

const (
	remaining state = iota
	done
	upToDate
	failed
)

type outcome struct {
	state state
	err   error
	notes notes
}

func failure(err error) outcome { return outcome{state: failed, err: err} }

// Summary says what became of each set.
type Summary struct {
	Done     int `json:"done"`
	UpToDate int `json:"up_to_date"`
	// Remaining counts the sets that were not reached.
	Remaining int `json:"remaining"`
	// Failed has the errors, by the sets' names.
	Failed   map[string]string `json:"failed"`
	Unpaired []string          `json:"unpaired"`
	// Vanished has, for each label, the names of the sets that lost it.
	Vanished map[field.Label][]string `json:"vanished"`
	Pixels   int                      `json:"pixels"`
	Changed  int                      `json:"changed"`
	// Tiled counts the sets that were cut up to fit the memory budget.
	Tiled   int     `json:"tiled"`
	Seconds float64 `json:"seconds"`
	// Reading says how the inputs were read.
	Reading *field.Account `json:"reading,omitempty"`
	settingsInForce

	folders bool
}

func summarize(pairing *paired, sets []fileSet, outcomes []outcome, took time.Duration) *Summary {
	s := &Summary{
		Failed: map[string]string{}, Unpaired: append([]string{}, pairing.Unpaired...), Vanished: map[field.Label][]string{},
		Seconds: took.Seconds(), folders: pairing.Folders,
	}
	for i, o := range outcomes {
		switch o.state {
		case remaining:
			s.Remaining++
		case done:
			s.Done++
		case upToDate:
			s.UpToDate++
		case failed:
			s.Failed[JSONName(sets[i].Name)] = o.err.Error()
		}
		s.Pixels, s.Changed = s.Pixels+o.notes.Pixels, s.Changed+o.notes.Changed
		s.Reading = cmp.Or(s.Reading, o.notes.reading)
		if o.notes.Tiles > 1 {
			s.Tiled++
		}
		for _, label := range o.notes.Vanished {
			s.Vanished[label] = append(s.Vanished[label], JSONName(sets[i].Name))
		}
	}
	return s
}

// Print writes the summary for people. It is silent on a single file's failure,
// whose error says it all.
func (s *Summary) Print(w io.Writer) {
	if !s.folders && s.Done == 0 {
		return
	}
	if !s.folders && s.Reading != nil {
		printReading(w, *s.Reading)
	}
	var vanished []string
	for _, label := range slices.Sorted(maps.Keys(s.Vanished)) {
		vanished = append(vanished, fmt.Sprintf("label %d from %s", label, some(s.Vanished[label], 4)))
	}
	printList(w, "vanished", vanished)
	printList(w, "unpaired", s.Unpaired)
	printList(w, "failed", slices.Sorted(maps.Keys(s.Failed)))

	line := fmt.Sprintf("%d done in %.2f s", s.Done, s.Seconds)
	for _, part := range []struct {
		count int
		what  string
	}{{s.Tiled, "in tiles"}, {s.UpToDate, "up to date"}, {len(s.Failed), "failed"}, {len(s.Unpaired), "unpaired"}, {s.Remaining, "left for the next run"}} {
		if part.count > 0 {
			line += fmt.Sprintf(", %d %s", part.count, part.what)
		}
	}
	if s.Changed > 0 {
		line += fmt.Sprintf("; %.2f%% of pixels changed", 100*float64(s.Changed)/float64(s.Pixels))
	}
	fmt.Fprintln(w, line)
}

// JSONName returns a file's name as it is, or quoted with escapes if it is not UTF-8.
// JSON would give all such bytes one sign, and so two names one key.
func JSONName(name string) string {
	if utf8.ValidString(name) && !strings.HasPrefix(name, `"`) {
		return name
	}
	return strconv.Quote(name)
}

// printList writes the start of a list under a heading, unless it is empty.
func printList(w io.Writer, heading string, lines []string) {
	const most = 25
	if len(lines) == 0 {
		return
	}
	fmt.Fprintf(w, "%s:\n  %s\n", heading, strings.Join(lines[:min(most, len(lines))], "\n  "))
	if len(lines) > most {
		fmt.Fprintf(w, "  and %d more\n", len(lines)-most)
	}
}

func some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
