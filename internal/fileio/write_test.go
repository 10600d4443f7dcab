package fileio

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func TestAFailedWriteLeavesTheEarlierFileWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "mask.nii.gz")
	if err := WriteBytes(path, []byte("earlier")); err != nil {
		t.Fatal(err)
	}
	err := Write(path, func(draft *Draft) error {
		if _, err := draft.WriteString("part"); err != nil {
			return err
		}
		return &fs.PathError{Op: "write", Path: draft.File.Name(), Err: syscall.ENOSPC}
	})
	if !DiskFull(err) || !strings.HasPrefix(err.Error(), "cannot write") || strings.Contains(err.Error(), "draft") {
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
	if os.WriteFile(ordinary, nil, 0o666) != nil || WriteBytes(output, nil) != nil {
		t.Fatal("cannot write")
	}
	want, _ := os.Stat(ordinary)
	if got, _ := os.Stat(output); got.Mode() != want.Mode() {
		t.Errorf("the mode is %v, want %v", got.Mode(), want.Mode())
	}
}

func TestOnlyOrdinaryFilesAreReplaced(t *testing.T) {
	if err := WriteBytes(t.TempDir(), nil); err == nil || !strings.Contains(err.Error(), "not an ordinary file") {
		t.Errorf("got the error %v", err)
	}
}

func TestAReplacedFileKeepsItsMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("its files have no modes")
	}
	path := filepath.Join(t.TempDir(), "mask.png")
	for _, mode := range []fs.FileMode{0o600, 0o666, 0o440} {
		if err := errors.Join(WriteBytes(path, nil), os.Chmod(path, mode), WriteBytes(path, []byte("new"))); err != nil {
			t.Fatal(err)
		}
		if info, _ := os.Stat(path); info.Mode() != mode {
			t.Errorf("the mode %v became %v", mode, info.Mode())
		}
	}
}

func TestReplacingAPictureRemovesWhatGDALMadeOfTheOld(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"b.png", "b.png.ovr", "b.png.aux.xml", "b.png"} {
		if err := WriteBytes(name, nil); err != nil {
			t.Fatal(err)
		}
	}
	if left, _ := filepath.Glob("*"); !slices.Equal(left, []string{"b.png", "b.png.aux.xml"}) {
		t.Errorf("it left %v", left)
	}
}

func TestAFullDiskHasOtherCodesOnWindows(t *testing.T) {
	for _, code := range []syscall.Errno{112, 39} {
		err := writeError("mask.png", &fs.PathError{Err: code})
		if !diskFull("windows", err) || diskFull("linux", err) {
			t.Errorf("code %d means a full disk on Windows, and only there", code)
		}
	}
}

func TestALockAdmitsOneAtATimeAndOutlivesNoProcess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.json")
	if err := os.WriteFile(draftPath(path, "lock"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	var inside atomic.Int32
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() {
			unlock, err := Lock(path)
			if err != nil {
				t.Error(err)
				return
			}
			defer unlock()
			defer inside.Add(-1)
			if inside.Add(1) > 1 {
				t.Error("two hold the lock")
			}
			time.Sleep(100 * time.Microsecond)
		})
	}
	all.Wait()
}
