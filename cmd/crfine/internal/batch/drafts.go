package batch

import (
	"os"
	"path/filepath"

	"github.com/crfine/crfine/internal/fileio"
)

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
			stem, _ := fileio.Split(target)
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
