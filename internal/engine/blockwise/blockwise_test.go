package blockwise

import (
	"slices"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

func TestReadShowsEveryBlockOnceAndEachSpanInOrder(t *testing.T) {
	for _, pixels := range []int{1, Span * field.BlockSize, 5*Span*field.BlockSize + 7} {
		source, copied := field.New(field.Shape{pixels}, 3), field.New(field.Shape{pixels}, 3)
		for i := range source.Data {
			source.Data[i] = float32(i + 1)
		}
		visited := make([][]int, Spans(pixels))
		err := Read(t.Context(), 3, source, func(worker, block int, values []float32) {
			if worker >= Workers(3, pixels) {
				t.Errorf("worker %d of %d", worker, Workers(3, pixels))
			}
			visited[block/Span] = append(visited[block/Span], block)
			copied.WriteBlock(values, block)
		})
		order := slices.Concat(visited...)
		if err != nil || len(order) != vec.Blocks(pixels) || !slices.IsSorted(order) || !slices.Equal(copied.Data, source.Data) {
			t.Errorf("%d pixels: visited %v, with error %v", pixels, order, err)
		}
	}
}
