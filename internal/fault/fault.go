// Package fault makes the errors that callers tell apart, and keeps panics from them.
package fault

import (
	"errors"
	"fmt"
)

// Tag returns an error with the text of err that matches kind, by [errors.Is].
// It hides any kind that err had, since the last to tag it knows best whose fault it is.
// No error stays none.
func Tag(kind, err error) error {
	if err == nil {
		return nil
	}
	return tagged{err, kind}
}

// Errorf is [Tag] for a new message.
func Errorf(kind error, format string, args ...any) error {
	return Tag(kind, fmt.Errorf(format, args...))
}

type tagged struct {
	error
	kind error
}

func (t tagged) Is(target error) bool { return target == t.kind }

// Recover turns a panic into an error. It must be deferred.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = OfPanic(cause)
	}
}

// OfPanic returns the error for a recovered value.
func OfPanic(cause any) error { return fmt.Errorf("internal error: %v", cause) }

// ErrSwapped matches the refusal of scores that would fit their image if they were transposed.
var ErrSwapped = errors.New("are height and width swapped?")
