package batch

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// firstModality ends the name of a case's first image, in nnU-Net's naming.
const firstModality = "_0000"

// wordAhead matches a suffix that starts with a word. A number is part of a file's own name.
var wordAhead = regexp.MustCompile(`^[-_. ]?\d*\pL|^` + firstModality + `$`)

// suffixes returns "", and the endings that many of the names have.
func (l listing) suffixes() []string {
	const leastShare = 8 // Cityscapes has up to five files for a picture
	counts := map[string]int{}
	for name := range l {
		base := filepath.Base(name)
		for at, letter := range base {
			if at > 0 && (strings.ContainsRune("-_. ", letter) || unicode.IsLetter(letter) && unicode.IsDigit(rune(base[at-1]))) && wordAhead.MatchString(base[at:]) {
				counts[base[at:]]++
			}
		}
	}
	maps.DeleteFunc(counts, func(_ string, count int) bool { return count*leastShare < len(l) })
	return append(slices.Sorted(maps.Keys(counts)), "")
}

// keepSuffix drops the other files, if any has one of the suffixes.
func (l listing) keepSuffix(suffixes []string) {
	lacks := func(name string) bool {
		return !slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	}
	if len(slices.DeleteFunc(l.names(), lacks)) > 0 {
		maps.DeleteFunc(l, func(name string, _ []string) bool { return lacks(name) })
	}
}

// suffixPair is a suffix for each of two folders, and the names that it pairs.
type suffixPair struct {
	own, lead string
	stems     []string
}

// namedAs returns the listing under the names of the lead's files, if no name is shared
// as it is and one suffix on either side pairs them. Folders names the two, for an error.
func (l listing) namedAs(lead listing, folders [2]string) (listing, error) {
	names, leadSuffixes := l.names(), lead.suffixes()
	if slices.ContainsFunc(names, func(name string) bool { return lead[name] != nil }) {
		return l, nil
	}
	var ways []suffixPair
	for _, own := range l.suffixes() {
		for _, other := range leadSuffixes {
			way := suffixPair{own: own, lead: other}
			for _, name := range names {
				if stem, has := strings.CutSuffix(name, own); has && lead[stem+other] != nil {
					way.stems = append(way.stems, stem)
				}
			}
			// To pair a few of many files is chance.
			if len(way.stems) > 0 && 8*len(way.stems) >= min(len(l), len(lead)) {
				ways = append(ways, way)
			}
		}
	}
	if ways == nil {
		return l, nil
	}
	slices.SortStableFunc(ways, func(a, b suffixPair) int {
		return cmp.Or(len(b.stems)-len(a.stems), len(a.own)+len(a.lead)-len(b.own)-len(b.lead))
	})
	best := ways[0]
	for _, rival := range ways[1:] {
		if len(rival.own)-len(best.own) == len(rival.lead)-len(best.lead) && strings.HasSuffix(rival.own, best.own) && strings.HasSuffix(rival.lead, best.lead) || 2*len(rival.stems) < len(best.stems) {
			continue // it pairs the same files, or far fewer
		}
		if rival.own == best.own {
			return nil, refuseSuffixes(folders[1], ways, func(way suffixPair) string { return way.lead })
		}
		return nil, refuseSuffixes(folders[0], ways, func(way suffixPair) string { return way.own })
	}
	renamed := maps.Clone(l)
	for _, stem := range best.stems {
		delete(renamed, stem+best.own)
	}
	for _, stem := range best.stems {
		renamed[stem+best.lead] = l[stem+best.own]
	}
	return renamed, nil
}

func refuseSuffixes(folder string, ways []suffixPair, suffixOf func(suffixPair) string) error {
	var suffixes []string
	for _, way := range ways {
		if suffix := suffixOf(way); !slices.ContainsFunc(suffixes, func(s string) bool { return s != "" && strings.HasSuffix(suffix, s) }) {
			suffixes = append(suffixes, suffix)
		}
	}
	return fmt.Errorf("the files in %s pair up by any of the suffixes %q; pass the one to read as --suffix, or move the others away", folder, suffixes)
}
