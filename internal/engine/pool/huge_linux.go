package pool

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages saves most page faults, and most misses in the address cache. It is only advice.
// It takes in the whole huge pages that a buffer touches, which the next buffers will share.
func preferHugePages(buffer []byte) {
	const page = 2 << 20
	start := uintptr(unsafe.Pointer(&buffer[0]))
	first, end := start&^(page-1), (start+uintptr(len(buffer))+page-1)&^(page-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, first, end-first, unix.MADV_HUGEPAGE)
}
