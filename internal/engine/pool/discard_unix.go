//go:build unix

package pool

import "golang.org/x/sys/unix"

// discard is only advice: if it fails, the garbage collector frees the pages later.
func discard(buffer []byte) { _ = unix.Madvise(buffer, unix.MADV_DONTNEED) }
