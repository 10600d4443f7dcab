//go:build !linux

package parallel

import "time"

// stopwatch needs Linux's count of a thread's sleeps. Elsewhere loops do not give way.
type stopwatch struct{}

func startStopwatch() stopwatch { return stopwatch{} }

func (stopwatch) lost() time.Duration { return 0 }
