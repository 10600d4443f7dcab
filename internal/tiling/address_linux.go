package tiling

import (
	"fmt"
	"math"
	"os"
	"sync"
	"syscall"
)

// addressSpace returns what ulimit -v leaves, beyond all that the process had
// reserved when it first asked. The heap never gives address space back, so a
// budget is at most half of it.
var addressSpace = sync.OnceValue(func() int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &limit) != nil || limit.Cur > math.MaxInt64 {
		return math.MaxInt64
	}
	var pages int64
	if sizes, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(sizes), &pages)
	}
	return max(0, int64(limit.Cur)-pages*int64(os.Getpagesize()))
})
