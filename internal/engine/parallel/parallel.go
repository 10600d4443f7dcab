// Package parallel runs loops on several cores.
//
// One iteration of a solver is a dozen loops of some 100 µs each, and waking a
// sleeping core takes a good part of that. So helpers stay awake for a moment
// after a loop, in case another follows.
package parallel

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/crfine/crfine/internal/fault"
)

// linger is how long an idle goroutine polls before it sleeps or exits.
const linger = 200 * time.Microsecond

var (
	// invitations holds one entry for each helper that a loop could still use.
	invitations = make(chan *loop, 1024)
	// idle counts the polling helpers that no invitation is yet meant for.
	idle atomic.Int32
)

// Workers returns how many workers For uses. Threads below 1 means all cores.
func Workers(threads, tasks int) int {
	if threads < 1 {
		threads = runtime.GOMAXPROCS(0)
	}
	return max(1, min(threads, tasks))
}

// For calls run for each task in [0, tasks), and waits for them. Calls that
// overlap have different worker numbers, below Workers(threads, tasks). It
// stops early if ctx ends or a call panics, and returns that as an error. No task
// may wait for another, as it takes fewer workers when the cores are busy.
func For(ctx context.Context, threads, tasks int, run func(worker, task int)) error {
	return share(ctx, cores.allow(Workers(threads, tasks)), tasks, run)
}

func share(ctx context.Context, workers, tasks int, run func(worker, task int)) error {
	if err := ctx.Err(); err != nil || tasks == 0 {
		return err
	}
	l := &loop{ctx: ctx, run: run, claimed: make([]atomic.Bool, tasks), workers: workers, done: make(chan struct{})}
	l.unfinished.Store(int64(tasks))
	for range l.workers - 1 {
		invite(l)
	}
	l.work(0)
	if _, finished := poll(l.done); !finished {
		<-l.done
	}
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

type loop struct {
	ctx        context.Context
	run        func(worker, task int)
	claimed    []atomic.Bool
	workers    int
	joined     atomic.Int32
	unfinished atomic.Int64
	failure    atomic.Pointer[error]
	done       chan struct{}
}

// work takes the worker's own share of the tasks, which keeps the same data on
// the same core from loop to loop, and then others' from the far end.
func (l *loop) work(worker int) {
	if l.workers > 1 && l.unfinished.Load() > 0 {
		defer l.watch(startStopwatch())
	}
	tasks := len(l.claimed)
	start, end := worker*tasks/l.workers, (worker+1)*tasks/l.workers
	for task := start; task < end; task++ {
		l.try(worker, task)
	}
	for back := 1; back <= tasks-(end-start) && l.unfinished.Load() > 0; back++ {
		l.try(worker, (start-back+tasks)%tasks)
	}
}

func (l *loop) watch(s stopwatch) {
	if lost := s.lost(); lost > 0 {
		cores.stall(time.Now(), lost, l.workers)
	}
}

func (l *loop) try(worker, task int) {
	if l.claimed[task].Load() || l.claimed[task].Swap(true) {
		return
	}
	defer func() {
		if cause := recover(); cause != nil {
			l.fail(fault.OfPanic(cause))
		}
		if l.unfinished.Add(-1) == 0 {
			close(l.done)
		}
	}()
	if err := l.ctx.Err(); err != nil {
		l.fail(err)
	} else if l.failure.Load() == nil {
		l.run(worker, task)
	}
}

func (l *loop) fail(err error) { l.failure.CompareAndSwap(nil, &err) }

func invite(l *loop) {
	if takeIdle() {
		invitations <- l
	} else {
		go help(l)
	}
}

func takeIdle() bool {
	for n := idle.Load(); n > 0; n = idle.Load() {
		if idle.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}

func help(l *loop) {
	for {
		l.work(int(l.joined.Add(1)))
		idle.Add(1)
		var invited bool
		if l, invited = poll(invitations); !invited {
			if takeIdle() {
				return
			}
			l = <-invitations // one is on its way to this helper
		}
	}
}

// poll receives from c without sleeping, for no longer than linger.
func poll[T any](c <-chan T) (value T, ok bool) {
	for start := time.Now(); time.Since(start) < linger; runtime.Gosched() {
		for range 1000 {
			select {
			case value = <-c:
				return value, true
			default:
			}
		}
	}
	return value, false
}
