package parallel

import (
	"time"

	"golang.org/x/sys/unix"
)

// leastStall is more than the system's own brief work takes from a thread.
const leastStall = time.Millisecond

// stopwatch compares the time that passes with the time that a thread gets.
type stopwatch struct {
	start  time.Time
	used   time.Duration
	sleeps int64
}

func startStopwatch() stopwatch { return stopwatch{time.Now(), threadTime(), threadSleeps()} }

// lost returns how long the thread could have run and did not, if that is leastStall or more.
// If it has slept, or the goroutine has moved to another thread, there is no telling.
func (s stopwatch) lost() time.Duration {
	if passed := time.Since(s.start); passed >= leastStall {
		if lost := passed - (threadTime() - s.used); lost >= leastStall && threadSleeps() == s.sleeps {
			return lost
		}
	}
	return 0
}

// Neither call can fail with these arguments.

func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t)
	return time.Duration(t.Nano())
}

func threadSleeps() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &usage)
	return int64(usage.Nvcsw) //nolint:unconvert // it has 32 bits on some processors
}
