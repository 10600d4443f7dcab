package parallel

import (
	"cmp"
	"context"
)

// Spans returns how many spans of a size cover n items.
func Spans(n, size int) int { return (n + size - 1) / size }

// ForSpans is [For] with a task for each span [start, end) of so many of n
// items. The spans do not depend on threads, so neither do sums that are taken
// span by span.
func ForSpans(ctx context.Context, threads, n, size int, run func(worker, start, end int)) error {
	return For(ctx, threads, Spans(n, size), func(worker, span int) { run(worker, span*size, min(n, (span+1)*size)) })
}

// Try is [For] with tasks that can fail. All are run, and the error is that of
// the first in their order, so it does not depend on threads.
func Try(ctx context.Context, threads, tasks int, run func(worker, task int) error) error {
	failures := make([]error, tasks)
	err := For(ctx, threads, tasks, func(worker, task int) { failures[task] = run(worker, task) })
	return cmp.Or(err, cmp.Or(failures...))
}
