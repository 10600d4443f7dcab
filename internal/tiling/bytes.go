package tiling

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Bytes is an amount of memory.
type Bytes int64

func (b Bytes) String() string { return humanize.IBytes(uint64(max(b, 0))) }

// MarshalText writes the amount exactly.
func (b Bytes) MarshalText() ([]byte, error) {
	for i, unit := range []string{"GiB", "MiB"} {
		if size := Bytes(1) << (30 - 10*i); b != 0 && b%size == 0 {
			return fmt.Appendf(nil, "%d%s", b/size, unit), nil
		}
	}
	return strconv.AppendInt(nil, int64(b), 10), nil
}

// UnmarshalText reads a size such as 2GiB, 500MB or 1e9.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		var whole uint64
		whole, err = humanize.ParseBytes(cmp.Or(string(text), "0"))
		size = float64(whole)
	}
	if err != nil || !(size >= 0 && size < 1<<62) {
		return errors.New("expected a size such as 2GiB or 500MB")
	}
	*b = Bytes(size)
	return nil
}
