package parallel

import "context"

// Spans returns how many spans of a size cover n items.
func Spans(n, size int) int { return (n + size - 1) / size }

// ForSpans is [For] with a task for each span [start, end) of so many of n
// items. The spans do not depend on threads, so neither do sums that are taken
// span by span.
func ForSpans(ctx context.Context, threads, n, size int, run func(worker, start, end int)) error {
	return For(ctx, threads, Spans(n, size), func(worker, span int) { run(worker, span*size, min(n, (span+1)*size)) })
}
