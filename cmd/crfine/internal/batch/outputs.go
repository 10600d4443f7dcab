package batch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crfine/crfine/internal/fileio"
)

// Destination is where one kind of output goes: a file, or a folder of them.
type Destination struct {
	// Role is the name of the flag that gave Path.
	Role string
	Path string
	// Extensions lists those that a single file's name may have.
	Extensions []string
}

// isFolder reports whether the path is meant as a folder even for a single file.
func (d Destination) isFolder() bool {
	info, err := os.Stat(d.Path)
	return err == nil && info.IsDir() || os.IsPathSeparator(d.Path[len(d.Path)-1])
}

// check refuses a destination that cannot work, before any work is done.
func (d Destination) check(pairing *Pairing, operands []string) error {
	if !pairing.Folders {
		extension := fileio.Extension(d.Path)
		if d.isFolder() || slices.Contains(d.Extensions, extension) {
			return nil
		}
		return WrongCall("--%s is %s; expected FOLDER/, or a name that ends in %s%s", d.Role, d.Path, strings.Join(d.Extensions, ", "),
			pick(strings.HasPrefix(extension, ".tif"), "; "+fileio.GeoAdvice, ""))
	}
	info, err := os.Stat(d.Path)
	switch {
	case err == nil && !info.IsDir(), err != nil && slices.Contains(d.Extensions, fileio.Extension(d.Path)):
		return WrongCall("--%s is the file %s, but the inputs are folders; give a folder", d.Role, d.Path)
	case err == nil && among(info, statAll(operands)):
		return WrongCall("--%s is %s, which is also an input; choose another folder", d.Role, d.Path)
	}
	return nil
}

// Inputs tells whether a path leads to one of the files that a command reads.
type Inputs map[fileKey][]os.FileInfo

type fileKey struct{ size, modified int64 }

func keyOf(info os.FileInfo) fileKey { return fileKey{info.Size(), info.ModTime().UnixNano()} }

// NewInputs indexes files.
func NewInputs(paths ...string) Inputs {
	inputs := Inputs{}
	for _, info := range statAll(paths) {
		inputs[keyOf(info)] = append(inputs[keyOf(info)], info)
	}
	return inputs
}

// Refuse returns an error if an output is an input, by any name or link.
func (in Inputs) Refuse(output string) error {
	if info, err := os.Stat(output); err == nil && among(info, in[keyOf(info)]) {
		return WrongCall("the output %s is also an input; choose another name", output)
	}
	return nil
}

// resolved returns one spelling of a path that need not exist yet.
func resolved(path string) string {
	path, _ = filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if folder := filepath.Dir(path); folder != path {
		return filepath.Join(resolved(folder), filepath.Base(path))
	}
	return path
}
