package batch

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
)

const (
	candidatesRole    = "candidates"
	candidatesVersion = 1
)

// candidatesBeside returns where the candidates for a mask go: a folder of
// their own, so that a folder of masks holds one mask for each image.
func candidatesBeside(mask destination, count int) destination {
	if count == 0 || mask.Path == "" {
		return destination{Role: candidatesRole}
	}
	stem := filepath.Clean(mask.Path)
	isFile := fileio.Readable(stem) || fileio.Extension(stem) == fileio.JSON
	if isFile {
		stem, _ = fileio.Split(stem)
	}
	folder := stem + "." + candidatesRole
	if name := filepath.Base(stem); name == "." || name == ".." || os.IsPathSeparator(name[0]) {
		folder = filepath.Join(stem, candidatesRole)
	}
	return destination{Role: candidatesRole, Path: folder + string(filepath.Separator), inFolder: func(set fileSet) []string {
		extensions := []string{".json"}
		for _, like := range mask.places(set, !isFile) {
			for i := range count {
				extensions = append(extensions, candidateExtension(i, like.path))
			}
		}
		return extensions
	}}
}

func candidateExtension(i int, mask string) string {
	return fmt.Sprintf(".%02d%s", i, fileio.Extension(mask))
}

// candidateList is the file NAME.json, which describes NAME.00.png and so on.
type candidateList struct {
	Version    int              `json:"version"`
	Candidates []candidateEntry `json:"candidates"`
}

type candidateEntry struct {
	File     string  `json:"file"`
	Weight   float64 `json:"weight"`
	Expected float64 `json:"expected"`
	Energy   float64 `json:"energy"`
}

// writeCandidates writes their list, and masks like the task's own, which was begun first.
func (t *task) writeCandidates(candidates []decide.Candidate, style formats.Style, highest int) error {
	folder, wanted := t.destination(candidatesRole)
	if !wanted {
		return nil
	}
	at := func(i int) place { return folder.place(t.fileSet, candidateExtension(i, t.outputs.drafts[0].path)) }
	list := candidateList{Version: candidatesVersion}
	for i, c := range candidates {
		list.Candidates = append(list.Candidates, candidateEntry{filepath.Base(at(i).path), c.Weight, c.Expected, c.Energy})
	}
	if err := t.write(candidatesRole, ".json", JSON(list)); err != nil {
		return err
	}
	for i, c := range candidates {
		file, err := t.outputs.create(at(i))
		if err != nil {
			return err
		}
		if err := formats.EncodeMask(file, style, c.Labels, highest); err != nil {
			return err
		}
	}
	t.outputs.surplus = func(i int) place { return at(len(candidates) + i) }
	return nil
}
