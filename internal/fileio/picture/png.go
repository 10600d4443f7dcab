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

	filterUp = 2
)

// MaskStyle says how ids are stored.
type MaskStyle struct {
	// Palette colours the ids. If it is nil, they are grey levels.
	Palette Palette
	// Wide asks for 16-bit grey, which ids above 255 need.
	Wide bool
}

// EncodeMask writes a PNG of ids, asking for its rows in order.
func EncodeMask(w io.Writer, height, width int, style MaskStyle, row func(y int) ([]field.Label, error)) error {
	layout := pngLayout{height: height, width: width, depth: 8, colorType: pngGrey, rowBytes: width}
	switch {
	case style.Wide:
		layout.depth, layout.rowBytes = 16, 2*width
	case style.Palette != nil:
		layout.colorType = pngIndexed
		for id := range field.Label(256) {
			c := style.Palette.Color(id)
			layout.palette = append(layout.palette, c[:]...)
		}
	}
	return layout.encode(w, func(dst []byte, y int) error {
		ids, err := row(y)
		if style.Wide {
			for x, id := range ids {
				binary.BigEndian.PutUint16(dst[2*x:], id)
			}
			return err
		}
		for x, id := range ids {
			dst[x] = uint8(id)
		}
		return err
	})
}

// EncodeRGB writes a PNG whose rows, of 3 bytes a pixel, are filled in order.
func EncodeRGB(w io.Writer, height, width int, fill func(dst []uint8, y int) error) error {
	return pngLayout{height: height, width: width, depth: 8, colorType: pngRGB, rowBytes: 3 * width}.encode(w, fill)
}

// EncodeGrey16 writes a PNG whose rows, of big-endian levels, are filled in order.
func EncodeGrey16(w io.Writer, height, width int, fill func(dst []uint8, y int) error) error {
	return pngLayout{height: height, width: width, depth: 16, colorType: pngGrey, rowBytes: 2 * width}.encode(w, fill)
}

type pngLayout struct {
	height, width, rowBytes int
	depth, colorType        byte
	palette                 []byte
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

func (l pngLayout) encode(w io.Writer, fill func(dst []byte, y int) error) error {
	size := binary.BigEndian.AppendUint64(nil, uint64(l.width)<<32|uint64(l.height))
	lead := appendChunk([]byte(pngMagic), "IHDR", append(size, l.depth, l.colorType, 0, 0, 0))
	if l.palette != nil {
		lead = appendChunk(lead, "PLTE", l.palette)
	}
	out := &chunkWriter{w: w, pending: lead}
	z, _ := deflaters.Get().(*deflater)
	defer deflaters.Put(z)
	z.chunks.Reset(out)
	z.Reset(z.chunks)

	row, above, filtered := make([]byte, l.rowBytes), make([]byte, l.rowBytes), make([]byte, 1+l.rowBytes)
	filtered[0] = filterUp
	for y := range l.height {
		if err := fill(row, y); err != nil {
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
	const tops = 0x8080808080808080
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
