package parallel

import (
	"testing"
	"time"
)

// stalls reports a loss of 3 ms at each interval, until the limit applies or a second has passed.
func stalls(c *crowding, now time.Time, interval time.Duration) time.Time {
	for end := now.Add(time.Second); now.Before(end) && !c.holds(now); {
		now = now.Add(interval)
		c.stall(now, 3*time.Millisecond, 2)
	}
	return now
}

func TestRareStallsTakeNoWorkerAway(t *testing.T) {
	var c crowding
	if c.holds(stalls(&c, time.Now(), 20*time.Millisecond)) {
		t.Error("a loss of 15% limits the workers")
	}
}

func TestBusyCoreIsTriedLessAndLessOften(t *testing.T) {
	var c crowding
	now := time.Now()
	for _, want := range []time.Duration{100, 200, 400, 800, 1600, 1600} {
		now = stalls(&c, now, 6*time.Millisecond)
		if retreat := c.ends.Sub(now); c.most.Load() != 1 || retreat != want*time.Millisecond {
			t.Fatalf("the limit is %d for %v; want 1 for %d ms", c.most.Load(), retreat, want)
		}
		now = c.ends.Add(time.Millisecond)
	}
	if now = stalls(&c, now.Add(time.Second), 6*time.Millisecond); c.ends.Sub(now) != shortestRetreat {
		t.Errorf("after a quiet second the limit lasts %v", c.ends.Sub(now))
	}
}
