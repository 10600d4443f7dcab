package picture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/crfine/crfine/internal/fileio"
)

func beyondPlainTIFF(what string) error { return fmt.Errorf("it is %s; %s", what, fileio.GeoAdvice) }

// The tags of TIFF 6.0 and GeoTIFF.
const (
	tagWidth          = 256
	tagHeight         = 257
	tagBits           = 258
	tagCompression    = 259
	tagPhotometric    = 262
	tagStripOffsets   = 273
	tagOrientation    = 274
	tagBands          = 277
	tagStripRows      = 278
	tagPlanar         = 284
	tagPredictor      = 317
	tagTileWidth      = 322
	tagTileHeight     = 323
	tagTileOffsets    = 324
	tagExtraSamples   = 338
	tagSampleFormat   = 339
	tagPixelScale     = 33550
	tagTiePoint       = 33922
	tagModelTransform = 34264
	tagGeoKeys        = 34735
)

// The values of tagPhotometric.
const (
	blackIsZero = 1
	rgbBands    = 2
	inkBands    = 5
)

// page is the directory of a TIFF's first page.
type page struct {
	order binary.ByteOrder
	// tags holds the values of the basic tags that are whole numbers, and nil for the others.
	tags    map[uint16][]int
	hasNext bool
}

func readPage(source Source) (*page, error) {
	var err error
	read := func(at, size int64) []byte {
		if at+size > source.Size() {
			err, size = io.ErrUnexpectedEOF, 0
		}
		b := make([]byte, size, size+4) // a word can be taken from it even so
		if err == nil {
			_, err = source.ReadAt(b, at)
		}
		return b
	}
	p := &page{order: binary.LittleEndian, tags: map[uint16][]int{}}
	if string(read(0, 2)) == "MM" {
		p.order = binary.BigEndian
	}
	long := func(b []byte) int64 { return int64(p.order.Uint32(b[:4])) }
	start := long(read(4, 4))
	size := 12 * int64(p.order.Uint16(read(start, 2)[:2]))
	p.hasNext = long(read(start+2+size, 4)) != 0
	for entry := range slices.Chunk(read(start+2, size), 12) {
		tag, width := p.order.Uint16(entry), map[uint16]int64{3: 2, 4: 4}[p.order.Uint16(entry[2:])]
		if p.has(tag) {
			continue
		}
		if p.tags[tag] = nil; width == 0 || tag < tagWidth || tag > tagSampleFormat {
			continue
		}
		data := entry[8:]
		if bytes := width * long(entry[4:]); bytes > 4 {
			data = read(long(data), bytes)
		} else {
			data = data[:bytes]
		}
		for value := range slices.Chunk(data, int(width)) {
			if width == 2 {
				p.tags[tag] = append(p.tags[tag], int(p.order.Uint16(value)))
			} else {
				p.tags[tag] = append(p.tags[tag], int(long(value)))
			}
		}
	}
	return p, err
}

// get returns a tag's first value.
func (p *page) get(tag uint16, otherwise int) int {
	if values := p.tags[tag]; len(values) > 0 {
		return values[0]
	}
	return otherwise
}

func (p *page) has(tag uint16) bool {
	_, found := p.tags[tag]
	return found
}

func (p *page) inPlanes() bool { return p.get(tagPlanar, 1) == 2 && p.get(tagBands, 1) > 1 }

// suitsLibrary reports whether the page is of the few kinds that x/image reads rightly.
func (p *page) suitsLibrary() bool {
	bands, isRGB := p.get(tagBands, 1), p.get(tagPhotometric, blackIsZero) == rgbBands
	return p.get(tagSampleFormat, 1) == 1 && p.get(tagBits, 1) <= 16 && !p.inPlanes() &&
		(bands == 1 || isRGB && (bands == 3 || bands == 4 && p.get(tagExtraSamples, 0) != 0))
}

func decodeTIFF(source Source, reserve fileio.Reserve) (picture *Picture, err error) {
	p, err := readPage(source)
	switch {
	case err != nil:
		return nil, tiffFormat.explain(err)
	case slices.ContainsFunc([]uint16{tagPixelScale, tagTiePoint, tagModelTransform, tagGeoKeys}, p.has):
		return nil, beyondPlainTIFF("a GeoTIFF")
	case p.hasNext:
		return nil, errors.New("it is a TIFF of several pages, and one is expected; save a stack as .npy or NIfTI, or use crfine-geo for a raster with overviews")
	case p.suitsLibrary():
		picture, err = tiffFormat.read(source, reserve)
	default:
		picture, err = p.decode(source, reserve)
	}
	if err != nil {
		return nil, err
	}
	picture.Orientation = Orientation(p.get(tagOrientation, 0))
	return picture, nil
}
