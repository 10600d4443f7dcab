package batch

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fileio"
)

const (
	// recordFolder lies in the folder of masks, and has a file for each. Shards do
	// different sets, so any number of them can share it without waiting.
	recordFolder  = ".crfine"
	recordVersion = 1
)

// record says what a set's outputs were made from, and so which files are crfine's.
type record struct {
	Version int `json:"version"`
	// Settings is a digest of all that bears on the outputs but the inputs.
	Settings string            `json:"settings"`
	Inputs   []inputFile       `json:"inputs"`
	Outputs  map[string]output `json:"outputs"`
	Notes    notes             `json:"notes"`
	// Kept lists what earlier runs made, and this one has left alone.
	Kept []output `json:"kept,omitempty"`
	// Replaced lists the files that are making way for the outputs.
	// It is empty once they all have.
	Replaced []output `json:"replaced,omitempty"`
}

type inputFile struct {
	// Stamp changes whenever the file does. While it stays, the file is not read.
	Stamp  string `json:"stamp"`
	Digest string `json:"digest"`
}

type output struct {
	Extension string `json:"extension"`
	Digest    string `json:"digest"`
	// Path is from the folder of masks. The first records have none.
	Path string `json:"path,omitempty"`
}

// all lists the files that the record knows of.
func (r *record) all() (all []output) {
	for _, role := range slices.Sorted(maps.Keys(r.Outputs)) {
		all = append(all, r.Outputs[role])
	}
	return slices.Concat(all, r.Kept, r.Replaced)
}

func (o *Outputs) recordPath() string {
	const extension, longestName = ".json", 255
	folder, name := filepath.Split(o.name)
	if len(name+extension) > longestName {
		name = fmt.Sprintf(".%x", sha256.Sum256([]byte(name)))
	}
	return filepath.Join(o.folder, recordFolder, folder, name+extension)
}

// readRecord returns an empty record for one that cannot be read, which vouches for nothing.
func (o *Outputs) readRecord() *record {
	r := new(record)
	if text, err := os.ReadFile(o.recordPath()); err != nil || json.Unmarshal(text, r) != nil {
		return new(record)
	}
	if mask, found := r.Outputs[maskRole]; found && mask.Path == "" {
		mask.Path = o.relative(filepath.Join(o.folder, o.name+mask.Extension))
		r.Outputs[maskRole] = mask
	}
	return r
}

// upToDate returns the set's record if its outputs are whole and were made from
// these inputs and settings.
func (r *runner) upToDate(set fileSet, o *Outputs) (*record, bool) {
	earlier := o.readRecord()
	if earlier.Version != recordVersion || earlier.Settings != r.settings || earlier.Replaced != nil {
		return nil, false
	}
	for _, to := range r.Outputs {
		if made, found := earlier.Outputs[to.Role]; !found || to.Role == candidatesRole && made.Path == "" {
			return nil, false // the first records do not vouch for the candidates' masks
		}
		for key, made := range earlier.Outputs {
			if role, _, _ := strings.Cut(key, "."); role != to.Role {
				continue
			}
			if found, err := digest(to.place(set, made.Extension).path); err != nil || found != made.Digest {
				return nil, false
			}
		}
	}
	inputs, err := describe(set.inputs(), earlier.Inputs)
	if err != nil || !slices.EqualFunc(inputs, earlier.Inputs, func(a, b inputFile) bool { return a.Digest == b.Digest }) {
		return nil, false
	}
	if !slices.Equal(inputs, earlier.Inputs) {
		o.restamp(earlier, inputs)
	}
	return earlier, true
}

// restamp only spares the next run some reading, so it passes over errors.
func (o *Outputs) restamp(r *record, inputs []inputFile) {
	unlock, err := fileio.Lock(o.recordPath())
	if err != nil {
		return
	}
	defer unlock()
	if now := o.readRecord(); reflect.DeepEqual(now, r) {
		now.Inputs = inputs
		_ = now.save(o.recordPath())
	}
}

func (r *record) save(path string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return fileio.WriteBytes(path, append(text, '\n'))
}

// describe takes the stamps and digests of files, trusting what is known of those
// whose stamp is the same.
func describe(paths []string, known []inputFile) ([]inputFile, error) {
	inputs := make([]inputFile, len(paths))
	for i, path := range paths {
		var err error
		if inputs[i].Stamp, err = stamp(path); err != nil {
			return nil, err
		}
		if i < len(known) && known[i].Stamp == inputs[i].Stamp {
			inputs[i] = known[i]
		} else if inputs[i].Digest, err = digest(path); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// digest has to notice accidents and not forgery, and must be much faster than
// refining. Processors compute this checksum at the speed of memory.
func digest(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s: it is not an ordinary file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return digestOf(file)
}

func digestOf(file io.Reader) (string, error) {
	buffer, sum := pool.Get[uint8](1<<17), crc32.New(crc32.MakeTable(crc32.Castagnoli))
	defer pool.Put(buffer)
	size, err := io.CopyBuffer(sum, struct{ io.Reader }{file}, buffer) // a bare file would bring its own buffer
	return fmt.Sprintf("%d-%08x", size, sum.Sum32()), err
}

// describeSettings returns a [Job]'s Settings. Threads and memory are left out, so
// that a batch can be resumed on another machine.
func describeSettings(version string, p crfine.Params, others ...any) (string, error) {
	if err := cmp.Or(p.Set("threads", 0), p.Set("memory", 0)); err != nil {
		return "", err
	}
	text, err := json.Marshal(append([]any{version, p}, others...))
	return string(text), err
}

// relative returns a path as the record has it.
func (o *Outputs) relative(path string) string {
	path = filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
	if relative, err := filepath.Rel(resolved(o.folder), path); err == nil {
		path = relative
	}
	return JSONName(filepath.ToSlash(path))
}

// absolute undoes [Outputs.relative].
func (o *Outputs) absolute(path string) string {
	if unquoted, err := strconv.Unquote(path); err == nil {
		path = unquoted
	}
	if filepath.IsAbs(path) { // on another drive
		return path
	}
	return filepath.Join(resolved(o.folder), path)
}
