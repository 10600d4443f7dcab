package field

import "github.com/crfine/crfine/internal/engine/vec"

// BlockSize is the number of consecutive pixels that are worked on together.
//
// A block holds one row per channel: channel k of its pixel j is
// block[k*BlockSize+j]. The last block of a grid is padded with zeros.
const BlockSize = vec.Lanes

// Source yields values block by block, so that they need never exist whole.
type Source interface {
	// Size returns the number of pixels and of channels.
	Size() (pixels, channels int)
	// ReadBlock fills dst, which has channels*BlockSize elements, padding
	// included. It is called from several goroutines at once.
	ReadBlock(dst []float32, block int)
}

// ReadBlock implements [Source].
func (f *Field) ReadBlock(dst []float32, block int) {
	n := f.Shape.Pixels()
	start, end := vec.BlockRange(block, n)
	for k := range f.Channels {
		row := dst[k*BlockSize : (k+1)*BlockSize]
		f.prefetch(k*n + end)
		clear(row[copy(row, f.Data[k*n+start:k*n+end]):])
	}
}

// WriteBlock is the inverse of ReadBlock.
func (f *Field) WriteBlock(src []float32, block int) {
	n := f.Shape.Pixels()
	start, end := vec.BlockRange(block, n)
	for k := range f.Channels {
		f.prefetch(k*n + end)
		copy(f.Data[k*n+start:k*n+end], src[k*BlockSize:])
	}
}

// prefetch asks for the row that is likely to come next. A processor follows too
// few streams to foresee it for every channel.
func (f *Field) prefetch(start int) { vec.Prefetch(f.Data[start:min(start+BlockSize, len(f.Data))]) }
