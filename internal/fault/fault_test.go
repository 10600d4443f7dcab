package fault

import (
	"errors"
	"io"
	"testing"
)

func TestTheLastTagCounts(t *testing.T) {
	first, last := errors.New("first"), errors.New("last")
	err := Tag(last, Errorf(first, "reading: %w", io.EOF))
	if !errors.Is(err, last) || errors.Is(err, first) || err.Error() != "reading: EOF" {
		t.Errorf("got %q, which matches the first kind: %v, the last: %v", err, errors.Is(err, first), errors.Is(err, last))
	}
}

func TestRecoverKeepsTheCause(t *testing.T) {
	fail := func() (err error) {
		defer Recover(&err)
		panic("oh")
	}
	if err := fail(); err == nil || err.Error() != "internal error: oh" {
		t.Errorf("got %v", err)
	}
}
