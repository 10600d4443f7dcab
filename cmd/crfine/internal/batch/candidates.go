package batch

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/fileio"
)

const (
	candidatesRole    = "candidates"
	candidatesVersion = 1
)

// candidatesBeside returns where the candidates for an output go: a folder of
// their own, so that a folder of masks holds one mask for each image.
func candidatesBeside(output string, wanted bool) Destination {
	if !wanted || output == "" {
		return Destination{Role: candidatesRole}
	}
	stem := filepath.Clean(output)
	if fileio.Readable(stem) {
		stem, _ = fileio.Split(stem)
	}
	folder := stem + "." + candidatesRole
	if name := filepath.Base(stem); name == "." || name == ".." || os.IsPathSeparator(name[0]) {
		folder = filepath.Join(stem, candidatesRole)
	}
	return Destination{Role: candidatesRole, Path: folder + string(filepath.Separator)}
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

// writeCandidates writes masks like the task's own, and then their list.
func (t *Task) writeCandidates(candidates []decide.Candidate, style files.Style, highest int) error {
	listPath, err := t.Output(candidatesRole, ".json")
	if listPath == "" || err != nil {
		return err
	}
	stem, _ := fileio.Split(listPath)
	list := candidateList{Version: candidatesVersion}
	for i := 0; ; i++ {
		path := fmt.Sprintf("%s.%02d%s", stem, i, fileio.Extension(t.written[maskRole]))
		if err := t.run.inputs().Refuse(path); err != nil {
			return err
		}
		if i >= len(candidates) {
			// An earlier run may have left more, which would pass for this one's.
			if os.Remove(path) != nil {
				break
			}
			continue
		}
		c := candidates[i]
		if err := files.WriteMask(path, style, c.Labels, highest); err != nil {
			return err
		}
		list.Candidates = append(list.Candidates, candidateEntry{filepath.Base(path), c.Weight, c.Expected, c.Energy})
	}
	return fileio.WriteJSON(listPath, list)
}
