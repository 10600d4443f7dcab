package pool

import "golang.org/x/sys/unix"

// preferHugePages is only advice. It saves page faults, and misses in the table of pages.
func preferHugePages(buffer []byte) { _ = unix.Madvise(buffer, unix.MADV_HUGEPAGE) }
