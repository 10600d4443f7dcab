package blockwise

import (
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Selection is a Source of some of another's pixels, in order.
type Selection struct {
	source field.Source
	Pixels []int32
}

// Select returns the chosen pixels of a source.
func Select(source field.Source, chosen []bool) Selection {
	s := Selection{source, make([]int32, 0, len(chosen))}
	for i, ok := range chosen {
		if ok {
			s.Pixels = append(s.Pixels, int32(i))
		}
	}
	return s
}

func (s Selection) Size() (pixels, channels int) {
	_, channels = s.source.Size()
	return len(s.Pixels), channels
}

func (s Selection) ReadBlock(dst []float32, block int) {
	_, channels := s.source.Size()
	scratch := pool.Get[float32](channels * field.BlockSize)
	defer pool.Put(scratch)
	clear(dst)
	start, end := vec.BlockRange(block, len(s.Pixels))
	loaded := -1
	for j, pixel := range s.Pixels[start:end] {
		if from := int(pixel) / field.BlockSize; from != loaded {
			s.source.ReadBlock(scratch, from)
			loaded = from
		}
		for k := range channels {
			dst[k*field.BlockSize+j] = scratch[k*field.BlockSize+int(pixel)%field.BlockSize]
		}
	}
}
