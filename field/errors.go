package field

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/crfine/crfine/internal/fault"
)

// ErrInput matches, by [errors.Is], every error that is the fault of an array.
var ErrInput = errors.New("bad input")

// Limits on what is accepted.
const (
	// MaxBands is the most bands that an image may have.
	MaxBands = 16
	// MaxLabels is the most labels that scores may have.
	MaxLabels = math.MaxUint16 + 1
	// maxElements is the most elements that an array may have.
	maxElements = 1 << 40
)

func badInput(format string, args ...any) error { return fault.Errorf(ErrInput, format, args...) }

// position names pixel i of a grid whose first pixel is at origin, which may be nil.
func position(grid Shape, origin []int, i int) string {
	names := []string{"slice", "row", "column"}[3-len(grid):]
	parts := make([]string, len(grid))
	for axis := len(grid) - 1; axis >= 0; axis-- {
		at := i % grid[axis]
		if origin != nil {
			at += origin[axis]
		}
		parts[axis] = fmt.Sprintf("%s %d", names[axis], at)
		i /= grid[axis]
	}
	return strings.Join(parts, ", ")
}
