// Package batch runs commands over files and folders: it pairs them, loads them,
// shares out cores and memory, and resumes.
package batch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
)

// ErrCall matches, by [errors.Is], the errors that are mistakes in a command line.
var ErrCall = errors.New("wrong call")

// WrongCall returns an error that matches [ErrCall].
func WrongCall(format string, args ...any) error { return fault.Errorf(ErrCall, format, args...) }

// fileSet is the files that belong together.
type fileSet struct {
	// Name is their path within their folders, without the extension.
	Name string
	// Paths has one file for each operand.
	Paths []string
	// Modalities holds the files that continue Paths[0], in nnU-Net's naming:
	// case_0001.nii.gz and so on, after case_0000.nii.gz.
	Modalities []string
	// Err says why the files cannot be told apart, if they cannot.
	Err error
}

// paired is the outcome of matching files by relative path and stem.
type paired struct {
	// Folders is false if the operands were single files.
	Folders bool
	// Sets is sorted by name.
	Sets []fileSet
	// Unpaired describes each file that is in no set.
	Unpaired []string
	// Files lists every readable file that was seen, paired or not.
	Files []string

	// subfolders lists those within the operands that hold readable files.
	subfolders []os.FileInfo
}

// pair matches the files of several folders, or makes one set of several files.
// It fails if nothing pairs. In a folder where names end in one of the suffixes, only those count.
func pair(suffixes []string, operands ...string) (*paired, error) {
	return pairExcept(nil, suffixes, operands...)
}

// pairExcept is [pair] without looking into certain subfolders.
func pairExcept(except, suffixes []string, operands ...string) (*paired, error) {
	infos := make([]os.FileInfo, len(operands))
	for i, operand := range operands {
		var err error
		if infos[i], err = os.Stat(operand); err != nil {
			return nil, fmt.Errorf("%s: %w", operand, errors.Unwrap(err))
		}
		if infos[i].IsDir() != infos[0].IsDir() {
			return nil, WrongCall("one of %s and %s is a folder and the other a file; give only files or only folders", operands[0], operand)
		}
	}
	if !infos[0].IsDir() {
		name, _ := fileio.Split(filepath.Base(operands[0]))
		return &paired{Sets: []fileSet{{Name: name, Paths: operands}}, Files: operands}, nil
	}

	p := &paired{Folders: true}
	listings := make([]listing, len(operands))
	for i, operand := range operands {
		w := walker{pairing: p, found: listing{}, except: statAll(slices.Concat(except, operands))}
		if err := w.walk(operand, "", infos[i:i+1]); err != nil {
			return nil, err
		}
		w.found.keepSuffix(suffixes)
		listings[i] = w.found
	}
	if len(operands) > 1 && os.SameFile(infos[0], infos[1]) && !listings[0].oneEach() {
		// Pictures and their arrays share a folder.
		listings[0].drop(fileio.IsNumPy)
		listings[1].drop(func(path string) bool { return !fileio.IsNumPy(path) })
	}
	if err := p.match(operands, listings); err != nil {
		return nil, err
	}
	if len(p.Sets) == 0 {
		return nil, nothingPairs(operands, listings)
	}
	return p, nil
}

// listing holds a folder's files by name. Names are in Unicode's composed form,
// since macOS writes accents in the other.
type listing map[string][]string

func (l listing) names() []string { return slices.Sorted(maps.Keys(l)) }

func (l listing) oneEach() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(l)), func(paths []string) bool { return len(paths) > 1 })
}

func (l listing) drop(unwanted func(path string) bool) {
	for name, paths := range l {
		if l[name] = slices.DeleteFunc(paths, unwanted); len(l[name]) == 0 {
			delete(l, name)
		}
	}
}

var modalitySuffix = regexp.MustCompile(`_\d{4}$`)

// takeModalities takes out each case_0001 and so on that continues a case_0000, and that
// the partner lacks. Both listings then know the first as case.
func (l listing) takeModalities(partner listing) map[string][]string {
	later := map[string][]string{}
	for _, name := range l.names() {
		base := modalitySuffix.ReplaceAllString(name, "")
		_, begun := later[base]
		switch {
		case base == name:
			continue
		case begun && partner[name] == nil:
			later[base] = append(later[base], l[name]...)
		case name == base+firstModality && l[base] == nil && partner[base] == nil && renamed(partner[name]):
			l[base], later[base], partner[base] = l[name], nil, partner[name]
			delete(partner, name)
		default:
			continue
		}
		delete(l, name)
	}
	return later
}

// renamed reports whether files are listed as a first modality, which their own name does not say.
func renamed(paths []string) bool {
	if paths == nil {
		return false
	}
	stem, _ := fileio.Split(paths[0])
	return !strings.HasSuffix(stem, firstModality)
}

func (p *paired) match(operands []string, listings []listing) (err error) {
	var modalities map[string][]string
	for i := 1; i < len(listings); i++ {
		if listings[i], err = listings[i].namedAs(listings[0], [2]string{operands[i], operands[0]}); err != nil {
			return err
		}
		if i == 1 {
			modalities = listings[0].takeModalities(listings[1])
		}
	}
	for i, own := range listings {
		for _, name := range own.names() {
			if lacking := slices.IndexFunc(listings, func(l listing) bool { return l[name] == nil }); lacking >= 0 {
				for _, path := range own[name] {
					p.Unpaired = append(p.Unpaired, fmt.Sprintf("%s: nothing of that name in %s", path, operands[lacking]))
				}
			} else if i == 0 {
				p.Sets = append(p.Sets, newSet(name, listings, modalities[name]))
			}
		}
	}
	slices.Sort(p.Unpaired)
	p.Unpaired = slices.Compact(p.Unpaired)
	return nil
}

func newSet(name string, listings []listing, modalities []string) fileSet {
	set := fileSet{Name: name, Modalities: modalities}
	for _, l := range listings {
		paths := l[name]
		// nnU-Net writes its mask beside the scores that the mask came from.
		archive := slices.IndexFunc(paths, func(path string) bool { return fileio.Extension(path) == fileio.NumPyZip })
		if len(paths) == 2 && archive >= 0 && !fileio.IsNumPy(paths[1-archive]) && len(set.Paths) == 1 {
			paths = paths[archive:][:1]
		}
		if set.Paths = append(set.Paths, paths[0]); len(paths) > 1 {
			set.Err = fmt.Errorf("%s have the same stem; keep one of them", strings.Join(paths, " and "))
		}
	}
	return set
}

func nothingPairs(operands []string, listings []listing) error {
	var found []string
	for i, l := range listings {
		if len(l) == 0 {
			return fmt.Errorf("%s holds no picture, NumPy array or NIfTI volume", operands[i])
		}
		found = append(found, fmt.Sprintf("%s has %q", operands[i], l.names()[0]))
	}
	return fmt.Errorf("no files pair up by relative path and stem, even without a suffix: %s; rename them to match", strings.Join(found, " and "))
}

// files returns the image and the scores of a set that starts with those.
func (s fileSet) files() formats.Paths {
	return formats.Paths{Image: append([]string{s.Paths[0]}, s.Modalities...), Scores: s.Paths[1]}
}

// column returns one operand's file of each set.
func (p *paired) column(operand int) []string {
	paths := make([]string, len(p.Sets))
	for i, set := range p.Sets {
		paths[i] = set.Paths[operand]
	}
	return paths
}
