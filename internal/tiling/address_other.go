//go:build !linux

package tiling

import "math"

// addressSpace has a limit only on Linux.
func addressSpace() int64 { return math.MaxInt64 }
