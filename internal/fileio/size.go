package fileio

import (
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
)

// MaxInflation bounds how many bytes one byte of a deflate stream can stand
// for, which exposes a false header before anything is allocated.
const MaxInflation = 1032

// Bytes returns the size of an array, or the largest int64 if that overflows.
func Bytes(elementSize int, shape ...int) int64 {
	size := float64(elementSize)
	for _, extent := range shape {
		size *= float64(extent)
	}
	if !(size < 1<<53) {
		return math.MaxInt64
	}
	return int64(size)
}

// Reserve is called by a reader with the bytes that it is about to allocate. An
// error refuses the file. Nil allows any size.
type Reserve func(bytes int64) error

// Check calls r, if there is one.
func (r Reserve) Check(bytes int64) error {
	if r == nil {
		return nil
	}
	return r(bytes)
}

// Limit returns a [Reserve] that refuses more than the memory budget.
func Limit(budget int64) Reserve {
	return func(bytes int64) error {
		if bytes > budget {
			return fmt.Errorf("reading it takes %s of memory, and the budget is %s; raise --memory, or save it as an uncompressed .npy, which is read by parts",
				Size(bytes), Size(budget))
		}
		return nil
	}
}

// Size formats a number of bytes for a message.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// ErrDamaged matches the error for a file that is empty, cut short or garbled.
var ErrDamaged = errors.New("damaged")

// Truncated describes a file that is too short for what its header says.
func Truncated(claimed, held int64) error {
	return fault.Errorf(ErrDamaged, "the header promises %s of data (%d bytes) but the file has only %d; it is truncated or damaged, so copy or save it again",
		Size(claimed), claimed, max(held, 0))
}

// Strides returns a copy of an array's strides, spelled out.
func Strides(a field.Array) []int { return a.Crop(nil, nil).Strides }
