package parallel

import (
	"sync"
	"sync/atomic"
	"time"
)

// A loop waits for its slowest worker, and one that shares its core with another
// process stops for milliseconds at a time. So when workers are seen to be kept
// off their cores, loops take fewer of them for a while, and then try again.
const (
	// Workers may lose one part in bearableShare of the time, and bearableLoss more.
	bearableShare = 5
	bearableLoss  = 6 * time.Millisecond
	// Each trial that fails doubles the time until the next.
	shortestRetreat, longestRetreat = 100 * time.Millisecond, 1600 * time.Millisecond
)

// crowding is what the loops of this process have learnt about its cores.
type crowding struct {
	// most is a limit on a loop's workers, or 0 for none.
	most atomic.Int32

	sync.Mutex
	stalled, ends time.Time
	lost, retreat time.Duration
}

var cores crowding

// allow returns how many of so many workers a loop should take.
func (c *crowding) allow(workers int) int {
	if most := int(c.most.Load()); most > 0 && workers > most && c.holds(time.Now()) {
		return most
	}
	return workers
}

// holds reports whether the limit still applies, and lifts it if not.
func (c *crowding) holds(now time.Time) bool {
	c.Lock()
	defer c.Unlock()
	if now.After(c.ends) {
		c.most.Store(0)
	}
	return c.most.Load() > 0
}

// stall notes that one of a loop's workers was kept off its core for a time.
func (c *crowding) stall(now time.Time, lost time.Duration, workers int) {
	c.Lock()
	defer c.Unlock()
	c.lost, c.stalled = max(0, c.lost-now.Sub(c.stalled)/bearableShare)+min(lost, bearableLoss), now
	if c.lost <= bearableLoss {
		return
	}
	if c.retreat = min(2*c.retreat, longestRetreat); now.Sub(c.ends) > shortestRetreat {
		c.retreat = shortestRetreat
	}
	c.most.Store(int32(max(1, workers*3/4)))
	c.lost, c.ends = 0, now.Add(c.retreat)
}
