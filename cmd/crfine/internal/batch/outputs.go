package batch

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
)

// Outputs is the files that one piece of work makes. Every command writes through
// it. They are drafts until all are whole, and are then put in place together.
type Outputs struct {
	// folder holds the record, under name. It is "" if the user has named every file.
	folder, name string
	force        bool
	inputs       func() inputIndex

	// expected is what may be written.
	expected []place
	// surplus, unless nil, continues a numbered series of outputs past its end. What an
	// earlier run left there would pass for this one's.
	surplus func(i int) place
	drafts  []draft
	// made is the record, but for what it says about outputs.
	made record
}

// place is where an output goes.
type place struct {
	// role is the output's key in the record, and extension what follows the set's name.
	role, path, extension string
	// named says that the user gave the file's name, and not only its folder.
	named bool
}

type draft struct {
	place
	*fileio.Draft
	resolved string
}

// ToFile returns the output of a command that reads inputs and writes the file that
// the user has named, unless that may not be replaced. Call it before the work.
func ToFile(path string, inputs ...string) (*Outputs, error) {
	return (&Outputs{expected: []place{{path: path, named: true}}}).start(inputs)
}

// ToFolder is [ToFile] for files in a folder, whose names are stem and a suffix.
func ToFolder(folder, stem string, suffixes []string, force bool, inputs ...string) (*Outputs, error) {
	if folder == "" {
		return nil, WrongCall("--output is empty; expected a folder")
	}
	// The record must not be that of a mask with this stem, and no set's name is hidden.
	o := &Outputs{folder: folder, name: "." + stem, force: force}
	for _, suffix := range suffixes {
		o.expected = append(o.expected, place{role: suffix, path: filepath.Join(folder, stem+suffix), extension: suffix})
	}
	if _, err := o.start(inputs); err != nil {
		return nil, err
	}
	return o, os.MkdirAll(folder, 0o777) // so that a bad path fails before the work is done
}

func (o *Outputs) start(inputs []string) (*Outputs, error) {
	o.inputs = sync.OnceValue(func() inputIndex { return indexInputs(inputs) })
	o.removeDrafts()
	return o, o.check()
}

// removeDrafts deletes what a killed run left. A huge folder is not searched to its end.
func (o *Outputs) removeDrafts() {
	var paths []string
	for _, p := range o.expected {
		if p.path != "" {
			paths = append(paths, strings.TrimSuffix(p.path, p.extension), resolved(p.path))
		}
	}
	if o.folder != "" {
		paths = append(paths, o.recordPath())
	}
	removeDrafts(paths, 4096)
}

// removeDrafts lists each folder once.
func removeDrafts(stems []string, most int) {
	byFolder := map[string][]string{}
	for _, stem := range stems {
		byFolder[filepath.Dir(stem)] = append(byFolder[filepath.Dir(stem)], filepath.Base(stem))
	}
	for folder, stems := range byFolder {
		fileio.RemoveDrafts(folder, stems, most)
	}
}

// check refuses the expected outputs, before any work, if one may not be written.
func (o *Outputs) check() error {
	taken := existing(o.expected)
	if len(taken) == 0 {
		return nil
	}
	earlier := new(record)
	if o.folder != "" && exists(o.recordPath()) {
		unlock, err := fileio.Lock(o.recordPath())
		if err != nil {
			return err
		}
		defer unlock()
		earlier = o.readRecord()
	}
	return o.mayReplaceAll(taken, earlier)
}

func (o *Outputs) mayReplaceAll(taken []place, earlier *record) error {
	refusals := make([]error, len(taken))
	for i, p := range taken {
		refusals[i] = o.mayReplace(p, earlier)
	}
	return oneRefusal(refusals)
}

// oneRefusal returns the first error that --force would not mend, or else counts the others.
func oneRefusal(refusals []error) error {
	var all foreign
	for _, err := range refusals {
		if one := (foreign{}); errors.As(err, &one) {
			all = foreign{cmp.Or(all.first, one.first), all.count + one.count}
		} else if err != nil {
			return err
		}
	}
	return pick[error](all.count > 0, all, nil)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func existing(places []place) []place {
	return slices.DeleteFunc(slices.Clone(places), func(p place) bool { return !exists(p.path) })
}

func (o *Outputs) create(p place) (formats.File, error) {
	path := resolved(p.path)
	for _, other := range o.drafts {
		if other.resolved == path {
			return nil, WrongCall("--%s and --%s would both write %s; give each its own place", other.role, p.role, p.path)
		}
	}
	file, err := fileio.NewDraft(p.path, p.named)
	if err != nil {
		return nil, err
	}
	o.drafts = append(o.drafts, draft{p, file, path})
	return file, nil
}

// Write writes all the outputs, with one function for each in their order.
func (o *Outputs) Write(contents ...func(formats.File) error) error {
	var err error
	for i := 0; i < len(contents) && err == nil; i++ {
		var file formats.File
		if file, err = o.create(o.expected[i]); err == nil {
			err = contents[i](file)
		}
	}
	return o.finish(err)
}

// Bytes returns the contents for [Outputs.Write] of a file that is in memory.
func Bytes(contents []byte) func(formats.File) error {
	return func(file formats.File) error {
		_, err := file.Write(contents)
		return err
	}
}

// JSON returns the contents for [Outputs.Write] of a value as indented JSON.
func JSON(value any) func(formats.File) error {
	return func(file formats.File) error {
		encoder := json.NewEncoder(file)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
}
