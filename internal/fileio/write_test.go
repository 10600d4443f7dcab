package fileio_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/crfine/crfine/internal/fileio"
)

func TestAFailedWriteLeavesTheEarlierFileWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "mask.nii.gz")
	if err := fileio.WriteBytes(path, []byte("earlier")); err != nil {
		t.Fatal(err)
	}
	err := fileio.Write(path, func(draft *os.File) error {
		if target, ok := fileio.DraftOf(filepath.Base(draft.Name())); !ok || target != "mask.nii.gz" {
			t.Errorf("the draft %s is taken to be for %q", draft.Name(), target)
		}
		if _, err := draft.WriteString("part"); err != nil {
			return err
		}
		return &fs.PathError{Op: "write", Path: draft.Name(), Err: syscall.ENOSPC}
	})
	if !fileio.DiskFull(err) || !strings.HasPrefix(err.Error(), "cannot write") || strings.Contains(err.Error(), "draft") {
		t.Errorf("got the error %v", err)
	}
	contents, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if string(contents) != "earlier" || len(entries) != 1 {
		t.Errorf("the file holds %q, and the folder %v", contents, entries)
	}
}

func TestOutputsHaveOrdinaryPermissions(t *testing.T) {
	ordinary, output := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	if os.WriteFile(ordinary, nil, 0o666) != nil || fileio.WriteBytes(output, nil) != nil {
		t.Fatal("cannot write")
	}
	want, _ := os.Stat(ordinary)
	if got, _ := os.Stat(output); got.Mode() != want.Mode() {
		t.Errorf("the mode is %v, want %v", got.Mode(), want.Mode())
	}
}

func TestOnlyOrdinaryFilesAreReplaced(t *testing.T) {
	if err := fileio.WriteBytes(t.TempDir(), nil); err == nil || !strings.Contains(err.Error(), "not an ordinary file") {
		t.Errorf("got the error %v", err)
	}
}
