package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/color"
	"image/png"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
)

// largestMaskFile bounds the memory that decodeMask takes besides the pixels.
const largestMaskFile = 1 << 20

// decodeAnyPNG leaves to the standard library whatever decodeMask declines,
// damaged files included, so it gives all the errors.
func decodeAnyPNG(r io.Reader) (image.Image, error) {
	source, _ := r.(Source)
	if source != nil && source.Size() <= largestMaskFile {
		data := make([]byte, source.Size())
		if _, err := source.ReadAt(data, 0); err == nil {
			if mask := decodeMask(data); mask != nil {
				return mask, nil
			}
		}
	}
	return png.Decode(r)
}

var inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}

// decodeMask decodes a plain PNG of one byte a pixel, or returns nil. Masks
// inflate so quickly that the standard decoder spends most of its time copying
// rows and on the Adler sum, which repeats the check of the chunks' CRCs.
func decodeMask(data []byte) image.Image {
	const depthAt, interlaceAt = pngColorTypeAt - 1, pngColorTypeAt + 3
	config, err := png.DecodeConfig(bytes.NewReader(data))
	if err != nil || data[depthAt] != 8 || data[interlaceAt] != 0 {
		return nil
	}
	palette, indexed := config.ColorModel.(color.Palette)
	if !indexed && data[pngColorTypeAt] != pngGrey {
		return nil
	}
	stream := deflated(data[len(pngMagic):])
	if stream == nil {
		return nil
	}
	inflater, _ := inflaters.Get().(interface {
		io.Reader
		flate.Resetter
	})
	defer inflaters.Put(inflater)
	_ = inflater.Reset(bytes.NewReader(stream), nil) // it cannot fail

	// Each row starts with its filter. A row of zeros goes above the first.
	stride := 1 + config.Width
	rows := make([]byte, stride*(1+config.Height))
	if _, err := io.ReadFull(inflater, rows[stride:]); err != nil {
		return nil
	}
	if extra, err := inflater.Read(make([]byte, 1)); extra > 0 || !errors.Is(err, io.EOF) {
		return nil
	}
	for at := stride; at < len(rows); at += stride {
		if !unfilter(rows[at:at+stride], rows[at-stride:at]) {
			return nil
		}
	}
	pixels, bounds := rows[stride+1:], image.Rect(0, 0, config.Width, config.Height)
	switch {
	case !indexed:
		return &image.Gray{Pix: pixels, Stride: stride, Rect: bounds}
	case len(palette) < 256 && int(slices.Max(pixels)) >= len(palette):
		return nil
	}
	return &image.Paletted{Pix: pixels, Stride: stride, Rect: bounds, Palette: palette}
}

// deflated joins the pixels' chunks and takes off zlib's header. It returns nil
// unless all chunks are whole and none adds transparency.
func deflated(chunks []byte) (stream []byte) {
	const framing = 12
	for len(chunks) >= framing {
		size := int64(binary.BigEndian.Uint32(chunks))
		if size > int64(len(chunks)-framing) || crc32.ChecksumIEEE(chunks[4:8+size]) != binary.BigEndian.Uint32(chunks[8+size:]) {
			return nil
		}
		switch string(chunks[4:8]) {
		case "IDAT":
			stream = append(stream, chunks[8:8+size]...)
		case "tRNS":
			return nil
		case "IEND":
			const method, dictionary, deflate = 0x0f, 0x20, 8
			if len(stream) < 2 || stream[0]&method != deflate || stream[1]&dictionary != 0 {
				return nil
			}
			return stream[2:]
		}
		chunks = chunks[framing+size:]
	}
	return nil
}

// unfilter restores a row in place, and reports whether its filter is known. The
// filter's byte becomes the zero that lies left of the first pixel.
func unfilter(row, above []byte) bool {
	filter, left := row[0], byte(0)
	row[0], above = 0, above[:len(row)]
	switch filter {
	case filterNone:
	case filterSub:
		for x, value := range row {
			left += value
			row[x] = left
		}
	case filterUp:
		add(row, above)
	case filterAverage:
		for x, value := range row {
			left = value + byte((int(left)+int(above[x]))/2)
			row[x] = left
		}
	case filterPaeth:
		for x := 1; x < len(row); x++ {
			left = row[x] + paeth(left, above[x], above[x-1])
			row[x] = left
		}
	default:
		return false
	}
	return true
}

// add adds b to a, byte by byte, eight at a time.
func add(a, b []byte) {
	for ; len(a) >= 8 && len(b) >= 8; a, b = a[8:], b[8:] {
		x, y := binary.LittleEndian.Uint64(a), binary.LittleEndian.Uint64(b)
		binary.LittleEndian.PutUint64(a, ((x&^tops)+(y&^tops))^((x^y)&tops))
	}
	for i := range a {
		a[i] += b[i]
	}
}

// paeth returns the neighbour that is nearest to left + up − corner.
func paeth(left, up, corner byte) byte {
	if up == corner {
		return left
	}
	across, down := int(up)-int(corner), int(left)-int(corner)
	toLeft, toUp, toCorner := max(across, -across), max(down, -down), max(across+down, -across-down)
	switch {
	case toLeft <= toUp && toLeft <= toCorner:
		return left
	case toUp <= toCorner:
		return up
	}
	return corner
}
