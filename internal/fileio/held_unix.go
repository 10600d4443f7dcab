//go:build unix

package fileio

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// hold reports whether the file is this process's, and still has its name. On a
// file system without locks, as some clusters have, every file counts as free.
func hold(file *os.File) bool {
	if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return false
	}
	own, err := file.Stat()
	named, errNamed := os.Lstat(file.Name())
	return err == nil && errNamed == nil && os.SameFile(own, named)
}

// release renames or removes a held file, and then closes it.
func release(file *os.File, act func(path string) error) error {
	defer file.Close()
	return act(file.Name())
}

func removeAbandoned(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrPermission) {
		file, err = os.Open(path) // which is enough for a lock, except on NFS
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if !hold(file) {
		return nil
	}
	return os.Remove(path)
}

// flush is a plain fsync. On macOS, File.Sync also empties the drive's cache
// (F_FULLFSYNC), which can take as long as a refinement.
func flush(file *os.File) error {
	for {
		if err := unix.Fsync(int(file.Fd())); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// inherit gives a file the group and mode of another, where the file system lets it.
func inherit(file *os.File, from fs.FileInfo) {
	if status, ok := from.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(-1, int(status.Gid))
	}
	_ = file.Chmod(from.Mode().Perm())
}
