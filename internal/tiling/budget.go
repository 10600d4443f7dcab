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
	return refusal{what, remedy, needed, budget}
}

// InPart restates a refusal of work that was given one of so many parts of the budget
// in terms of the whole, which is what a user can raise. It returns other errors as they are.
func InPart(err error, parts int64) error {
	if r, ok := errors.AsType[refusal](err); ok {
		return Refusal(r.what, parts*r.needed, parts*r.budget, r.remedy)
	}
	return err
}

type refusal struct {
	what, remedy   string
	needed, budget int64
}

func (refusal) Unwrap() error { return ErrMemory }

func (r refusal) Error() string {
	const mebibyte = 1 << 20
	advice := "raise memory (--memory)"
	if Budget(r.needed) < r.needed {
		advice = "raise the container's limit or ulimit -v"
	}
	return fmt.Sprintf("%v: %s needs %d MiB, and the budget is %v; %s, or %s", ErrMemory, r.what, (r.needed+mebibyte-1)/mebibyte, Bytes(r.budget), advice, r.remedy)
}
