//go:build unix

package batch

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// stamp uses the time of the last change, which unlike that of modification
// cannot be set back by cp -p, tar or rsync.
func stamp(path string) (string, error) {
	var status unix.Stat_t
	if err := unix.Stat(path, &status); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return fmt.Sprintf("%d-%d-%d", status.Size, status.Ino, status.Ctim.Nano()), nil
}
