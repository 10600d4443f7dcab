package batch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crfine/crfine/internal/fileio"
)

// destination is where one kind of output goes: a file, or a folder of them.
type destination struct {
	// Role is the name of the flag that gave Path.
	Role string
	Path string
	// Extensions lists those that a single file's name may have.
	Extensions []string
	// inFolder lists what may follow a set's name in a folder. If it is nil, that is
	// the first of Extensions.
	inFolder func(fileSet) []string
}

// places returns where a set's outputs may go.
func (d destination) places(set fileSet, folders bool) (places []place) {
	if !folders && !d.isFolder() {
		return []place{{role: d.Role, path: d.Path, extension: filepath.Ext(d.Path), named: true}}
	}
	extensions := d.Extensions[:min(1, len(d.Extensions))]
	if d.inFolder != nil {
		extensions = d.inFolder(set)
	}
	for _, extension := range extensions {
		places = append(places, d.place(set, extension))
	}
	return places
}

// place returns where one of a set's outputs goes in a folder.
func (d destination) place(set fileSet, extension string) place {
	p := place{role: d.Role, path: filepath.Join(d.Path, set.Name+extension), extension: extension}
	if d.Role == candidatesRole && extension != ".json" {
		p.role += extension
	}
	return p
}

// isFolder reports whether the path is meant as a folder even for a single file.
func (d destination) isFolder() bool {
	info, err := os.Stat(d.Path)
	return err == nil && info.IsDir() || os.IsPathSeparator(d.Path[len(d.Path)-1])
}

// check refuses a destination that cannot work, before any work is done.
func (d destination) check(pairing *paired, operands []string) error {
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
	case err == nil && among(info, pairing.subfolders):
		return WrongCall("the output folder %s is also an input, since it lies in an input folder and holds other files; choose another", d.Path)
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
