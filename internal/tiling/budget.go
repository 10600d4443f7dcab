package tiling

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// ErrMemory matches the refusal of work that cannot be made to fit the budget.
var ErrMemory = errors.New("not enough memory")

// Budget returns the bytes that were asked for, or for 0 half of what the machine
// has. It is never more than the container or the limit on address space allows.
func Budget(asked int64) int64 {
	installed, allowed := limits()
	if asked == 0 {
		return min(min(installed, allowed)/2, addressSpace()/2)
	}
	return min(asked, allowed/10*9, addressSpace()/2)
}

var limits = sync.OnceValues(func() (installed, allowed int64) {
	installed, allowed = 8<<30, math.MaxInt64
	if bytes, err := memlimit.FromSystem(); err == nil {
		installed = int64(bytes)
	}
	if bytes, err := memlimit.FromCgroup(); err == nil {
		allowed = int64(min(bytes, math.MaxInt64))
	}
	return installed, allowed
})

// Refusal returns an error that matches ErrMemory. It gives the size that is
// needed, and another remedy than more memory.
func Refusal(what string, needed, budget int64, remedy string) error {
	const mebibyte = 1 << 20
	advice := "raise memory (--memory)"
	if Budget(needed) < needed {
		advice = "raise the container's limit or ulimit -v"
	}
	return fmt.Errorf("%w: %s needs %d MiB, and the budget is %v; %s, or %s", ErrMemory, what, (needed+mebibyte-1)/mebibyte, Bytes(budget), advice, remedy)
}
