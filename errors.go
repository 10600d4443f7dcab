package crfine

import (
	"errors"
	"fmt"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
)

// ErrSetting matches, by [errors.Is], every error that is the fault of a
// setting. Faults of the arrays match [field.ErrInput].
var ErrSetting = errors.New("bad setting")

// ErrMemory matches, by [errors.Is], the refusal of work that cannot be made to fit the budget.
var ErrMemory = errors.New("not enough memory")

func badSetting(format string, args ...any) error { return fault.Errorf(ErrSetting, format, args...) }

func badInput(format string, args ...any) error { return fault.Errorf(field.ErrInput, format, args...) }

func tooLarge(what string, needed, budget Bytes) error {
	const mebibyte = 1 << 20
	return fmt.Errorf("%w: %s needs %d MiB, and the budget is %v; raise memory (--memory), or narrow the kernels", ErrMemory, what, (needed+mebibyte-1)/mebibyte, budget)
}
