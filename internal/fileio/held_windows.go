package fileio

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// Windows neither removes nor renames a file that is open, so to be open is to be held.
func hold(*os.File) bool { return true }

// release closes a held file, and then renames or removes it.
func release(file *os.File, act func(path string) error) error {
	_ = file.Close() // it has been flushed, or is not wanted
	return act(file.Name())
}

func removeAbandoned(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return err
	}
	return nil
}

func flush(file *os.File) error { return file.Sync() }

// inherit has nothing to do, as a file takes its permissions from its folder.
func inherit(*os.File, fs.FileInfo) {}
