package batch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/fileio"
)

// each runs tasks in order on several goroutines, until ctx ends.
func each(ctx context.Context, threads, tasks int, run func(task int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range parallel.Workers(threads, tasks) {
		workers.Go(func() {
			for task := int(next.Add(1) - 1); task < tasks && ctx.Err() == nil; task = int(next.Add(1) - 1) {
				run(task)
			}
		})
	}
	workers.Wait()
}

// safely keeps a panic on one file from ending the batch.
func safely(path string, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: %w", path, fault.OfPanic(cause))
		}
	}()
	return work()
}

// errPutOff ends a task that needs more than its share. It will be run again
// with fewer tasks beside it.
var errPutOff = errors.New("put off until there is more memory")

// Share is a task's part of the cores and of the memory budget.
type Share struct {
	Threads int

	memory, held int64
	alone        bool
}

// Reserve counts memory that is about to be allocated. It is a [fileio.Reserve].
func (s *Share) Reserve(bytes int64) error {
	s.held += min(bytes, 1<<56)
	if s.alone {
		return fileio.Limit(s.memory)(s.held)
	}
	return s.Prefer(0)
}

// Prefer says how much more memory the task would take if it had no limit. If
// that fails, the task must return the error. Otherwise it either has that much
// or has the whole budget, so its result does not depend on the other tasks.
func (s *Share) Prefer(bytes int64) error {
	if !s.alone && s.held+bytes > s.memory {
		return errPutOff
	}
	return nil
}

// shareOut runs tasks side by side with one thread each, which is fastest, then
// those that were put off with twice the cores and memory, and so on.
func shareOut(ctx context.Context, threads int, budget int64, tasks []int, run func(task int, share *Share) error) {
	threads = parallel.Workers(threads, 1<<30)
	for workers := threads; len(tasks) > 0 && ctx.Err() == nil; workers /= 2 {
		workers = min(workers, len(tasks))
		putOff := make([]bool, len(tasks))
		each(ctx, workers, len(tasks), func(i int) {
			share := &Share{Threads: threads / workers, memory: budget / int64(workers), alone: workers == 1}
			putOff[i] = errors.Is(run(tasks[i], share), errPutOff)
		})
		var later []int
		for i, task := range tasks {
			if putOff[i] {
				later = append(later, task)
			}
		}
		tasks = later
	}
}
