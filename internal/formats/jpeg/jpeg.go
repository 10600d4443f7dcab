// Package jpeg decodes photos to exactly the pixels that libjpeg-turbo gives,
// and so Pillow, OpenCV and torchvision.
//
// The standard library's decoder is as right by the JPEG standard, but repeats
// chroma samples and rounds its inverse DCT differently. With a colour σ of 3,
// even the rounding moves a mask away from the one that Python users get.
package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fileio"
)

// Magic starts every JPEG file.
const Magic = "\xff\xd8\xff"

// Image is a decoded photo, with its pixels' channels side by side.
type Image struct {
	Height, Width int
	Channels      int // 1 for grey, 3 for RGB, which CMYK is converted to
	Pix           []uint8
}

// The markers of ITU-T T.81, table B.1.
const (
	baselineFrame    = 0xc0
	extendedFrame    = 0xc1
	progressiveFrame = 0xc2
	huffmanTables    = 0xc4
	lastFrame        = 0xcf
	firstRestart     = 0xd0
	lastRestart      = 0xd7
	startOfImage     = 0xd8
	endOfImage       = 0xd9
	startOfScan      = 0xda
	quantTables      = 0xdb
	restartInterval  = 0xdd
	jfifSegment      = 0xe0
	adobeSegment     = 0xee
)

// maxScans keeps the time for a progressive file in proportion to its pixels.
const maxScans = 256

var errTruncated = errors.New("the JPEG ends before its last pixel; it is truncated, so copy or save it again")

func damaged(what string) error { return fmt.Errorf("the JPEG is damaged: %s", what) }

type component struct {
	id, quantTable byte
	across, down   int // blocks in one minimum coded unit
	width, height  int // samples, without padding
	stride         int // samples in a padded row
	samples        []uint8
	coefficients   []int32    // of a progressive file, 64 for each block
	quant          *[64]int32 // as it was at the component's first scan
}

type decoder struct {
	rest    []byte
	reserve fileio.Reserve

	width, height        int
	maxAcross, maxDown   int
	unitsWide, unitsHigh int
	progressive          bool
	components           []component

	quant        [4]*[64]int32
	huffman      [2][4]*huffman // DC, then AC
	restartEvery int
	scans        int

	jfif, adobe    bool
	adobeTransform byte
}

// Decode reads a baseline or progressive 8-bit JPEG.
func Decode(data []byte, reserve fileio.Reserve) (*Image, error) {
	if !bytes.HasPrefix(data, []byte(Magic)) {
		return nil, errors.New("not a JPEG file")
	}
	d := &decoder{rest: data, reserve: reserve}
	defer d.release()
	ended, err := d.readSegments()
	if err != nil {
		return nil, err
	}
	if d.scans == 0 || d.progressive && !ended {
		return nil, errTruncated
	}
	for i := range d.components {
		if d.components[i].quant == nil {
			return nil, errTruncated
		}
		if d.progressive {
			d.components[i].transformAll()
		}
	}
	return d.image(), nil
}

func (d *decoder) release() {
	for _, c := range d.components {
		pool.Put(c.samples)
		pool.Put(c.coefficients)
	}
}

// readSegments reports whether it reached the closing marker, which some
// writers leave out.
func (d *decoder) readSegments() (ended bool, err error) {
	for {
		marker, found := d.nextMarker()
		switch {
		case !found || marker == endOfImage:
			return found, nil
		case marker >= firstRestart && marker <= startOfImage:
			continue // these have no body
		case len(d.rest) < 2:
			return false, errTruncated
		}
		length := int(binary.BigEndian.Uint16(d.rest))
		if length < 2 || length > len(d.rest) {
			return false, errTruncated
		}
		body := d.rest[2:length]
		d.rest = d.rest[length:]
		if err := d.readSegment(marker, body); err != nil {
			return false, err
		}
	}
}

// nextMarker skips any stray bytes, as libjpeg does.
func (d *decoder) nextMarker() (marker byte, found bool) {
	for ; len(d.rest) >= 2; d.rest = d.rest[1:] {
		if marker = d.rest[1]; d.rest[0] == 0xff && marker != 0 && marker != 0xff {
			d.rest = d.rest[2:]
			return marker, true
		}
	}
	return 0, false
}

func (d *decoder) readSegment(marker byte, body []byte) error {
	switch marker {
	case baselineFrame, extendedFrame, progressiveFrame:
		d.progressive = marker == progressiveFrame
		return d.readFrame(body)
	case huffmanTables:
		return d.readHuffmanTables(body)
	case quantTables:
		return d.readQuantTables(body)
	case startOfScan:
		return d.readScan(body)
	case restartInterval:
		if len(body) != 2 {
			return damaged("bad restart interval")
		}
		d.restartEvery = int(binary.BigEndian.Uint16(body))
	case jfifSegment:
		d.jfif = d.jfif || bytes.HasPrefix(body, []byte("JFIF\x00"))
	case adobeSegment:
		if len(body) >= 12 && bytes.HasPrefix(body, []byte("Adobe")) {
			d.adobe, d.adobeTransform = true, body[11]
		}
	default:
		if marker > progressiveFrame && marker <= lastFrame {
			return errors.New("it is a lossless, hierarchical or arithmetic-coded JPEG, and a baseline or progressive one is expected; convert it to PNG")
		}
	}
	return nil
}

func (d *decoder) readFrame(body []byte) error {
	if d.components != nil || len(body) < 6 || len(body) != 6+3*int(body[5]) {
		return damaged("bad frame header")
	}
	if depth, count := body[0], body[5]; depth != 8 || count != 1 && count != 3 && count != 4 {
		return fmt.Errorf("the JPEG has %d channels of %d bits, and 1, 3 or 4 of 8 bits are expected; convert it to PNG", count, depth)
	}
	d.height, d.width = int(binary.BigEndian.Uint16(body[1:])), int(binary.BigEndian.Uint16(body[3:]))
	if d.height == 0 || d.width == 0 {
		return damaged("it has no pixels")
	}
	for spec := body[6:]; len(spec) > 0; spec = spec[3:] {
		c := component{id: spec[0], across: int(spec[1] >> 4), down: int(spec[1] & 15), quantTable: spec[2]}
		if c.across < 1 || c.across > 4 || c.down < 1 || c.down > 4 || c.quantTable > 3 {
			return damaged("bad component")
		}
		d.maxAcross, d.maxDown = max(d.maxAcross, c.across), max(d.maxDown, c.down)
		d.components = append(d.components, c)
	}
	return d.allocate()
}

func (d *decoder) allocate() error {
	// Every block of 64 pixels takes at least one bit.
	if int64(d.width)*int64(d.height)/64/8 > int64(len(d.rest)) {
		return fmt.Errorf("the JPEG claims %d × %d pixels, more than its %d bytes can hold; it is truncated or damaged", d.width, d.height, len(d.rest))
	}
	bytesPerSample := 2 // its plane, and the result
	if d.progressive {
		bytesPerSample += 4
	}
	if err := d.reserve.Check(fileio.Bytes(bytesPerSample, d.height, d.width, len(d.components))); err != nil {
		return err
	}
	d.unitsWide, d.unitsHigh = divideUp(d.width, 8*d.maxAcross), divideUp(d.height, 8*d.maxDown)
	for i := range d.components {
		c := &d.components[i]
		if d.maxAcross%c.across != 0 || d.maxDown%c.down != 0 {
			return errors.New("the JPEG has fractional chroma subsampling; convert it to PNG")
		}
		c.width, c.height = divideUp(d.width*c.across, d.maxAcross), divideUp(d.height*c.down, d.maxDown)
		c.stride = 8 * c.across * d.unitsWide
		c.samples = pool.Get[uint8](c.stride * 8 * c.down * d.unitsHigh)
		if d.progressive {
			c.coefficients = pool.Zeros[int32](len(c.samples))
		}
	}
	return nil
}

func (d *decoder) readQuantTables(body []byte) error {
	for len(body) > 0 {
		size, slot := int(body[0]>>4)+1, body[0]&15
		if size > 2 || slot > 3 || len(body) < 1+64*size {
			return damaged("bad quantisation table")
		}
		table := new([64]int32)
		for k := range 64 {
			for _, digit := range body[1+k*size:][:size] {
				table[zigzag[k]] = table[zigzag[k]]<<8 | int32(digit)
			}
		}
		d.quant[slot], body = table, body[1+64*size:]
	}
	return nil
}

func divideUp(a, b int) int { return (a + b - 1) / b }
