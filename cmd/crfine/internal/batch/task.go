package batch

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/crfine/crfine/internal/fileio"
)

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

// showTiles draws a bar for a single file that is done in several tiles.
func (t *Task) showTiles(_, tiles int) {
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

// reserveWhole counts the memory of work that cannot be done in parts.
func (t *Task) reserveWhole(bytes int64) error {
	err := t.Reserve(bytes)
	if err == nil || errors.Is(err, errPutOff) {
		return err
	}
	return fmt.Errorf("%s: superpixels need the whole image at once, which takes about %s, and the budget is %s; raise --memory, or use a smaller copy",
		t.Paths[0], fileio.Size(t.held), fileio.Size(t.memory))
}
