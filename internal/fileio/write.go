// Package fileio holds what package files, its formats and the command share: the
// names of formats, the sizes of arrays, and writing a file whole or not at all.
package fileio

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/natefinch/atomic"
)

// Draft is a file that appears under its name only once it is whole. Until then
// it is hidden, and held so that no other process takes it for abandoned.
type Draft struct {
	*os.File
	name, target string
	replaced     fs.FileInfo
}

// NewDraft starts the file at path, creating its folder if need be. If path is a
// link, the draft is to replace the link or, with follow, what that leads to.
func NewDraft(path string, follow bool) (*Draft, error) {
	d := &Draft{name: path, target: path}
	if target, err := filepath.EvalSymlinks(path); err == nil && follow {
		d.target = target
	}
	mode := fs.FileMode(0o666)
	if info, err := os.Lstat(d.target); err == nil && info.Mode().IsRegular() {
		d.replaced, mode = info, info.Mode().Perm()|0o600
	} else if err == nil && info.Mode().Type() != fs.ModeSymlink {
		return nil, fmt.Errorf("cannot write %s: it exists and is not an ordinary file", path)
	}
	err := fs.ErrExist
	for try := 0; try < 10 && errors.Is(err, fs.ErrExist); try++ {
		d.File, err = createHeld(draftPath(d.target, rand.Text()[:8]), mode)
	}
	if err != nil {
		return nil, writeError(path, err)
	}
	return d, nil
}

// Name returns the name that the file is to have.
func (d *Draft) Name() string { return d.name }

// Flush takes what was written to the disk.
func (d *Draft) Flush() error {
	if d.replaced != nil {
		inherit(d.File, d.replaced)
	}
	if err := flush(d.File); err != nil {
		return writeError(d.name, err)
	}
	return nil
}

// Place gives a flushed draft its name. Any earlier file is replaced or left whole.
func (d *Draft) Place() error {
	if d.replaced != nil && Extension(d.target) == PNG {
		// GDAL's reduced copies of the old picture, which a GIS would go on showing. The
		// .aux.xml stays, as it is the only record of where a PNG lies on the map.
		_ = os.Remove(d.target + ".ovr") // there is seldom one
	}
	if err := release(d.File, func(path string) error { return atomic.ReplaceFile(path, d.target) }); err != nil {
		return writeError(d.name, err)
	}
	return nil
}

// Discard deletes the draft, unless it has been placed.
func (d *Draft) Discard() {
	_ = release(d.File, os.Remove) // nothing more can be done about it
}

// Explain makes an error about the draft name the file that it is for.
func (d *Draft) Explain(err error) error {
	if own := (*fs.PathError)(nil); errors.As(err, &own) && own.Path == d.File.Name() {
		return writeError(d.name, own)
	}
	return err
}

// Write creates or replaces the file at path with what write puts in it. No
// reader ever sees a part of it.
func Write(path string, write func(*Draft) error) error {
	draft, err := NewDraft(path, true)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if err := cmp.Or(draft.Explain(write(draft)), draft.Flush()); err != nil {
		return err
	}
	return draft.Place()
}

// WriteBytes is [Write] for contents that are already in memory.
func WriteBytes(path string, contents []byte) error {
	return Write(path, func(draft *Draft) error {
		_, err := draft.Write(contents)
		return err
	})
}

// DiskFull reports whether err says that there is no room for more output.
func DiskFull(err error) bool { return diskFull(runtime.GOOS, err) }

func diskFull(system string, err error) bool {
	if system == "windows" {
		const diskFull, handleDiskFull, quotaExceeded = syscall.Errno(112), syscall.Errno(39), syscall.Errno(1295)
		if errors.Is(err, diskFull) || errors.Is(err, handleDiskFull) || errors.Is(err, quotaExceeded) {
			return true
		}
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// writeError names the file that the user asked for, and not its draft.
func writeError(path string, err error) error {
	return fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
}
