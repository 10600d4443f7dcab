package picture

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zlib"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/swatch"
)

// The standard library's encoder needs the picture whole, and tries five filters
// on every row. This one takes rows as they come and filters them all alike,
// which is several times faster for a file of much the same size.

const (
	pngMagic       = "\x89PNG\r\n\x1a\n"
	pngColorTypeAt = 25

	pngGrey    = 0
	pngRGB     = 2
	pngIndexed = 3
	pngRGBA    = 6

	filterUp = 2

	tops = 0x8080808080808080 // each byte's highest bit
)

// PNG describes a file to write.
type PNG struct {
	Height, Width int
	// PixelBytes is 1 for grey levels or indices, 2 for big-endian grey levels,
	// 3 for RGB and 4 for RGBA.
	PixelBytes int
	// Palette, unless nil, makes pixels of one byte indices.
	Palette swatch.Palette
	// Highest is the highest index.
	Highest int
}

// lead returns what precedes the pixels.
func (p PNG) lead() []byte {
	var depth, colorType byte = 8, pngGrey
	var colors []byte
	switch {
	case p.PixelBytes == 2:
		depth = 16
	case p.PixelBytes == 3:
		colorType = pngRGB
	case p.PixelBytes == 4:
		colorType = pngRGBA
	case p.Palette != nil:
		colorType = pngIndexed
		entries := 256
		if len(p.Palette) == 2 && p.Palette.IsGrey() {
			entries = p.Highest + 1 // so that it stays black and white
		}
		for id := range field.Label(max(entries, len(p.Palette))) {
			c := p.Palette.Color(id)
			colors = append(colors, c[:]...)
		}
	}
	size := binary.BigEndian.AppendUint64(nil, uint64(p.Width)<<32|uint64(p.Height))
	lead := appendChunk([]byte(pngMagic), "IHDR", append(size, depth, colorType, 0, 0, 0))
	if colors != nil {
		lead = appendChunk(lead, "PLTE", colors)
	}
	return lead
}

// deflater is pooled because its tables take longer to make than a mask to write.
type deflater struct {
	*zlib.Writer
	chunks *bufio.Writer
}

var deflaters = sync.Pool{New: func() any {
	compressor, _ := zlib.NewWriterLevel(nil, 2) // the level is valid
	return &deflater{compressor, bufio.NewWriterSize(nil, 1<<16)}
}}

// Encode writes the file, reading its pixels row by row.
func (p PNG) Encode(w io.Writer, pixels io.Reader) error {
	out := &chunkWriter{w: w, pending: p.lead()}
	z, _ := deflaters.Get().(*deflater)
	defer deflaters.Put(z)
	z.chunks.Reset(out)
	z.Reset(z.chunks)

	rowBytes := p.Width * p.PixelBytes
	row, above, filtered := make([]byte, rowBytes), make([]byte, rowBytes), make([]byte, 1+rowBytes)
	filtered[0] = filterUp
	for range p.Height {
		if _, err := io.ReadFull(pixels, row); err != nil {
			return err
		}
		subtract(filtered[1:], row, above)
		if _, err := z.Write(filtered); err != nil {
			return err
		}
		row, above = above, row
	}
	if err := z.Close(); err != nil {
		return err
	}
	if err := z.chunks.Flush(); err != nil {
		return err
	}
	_, err := w.Write(appendChunk(nil, "IEND", nil))
	return err
}

// subtract sets dst to a − b, byte by byte, eight at a time.
func subtract(dst, a, b []byte) {
	i := 0
	for ; i+8 <= len(dst); i += 8 {
		x, y := binary.LittleEndian.Uint64(a[i:]), binary.LittleEndian.Uint64(b[i:])
		binary.LittleEndian.PutUint64(dst[i:], ((x|tops)-(y&^tops))^((x^^y)&tops))
	}
	for ; i < len(dst); i++ {
		dst[i] = a[i] - b[i]
	}
}

// chunkWriter makes an IDAT chunk of each write.
type chunkWriter struct {
	w       io.Writer
	pending []byte
}

func (c *chunkWriter) Write(data []byte) (int, error) {
	chunk := appendChunk(c.pending, "IDAT", data)
	c.pending = chunk[:0]
	if _, err := c.w.Write(chunk); err != nil {
		return 0, err
	}
	return len(data), nil
}

func appendChunk(dst []byte, name string, data []byte) []byte {
	dst = binary.BigEndian.AppendUint32(slices.Grow(dst, len(data)+12), uint32(len(data)))
	body := len(dst)
	dst = append(append(dst, name...), data...)
	return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(dst[body:]))
}
