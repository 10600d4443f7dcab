package batch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fileio"
)

const (
	// recordFolder lies in the folder of masks, and has a file for each. Separate
	// files need no locks, so any number of shards can share it.
	recordFolder  = ".crfine"
	recordVersion = 1
)

// record says what a set's outputs were made from. It is written after them.
type record struct {
	Version int `json:"version"`
	// Settings is a digest of all that bears on the outputs but the inputs.
	Settings string            `json:"settings"`
	Inputs   []input           `json:"inputs"`
	Outputs  map[string]output `json:"outputs"`
	Notes    Notes             `json:"notes"`
}

type input struct {
	// Stamp changes whenever the file does. While it stays, the file is not read.
	Stamp  string `json:"stamp"`
	Digest string `json:"digest"`
}

type output struct {
	Extension string `json:"extension"`
	Digest    string `json:"digest"`
}

func (j *Job) recordPath(set Set) string {
	return filepath.Join(j.Outputs[0].Path, recordFolder, set.Name+".json")
}

// upToDate returns the set's record if its outputs are whole and were made from
// these inputs and settings. A record that cannot be read vouches for nothing.
func (j *Job) upToDate(set Set, settings string) (*record, bool) {
	var r record
	text, err := os.ReadFile(j.recordPath(set))
	if err != nil || json.Unmarshal(text, &r) != nil || r.Version != recordVersion || r.Settings != settings {
		return nil, false
	}
	for _, destination := range j.Outputs {
		made := r.Outputs[destination.Role]
		if found, err := digest(filepath.Join(destination.Path, set.Name+made.Extension)); err != nil || found != made.Digest {
			return nil, false
		}
	}
	inputs, err := describe(j.inputsOf(set), r.Inputs)
	if err != nil || !slices.EqualFunc(inputs, r.Inputs, func(a, b input) bool { return a.Digest == b.Digest }) {
		return nil, false
	}
	if !slices.Equal(inputs, r.Inputs) {
		r.Inputs = inputs
		_ = r.save(j.recordPath(set)) // this only spares the next run some reading
	}
	return &r, true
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
func describe(paths []string, known []input) ([]input, error) {
	inputs := make([]input, len(paths))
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
