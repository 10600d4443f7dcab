package crfine

import (
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
)

// selection is a Source of some of another's pixels, in order.
type selection struct {
	source field.Source
	pixels []int32
}

func selectPixels(source field.Source, chosen []bool) selection {
	s := selection{source, make([]int32, 0, len(chosen))}
	for i, ok := range chosen {
		if ok {
			s.pixels = append(s.pixels, int32(i))
		}
	}
	return s
}

func (s selection) Size() (pixels, channels int) {
	_, channels = s.source.Size()
	return len(s.pixels), channels
}

func (s selection) ReadBlock(dst []float32, block int) {
	_, channels := s.source.Size()
	scratch := pool.Get[float32](channels * field.BlockSize)
	defer pool.Put(scratch)
	clear(dst)
	start, end := field.BlockRange(block, len(s.pixels))
	loaded := -1
	for j, pixel := range s.pixels[start:end] {
		if from := int(pixel) / field.BlockSize; from != loaded {
			s.source.ReadBlock(scratch, from)
			loaded = from
		}
		for k := range channels {
			dst[k*field.BlockSize+j] = scratch[k*field.BlockSize+int(pixel)%field.BlockSize]
		}
	}
}
