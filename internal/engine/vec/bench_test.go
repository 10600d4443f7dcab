package vec

import (
	"fmt"
	"slices"
	"sync"
	"testing"
)

// BenchmarkBandwidth reads one buffer on each of two cores, to show what the caches and the memory deliver.
func BenchmarkBandwidth(b *testing.B) {
	for _, mebibytes := range []int{4, 256} {
		b.Run(fmt.Sprint(mebibytes, "MiB"), func(b *testing.B) {
			const total = 1 << 30
			buffers := [][]float32{slices.Repeat([]float32{1}, mebibytes<<18), slices.Repeat([]float32{1}, mebibytes<<18)}
			b.SetBytes(int64(len(buffers)) * total)
			for b.Loop() {
				var readers sync.WaitGroup
				for _, buffer := range buffers {
					readers.Go(func() {
						for range total / (4 * len(buffer)) {
							Sum(buffer)
						}
					})
				}
				readers.Wait()
			}
		})
	}
}
