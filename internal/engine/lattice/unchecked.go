package lattice

import (
	"unsafe"
)

// bit compiles to no branch.
func bit(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

// unchecked indexes a slice with no test of its bounds, which would be a third of
// the instructions in these loops. Every index is masked, or was made for that slice.
type unchecked[T any] struct{ first *T }

func uncheck[T any](s []T) unchecked[T] { return unchecked[T]{unsafe.SliceData(s)} }

func (u unchecked[T]) at(i uint32) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(u.first), uintptr(i)*unsafe.Sizeof(*u.first)))
}
