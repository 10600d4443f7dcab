package batch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/fileio/picture"
	"github.com/crfine/crfine/internal/fileio/raster"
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
		extension := raster.Extension(d.Path)
		if d.isFolder() || slices.Contains(d.Extensions, extension) {
			return nil
		}
		return WrongCall("--%s is %s; expected FOLDER/, or a name that ends in %s%s", d.Role, d.Path, strings.Join(d.Extensions, ", "),
			pick(strings.HasPrefix(extension, ".tif"), "; "+picture.GeoAdvice, ""))
	}
	info, err := os.Stat(d.Path)
	switch {
	case err == nil && !info.IsDir(), err != nil && slices.Contains(d.Extensions, raster.Extension(d.Path)):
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

// Task is one set's turn.
type Task struct {
	Set
	*Share
	// Notes is for the work to fill in.
	Notes Notes

	run     *runner
	written map[string]string
	tiles   *Progress
}

// ShowTiles draws a bar for a single file that is done in several tiles.
func (t *Task) ShowTiles(_, tiles int) {
	if t.run.pairing.Folders || tiles == 1 {
		return
	}
	if t.tiles == nil {
		t.tiles = NewProgress(t.run.Messages, "tiles", tiles)
	}
	t.tiles.Step()
}

// Output returns the path to write for a role, or "" if that was not asked for.
// The extension is used unless the user has named the file.
func (t *Task) Output(role, extension string) (string, error) {
	i := slices.IndexFunc(t.run.Outputs, func(d Destination) bool { return d.Role == role })
	if i < 0 {
		return "", nil
	}
	path := t.run.Outputs[i].Path
	if t.run.pairing.Folders || t.run.Outputs[i].isFolder() {
		path = filepath.Join(path, t.Name+extension)
	}
	for otherRole, other := range t.written {
		if resolved(other) == resolved(path) {
			return "", WrongCall("--%s and --%s would both write %s; give each its own place", otherRole, role, path)
		}
	}
	t.written[role] = path
	if !t.run.pairing.Folders {
		// A huge folder is not searched to its end for every single file.
		removeDraftsIn(filepath.Dir(path), 4096, func(target string) bool { return target == filepath.Base(path) })
	}
	if len(statAll([]string{path})) == 0 {
		return path, nil // which saves indexing the inputs on a first run
	}
	return path, t.run.inputs().Refuse(path)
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

// removeDrafts deletes what a killed run left of these sets' outputs. Other
// shards may be at work on theirs.
func (j *Job) removeDrafts(sets []Set) {
	own := map[string]map[string]bool{} // stems, by folder
	for _, set := range sets {
		paths := []string{filepath.Join(j.Outputs[0].Path, recordFolder, set.Name)}
		for _, destination := range j.Outputs {
			paths = append(paths, filepath.Join(destination.Path, set.Name))
		}
		for _, path := range paths {
			folder, stem := filepath.Split(path)
			if own[folder] == nil {
				own[folder] = map[string]bool{}
			}
			own[folder][stem] = true
		}
	}
	for folder, stems := range own {
		removeDraftsIn(folder, -1, func(target string) bool {
			stem, _ := raster.Split(target)
			return stems[stem]
		})
	}
}

// removeDraftsIn looks at so many of a folder's names, or with -1 at all. Errors
// are passed over, as a draft does no harm but take up room.
func removeDraftsIn(folder string, most int, own func(target string) bool) {
	listing, err := os.Open(filepath.Clean(folder))
	if err != nil {
		return
	}
	defer listing.Close()
	names, _ := listing.Readdirnames(most)
	for _, name := range names {
		if target, isDraft := fileio.DraftOf(name); isDraft && own(target) {
			_ = os.Remove(filepath.Join(folder, name))
		}
	}
}
