// Package fileio holds what package files, its formats and the command share: the
// names of formats, the sizes of arrays, and writing a file whole or not at all.
package fileio

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/natefinch/atomic"
)

// A draft is hidden, and has an extension that no glob for results matches.
const draftExtension = ".crfine-draft"

// Draft is a file that appears under its name only once it is whole.
type Draft struct {
	*os.File
	path string
}

// NewDraft starts the file at path, creating its folder if need be.
func NewDraft(path string) (*Draft, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot write %s: it exists and is not an ordinary file", path)
	}
	folder, name := filepath.Split(path)
	if err := os.MkdirAll(filepath.Clean(folder), 0o777); err != nil {
		return nil, writeError(path, err)
	}
	hidden := filepath.Join(folder, "."+name+"."+rand.Text()[:8]+draftExtension)
	file, err := os.OpenFile(hidden, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, writeError(path, err)
	}
	return &Draft{File: file, path: path}, nil
}

// Finish puts the draft in place if err, the outcome of writing it, is nil, and
// deletes it otherwise. Any earlier file at the path is replaced or left whole.
func (d *Draft) Finish(err error) error {
	if err == nil {
		err = d.Sync()
	}
	if closing := d.Close(); err == nil {
		err = closing
	}
	if err == nil {
		err = atomic.ReplaceFile(d.Name(), d.path)
	}
	if err == nil {
		return nil
	}
	d.Discard()
	return d.Explain(err)
}

// Path returns the name that the file is to have.
func (d *Draft) Path() string { return d.path }

// Discard deletes the draft.
func (d *Draft) Discard() {
	_ = d.Close() // nothing more can be done about either
	_ = os.Remove(d.Name())
}

// Explain makes an error about the draft name the file that it is for.
func (d *Draft) Explain(err error) error {
	if own := (*fs.PathError)(nil); errors.As(err, &own) && own.Path == d.Name() {
		return writeError(d.path, own)
	}
	return err
}

// Write creates or replaces the file at path with what write puts in it. No
// reader ever sees a part of it.
func Write(path string, write func(*os.File) error) error {
	draft, err := NewDraft(path)
	if err != nil {
		return err
	}
	return draft.Finish(write(draft.File))
}

// WriteBytes is [Write] for contents that are already in memory.
func WriteBytes(path string, contents []byte) error {
	return Write(path, func(file *os.File) error {
		_, err := file.Write(contents)
		return err
	})
}

// WriteJSON is [Write] for a value as indented JSON.
func WriteJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return WriteBytes(path, append(text, '\n'))
}

// DraftOf returns the name of the file that a draft was meant to become, if name
// is a draft's. Drafts outlive only a process that was killed.
func DraftOf(name string) (target string, ok bool) {
	name, ok = strings.CutSuffix(name, draftExtension)
	if !ok || !strings.HasPrefix(name, ".") {
		return "", false
	}
	return strings.TrimSuffix(name[1:], filepath.Ext(name[1:])), true
}

// DiskFull reports whether err says that there is no room for more output.
func DiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// writeError names the file that the user asked for, and not its draft.
func writeError(path string, err error) error {
	if inner := (*fs.PathError)(nil); errors.As(err, &inner) {
		err = inner.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
