package parallel

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// checkLoop runs a loop, and checks what For promises about tasks and workers.
func checkLoop(t *testing.T, threads, tasks int, body func()) {
	runs, busy := make([]int, tasks), make([]atomic.Bool, Workers(threads, tasks))
	err := For(t.Context(), threads, tasks, func(worker, task int) {
		if busy[worker].Swap(true) {
			t.Errorf("two tasks at once have worker number %d", worker)
		}
		body()
		runs[task]++
		busy[worker].Store(false)
	})
	if err != nil {
		t.Error(err)
	}
	for task, count := range runs {
		if count != 1 {
			t.Errorf("with %d threads, task %d of %d ran %d times", threads, task, tasks, count)
		}
	}
}

func TestEveryTaskRunsOnce(t *testing.T) {
	for _, threads := range []int{-1, 0, 1, 2, 3, 8, 100} {
		for _, tasks := range []int{0, 1, 2, 7, 64, 300} {
			checkLoop(t, threads, tasks, runtime.Gosched)
		}
	}
}

func TestNestedAndConcurrentLoops(t *testing.T) {
	var callers sync.WaitGroup
	for range 6 {
		callers.Go(func() {
			for range 10 {
				checkLoop(t, 3, 5, func() { checkLoop(t, 4, 9, runtime.Gosched) })
			}
		})
	}
	callers.Wait()
}

// Each task waits for all the others, so a lost invitation would hang the loop.
// The pauses let the next loop come as helpers are giving up.
func TestEveryWorkerTurnsUp(t *testing.T) {
	const workers = 4
	for pause := time.Duration(0); pause < 3*linger; pause += linger / 20 {
		var arrived sync.WaitGroup
		arrived.Add(workers)
		err := share(t.Context(), workers, workers, func(_, _ int) {
			arrived.Done()
			arrived.Wait()
		})
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(pause)
	}
}

func TestWorkers(t *testing.T) {
	for _, c := range []struct{ threads, tasks, want int }{
		{3, 10, 3}, {8, 2, 2}, {4, 0, 1}, {0, 1 << 20, runtime.GOMAXPROCS(0)}, {-1, 1 << 20, runtime.GOMAXPROCS(0)},
	} {
		if got := Workers(c.threads, c.tasks); got != c.want {
			t.Errorf("Workers(%d, %d) is %d, want %d", c.threads, c.tasks, got, c.want)
		}
	}
}

func TestPanicBecomesErrorOnceAllHaveStopped(t *testing.T) {
	for _, threads := range []int{1, 4} {
		var started, running atomic.Int32
		err := For(t.Context(), threads, 1000, func(_, _ int) {
			running.Add(1)
			defer running.Add(-1)
			if runtime.Gosched(); started.Add(1) >= 10 {
				panic("the tenth task")
			}
		})
		if err == nil || !strings.Contains(err.Error(), "the tenth task") {
			t.Errorf("the error is %v", err)
		}
		if running.Load() != 0 || int(started.Load()) >= 10+threads {
			t.Errorf("%d threads started %d tasks, and %d still run", threads, started.Load(), running.Load())
		}
		checkLoop(t, threads, 20, func() {})
	}
}

func TestCancellationStopsTheLoop(t *testing.T) {
	for _, threads := range []int{1, 4} {
		ctx, cancel := context.WithCancel(t.Context())
		var started atomic.Int32
		err := For(ctx, threads, 1000, func(_, _ int) {
			if started.Add(1) >= 10 {
				cancel()
			}
		})
		if !errors.Is(err, context.Canceled) || int(started.Load()) >= 10+threads {
			t.Errorf("%d threads started %d tasks, and the error is %v", threads, started.Load(), err)
		}
		if err := For(ctx, threads, 5, func(_, _ int) { t.Error("a task ran after cancellation") }); !errors.Is(err, context.Canceled) {
			t.Errorf("the error is %v", err)
		}
		cancel()
	}
}
