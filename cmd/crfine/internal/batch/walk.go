package batch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/crfine/crfine/internal/fileio"
)

type walker struct {
	pairing *paired
	found   listing
	except  []os.FileInfo
}

// walk follows links, as datasets are often made of them, but not in circles.
func (w walker) walk(folder, relative string, ancestors []os.FileInfo) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path, name := filepath.Join(folder, entry.Name()), filepath.Join(relative, entry.Name())
		if isClutter(entry.Name()) {
			continue
		}
		if !entry.Type().IsRegular() {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				w.descend(path, name, info, ancestors)
				continue
			}
		}
		if !fileio.Readable(name) {
			w.pairing.Unpaired = append(w.pairing.Unpaired, path+": not a format that crfine reads")
			continue
		}
		stem, _ := fileio.Split(norm.NFC.String(name))
		w.found[stem] = append(w.found[stem], path)
		w.pairing.Files = append(w.pairing.Files, path)
	}
	return nil
}

func (w walker) descend(path, name string, info os.FileInfo, ancestors []os.FileInfo) {
	if among(info, w.except) || among(info, ancestors) {
		return
	}
	before := len(w.pairing.Files)
	if err := w.walk(path, name, append(slices.Clip(ancestors), info)); err != nil {
		w.pairing.Unpaired = append(w.pairing.Unpaired, err.Error())
	}
	if len(w.pairing.Files) > before {
		w.pairing.subfolders = append(w.pairing.subfolders, info)
	}
}

// isClutter reports whether a name is that of a file that systems leave about.
func isClutter(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{"__macosx", "thumbs.db", "desktop.ini"}, strings.ToLower(name))
}

func among(info os.FileInfo, others []os.FileInfo) bool {
	return slices.ContainsFunc(others, func(other os.FileInfo) bool { return os.SameFile(info, other) })
}

// statAll describes those of the paths that exist.
func statAll(paths []string) (infos []os.FileInfo) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}
