// Package pool recycles large buffers, since first touching fresh pages costs
// as much as a pass over them.
package pool

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Element is a type without pointers, so that one pool of bytes serves all.
type Element interface {
	~uint8 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// smallest is the least buffer size in bytes. The runtime aligns buffers of
// this size and its multiples to cache lines.
const smallest = 4096

// huge is the least size for which a system call costs much less than the page faults that it saves.
const huge = 128 << 10

// large is the size from which a buffer's unused end shows in peak memory.
const large = 16 << 20

// classes holds two sizes per doubling, 2ⁿ and 1.5·2ⁿ bytes, and 16 among large ones.
var classes [64 * 32]sync.Pool

// classOf returns the least class that holds so many bytes, and its size.
func classOf(bytes int) (class, size int) {
	last := max(bytes, smallest) - 1
	length, kept := bits.Len(uint(last)), 2
	if last >= large {
		kept = 5
	}
	leading := last >> (length - kept)
	return 32*length + leading, (leading + 1) << (length - kept)
}

// Get returns n elements with arbitrary contents.
func Get[T Element](n int) []T {
	element := int(unsafe.Sizeof(T(0)))
	class, size := classOf(n * element)
	var buffer []byte
	if size >= listed {
		buffer = idle.take(size)
	} else if start, ok := classes[class].Get().(*byte); ok {
		buffer = unsafe.Slice(start, size)
	}
	if buffer == nil {
		if buffer = make([]byte, size); n*element >= huge {
			preferHugePages(buffer[:n*element])
		}
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&buffer[0])), len(buffer)/element)[:n]
}

// Zeros is Get with the elements cleared.
func Zeros[T Element](n int) []T {
	s := Get[T](n)
	clear(s)
	return s
}

// Put recycles a slice from Get, which must not be used again. Nil is ignored.
func Put[T Element](s []T) {
	bytes := cap(s) * int(unsafe.Sizeof(T(0)))
	start := (*byte)(unsafe.Pointer(unsafe.SliceData(s)))
	switch class, size := classOf(bytes); {
	case size != bytes:
	case size >= listed:
		idle.put(unsafe.Slice(start, size))
	default:
		classes[class].Put(start)
	}
}
