package fileio

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A process holds its drafts and locks for as long as it has them open, so those
// that nobody holds were left by one that was killed.

// Their names are hidden, and have an extension that no glob for results matches.
const draftExtension = ".crfine-draft"

func draftPath(target, mark string) string {
	folder, name := filepath.Split(target)
	return folder + "." + shorten(name) + "." + mark + draftExtension
}

// shorten cuts a name so that its draft's fits a file system's 255 bytes.
func shorten(name string) string {
	const most = 200
	if len(name) <= most {
		return name
	}
	return strings.ToValidUTF8(name[:most], "")
}

// createHeld makes a new file, and its folder if need be.
func createHeld(path string, mode fs.FileMode) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err == nil && !hold(file) {
		_ = file.Close()
		return nil, fs.ErrExist // another process took it for abandoned first
	}
	return file, err
}

// Lock waits until no other process or goroutine has locked the file at path,
// which need not exist. A lock ends with its process.
func Lock(path string) (unlock func(), err error) {
	for lock := draftPath(path, "lock"); ; time.Sleep(time.Millisecond) {
		file, err := createHeld(lock, 0o666)
		if err == nil {
			return func() { _ = release(file, os.Remove) }, nil // if it stays, it is not held
		}
		if errors.Is(err, fs.ErrExist) {
			err = removeAbandoned(lock)
		}
		if err != nil {
			return nil, writeError(path, err)
		}
	}
}

// RemoveDrafts deletes what killed processes left in a folder of the files with
// these stems. It looks at so many names, or with -1 at all. Other stems are
// spared, since a cluster's file system may not show what another machine holds.
// Errors are passed over, as a draft does no harm but take up room.
func RemoveDrafts(folder string, stems []string, most int) {
	listing, err := os.Open(folder)
	if err != nil {
		return
	}
	defer listing.Close()
	own := map[string]bool{}
	for _, stem := range stems {
		own[shorten(stem)] = true
	}
	names, _ := listing.Readdirnames(most)
	for _, name := range names {
		stem, isDraft := strings.CutSuffix(name[1:], draftExtension)
		for isDraft && name[0] == '.' && strings.Contains(stem, ".") {
			if stem = strings.TrimSuffix(stem, filepath.Ext(stem)); own[stem] {
				_ = removeAbandoned(filepath.Join(folder, name))
				break
			}
		}
	}
}
