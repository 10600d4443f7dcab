// Package schedule shares cores and a memory budget out among tasks that run side by side.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/tiling"
)

// ErrPutOff ends a task that needs more than its share. It will be run again
// with fewer tasks beside it.
var ErrPutOff = errors.New("put off until there is more memory")

// Share is a task's part of the cores and of the memory budget.
type Share struct {
	Threads int
	Memory  int64

	held  int64
	alone bool
}

// Reserve counts memory that the task is about to allocate, and cannot do without.
func (s *Share) Reserve(what string, bytes int64, remedy string) error {
	if s.held += min(bytes, 1<<56); s.alone && s.held > s.Memory {
		return tiling.Refusal(what, s.held, s.Memory, remedy)
	}
	return s.Prefer(0)
}

// Prefer says how much more memory the task would take if it had no limit. If
// that fails, the task must return the error. Otherwise it either has that much
// or has the whole budget, so its result does not depend on the other tasks.
func (s *Share) Prefer(bytes int64) error {
	if !s.alone && s.held+bytes > s.Memory {
		return ErrPutOff
	}
	return nil
}

// Run does tasks side by side with one thread each, which is fastest, then those
// that were put off with twice the cores and memory, and so on. It begins no more
// once one has failed, and returns the error of the first that did.
func Run(ctx context.Context, threads int, budget int64, tasks []int, run func(task int, share *Share) error) error {
	threads = parallel.Workers(threads, math.MaxInt)
	for workers := threads; len(tasks) > 0; workers /= 2 {
		workers = min(workers, len(tasks))
		failures := make([]error, len(tasks))
		var next atomic.Int64
		var failed atomic.Bool
		var group sync.WaitGroup
		for range workers {
			group.Go(func() {
				for i := next.Add(1) - 1; i < int64(len(tasks)) && ctx.Err() == nil && !failed.Load(); i = next.Add(1) - 1 {
					failures[i] = run(tasks[i], &Share{Threads: threads / workers, Memory: budget / int64(workers), alone: workers == 1})
					if failures[i] != nil && !errors.Is(failures[i], ErrPutOff) {
						failed.Store(true)
					}
				}
			})
		}
		group.Wait()
		var later []int
		for i, err := range failures {
			if errors.Is(err, ErrPutOff) {
				later, failures[i] = append(later, tasks[i]), nil
			}
		}
		if err := cmp.Or(ctx.Err(), cmp.Or(failures...)); err != nil {
			return err
		}
		tasks = later
	}
	return nil
}

// AtOnce returns how many of some tasks [Run] would do side by side if each needed so many bytes.
func AtOnce(threads int, budget int64, tasks int, bytes int64) int {
	workers := parallel.Workers(threads, tasks)
	for workers > 1 && bytes > budget/int64(workers) {
		workers /= 2
	}
	return workers
}

// All returns the tasks from 0 to n−1.
func All(n int) []int {
	tasks := make([]int, n)
	for i := range tasks {
		tasks[i] = i
	}
	return tasks
}
