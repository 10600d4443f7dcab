package solver

import (
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// blocks holds a value per pixel and label, block after block, so that a
// sweep can work on it in place.
type blocks struct {
	pixels, labels int
	data           []float32
}

// newBlocks returns storage with arbitrary contents.
func newBlocks(pixels, labels int) *blocks {
	return &blocks{pixels, labels, pool.Get[float32](vec.Blocks(pixels) * labels * field.BlockSize)}
}

func (b *blocks) at(block int) []float32 {
	size := b.labels * field.BlockSize
	vec.Prefetch(b.data[(block+1)*size : min((block+2)*size, len(b.data))]) // the next is usually wanted soon
	return b.data[block*size : (block+1)*size]
}

// index returns the place of one value in data.
func (b *blocks) index(pixel, label int) int {
	return (pixel/field.BlockSize*b.labels+label)*field.BlockSize + pixel%field.BlockSize
}

func (b *blocks) Size() (pixels, channels int) { return b.pixels, b.labels }

func (b *blocks) ReadBlock(dst []float32, block int) { copy(dst, b.at(block)) }

func (b *blocks) release() { pool.Put(b.data) }

// storedRows returns a block of a source where it lies, if it has not to be worked out or padded.
func storedRows(source field.Source, block int) (_ vec.Rows, stored bool) {
	pixels, labels := source.Size()
	whole := (block+1)*field.BlockSize <= pixels
	switch s := source.(type) {
	case *blocks:
		return vec.RowsOf(s.data[block*labels*field.BlockSize:][:labels*field.BlockSize]), whole
	case *field.Field:
		return vec.Rows{Data: s.Data[block*field.BlockSize:], Count: labels, Stride: pixels}, whole
	}
	return vec.Rows{}, false
}

// total is a sum with one term per block, so that it comes out the same
// however the blocks were shared among threads.
type total []float64

func (t total) sum() (sum float64) {
	for _, term := range t {
		sum += term
	}
	return sum
}
