package batch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
)

// foreign is the error for so many files that crfine did not write.
type foreign struct {
	first string
	count int
}

func (f foreign) Is(target error) bool { return target == ErrCall }

func (f foreign) Error() string {
	if f.count > 1 {
		return fmt.Sprintf("%s and %d more would be replaced, but crfine has no record of writing them, or they have been edited since; choose another folder, move them away, or pass --force", f.first, f.count-1)
	}
	return f.first + " would be replaced, but crfine has no record of writing it, or it has been edited since; choose another folder, move it away, or pass --force"
}

// mayReplace is the one rule for whether an output may take the place of a file that
// exists. An input never is replaced. Otherwise a file that the user has named is. But
// where the user has named only a folder, the file must be crfine's own, or be forced.
func (o *Outputs) mayReplace(p place, r *record) error {
	if info, err := os.Stat(p.path); err == nil && among(info, o.inputs()[keyOf(info)]) {
		return WrongCall("the output %s is also an input; choose another name", p.path)
	}
	if p.named || o.force || o.owns(p, r) {
		return nil
	}
	return foreign{p.path, 1}
}

// owns reports whether a file is as crfine wrote it, or is the wreck of that. One
// that was changed and can still be read is somebody's work.
func (o *Outputs) owns(p place, r *record) bool {
	if info, err := os.Lstat(p.path); err != nil || !info.Mode().IsRegular() {
		return false // crfine makes no links
	}
	sum, err := digest(p.path)
	if err != nil {
		return false
	}
	where := o.relative(p.path)
	return listedBy(r.Outputs[candidatesRole], p) ||
		slices.ContainsFunc(r.all(), func(made output) bool { return made.Digest == sum || made.Path == where && damaged(p.path) })
}

// listedBy serves the first records, which have no paths, and have the list of
// candidates but not their masks.
func listedBy(list output, p place) bool {
	if list.Digest == "" || list.Path != "" || !strings.HasPrefix(p.role, candidatesRole+".") {
		return false
	}
	path := strings.TrimSuffix(p.path, p.extension) + list.Extension
	sum, _ := digest(path)
	text, _ := os.ReadFile(path)
	return sum == list.Digest && bytes.Contains(text, []byte(p.extension+`"`))
}

// damaged errs towards no: a file that is too large to try counts as whole.
func damaged(path string) bool {
	const most = 64 << 20
	switch info, err := os.Stat(path); {
	case err != nil:
		return false
	case fileio.Readable(path):
		_, _, err := formats.Masks{Reserve: fileio.Limit(most)}.Read(context.Background(), path)
		return errors.Is(err, fileio.ErrDamaged)
	case fileio.Extension(path) == ".json" && info.Size() < most:
		text, err := os.ReadFile(path)
		return err == nil && !json.Valid(text)
	default:
		return info.Size() == 0
	}
}

// inputIndex finds the files that a command reads, by any name or link.
type inputIndex map[fileKey][]os.FileInfo

type fileKey struct{ size, modified int64 }

func keyOf(info os.FileInfo) fileKey { return fileKey{info.Size(), info.ModTime().UnixNano()} }

func indexInputs(paths []string) inputIndex {
	inputs := inputIndex{}
	for _, info := range statAll(paths) {
		inputs[keyOf(info)] = append(inputs[keyOf(info)], info)
	}
	return inputs
}
