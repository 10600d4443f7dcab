//go:build !unix

package pool

// discard leaves the pages to the garbage collector.
func discard([]byte) {}
