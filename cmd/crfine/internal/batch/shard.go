package batch

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Shard is one of N parts of a batch. Part N is part 0, so that job arrays may
// count from either 0 or 1. The zero value is the whole batch.
type Shard struct{ index, count int }

// Set parses I/N. With String and Type it makes Shard a flag.
func (s *Shard) Set(text string) error {
	before, after, _ := strings.Cut(text, "/")
	index, errIndex := strconv.Atoi(before)
	count, errCount := strconv.Atoi(after)
	if errIndex != nil || errCount != nil || count < 1 || index < 0 || index > count {
		return errors.New("expected I/N, with I from 0 to N-1 or from 1 to N")
	}
	*s = Shard{index, count}
	return nil
}

func (s *Shard) String() string {
	if s.count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.index, s.count)
}

// Type names the flag's value in help.
func (s *Shard) Type() string { return "I/N" }

// of deals the sets out in turn, and returns this part's.
func (s *Shard) of(sets []fileSet) (own []fileSet) {
	for i, set := range sets {
		if s.count == 0 || i%s.count == s.index%s.count {
			own = append(own, set)
		}
	}
	return own
}
