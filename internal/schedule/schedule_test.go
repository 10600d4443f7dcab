package schedule

import (
	"errors"
	"fmt"
	"testing"

	"github.com/crfine/crfine/internal/tiling"
)

func TestLargeTasksRunWithFewerBesideThem(t *testing.T) {
	needs := []int64{10, 10, 40, 10, 90, 10, 40}
	threads := make([]int, len(needs))
	err := Run(t.Context(), 4, 100, All(len(needs)), func(i int, share *Share) error {
		threads[i] = share.Threads
		return share.Reserve("a task", needs[i], "")
	})
	if got := fmt.Sprint(threads); err != nil || got != "[1 1 2 1 4 1 2]" {
		t.Errorf("threads %s, error %v", got, err)
	}
	if got := AtOnce(4, 100, len(needs), 40); got != 2 {
		t.Errorf("%d at once", got)
	}
}

func TestATaskPastTheWholeBudgetIsRefused(t *testing.T) {
	err := Run(t.Context(), 2, 100, All(3), func(i int, share *Share) error { return share.Reserve("a task", int64(60*i), "") })
	if !errors.Is(err, tiling.ErrMemory) {
		t.Errorf("got %v", err)
	}
}
