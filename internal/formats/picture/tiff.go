package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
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
	tagFillOrder      = 266
	tagStripOffsets   = 273
	tagOrientation    = 274
	tagBands          = 277
	tagStripRows      = 278
	tagStripBytes     = 279
	tagPlanar         = 284
	tagPredictor      = 317
	tagTileWidth      = 322
	tagTileHeight     = 323
	tagTileOffsets    = 324
	tagTileBytes      = 325
	tagExtraSamples   = 338
	tagSampleFormat   = 339
	tagPixelScale     = 33550
	tagTiePoint       = 33922
	tagModelTransform = 34264
	tagGeoKeys        = 34735
	tagNoData         = 42113
)

// The values of tagPhotometric.
const (
	blackIsZero = 1
	rgbBands    = 2
	paletteBand = 3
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
		if length := width * long(entry[4:]); length > 4 {
			data = read(long(data), length)
		} else {
			data = data[:length]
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

// isFax reports whether the compression is CCITT's group 3 or 4.
func (p *page) isFax() bool { return slices.Contains([]int{3, 4}, p.get(tagCompression, 1)) }

// tiles returns where the tiles or strips lie, and their stored sizes.
func (p *page) tiles() (offsets, sizes []int) {
	return slices.Concat(p.tags[tagTileOffsets], p.tags[tagStripOffsets]), slices.Concat(p.tags[tagTileBytes], p.tags[tagStripBytes])
}

// isSparse reports whether tiles of zeros were left out, which GDAL marks by the offset 0.
func (p *page) isSparse() bool {
	offsets, _ := p.tiles()
	return slices.Contains(offsets, 0)
}

// inUsualBitOrder undoes FillOrder 2, under which each stored byte of the tiles is mirrored.
func (p *page) inUsualBitOrder(source Source, reserve fileio.Reserve) (Source, error) {
	if p.get(tagFillOrder, 1) != 2 || p.isFax() { // x/image follows the tag for a fax alone
		return source, nil
	}
	data, err := readWhole(source, reserve)
	if err != nil {
		return nil, err
	}
	offsets, sizes := p.tiles()
	unclaimed := len(data)
	for i, offset := range offsets {
		if i >= len(sizes) || sizes[i] > min(unclaimed, len(data)-offset) {
			return nil, tiffFormat.explain(io.ErrUnexpectedEOF)
		}
		unclaimed -= sizes[i]
		for at := offset; at < offset+sizes[i]; at++ {
			data[at] = bits.Reverse8(data[at])
		}
	}
	return io.NewSectionReader(bytes.NewReader(data), 0, source.Size()), nil
}

// suitsLibrary reports whether the page is of the few kinds that x/image reads rightly.
func (p *page) suitsLibrary() bool {
	bands, isRGB := p.get(tagBands, 1), p.get(tagPhotometric, blackIsZero) == rgbBands
	return p.get(tagSampleFormat, 1) == 1 && p.get(tagBits, 1) <= 16 && !p.inPlanes() && !p.isSparse() &&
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
	case p.isSparse() && p.has(tagNoData):
		return nil, beyondPlainTIFF("a sparse TIFF whose missing tiles stand for a no-data value")
	}
	if source, err = p.inUsualBitOrder(source, reserve); err != nil {
		return nil, err
	}
	if p.suitsLibrary() {
		if picture, err = tiffFormat.read(source, reserve); err == nil && p.get(tagBands, 1) == 4 {
			picture.Bands = storedBands(picture.decoded)
		}
	} else {
		picture, err = p.decode(source, reserve)
	}
	if err != nil {
		return nil, err
	}
	// x/image reads every fax as if 0 were white, and Pillow writes them with 0 as black.
	if p.isFax() && p.get(tagPhotometric, 0) == blackIsZero {
		for i, level := range picture.Pixels.Data {
			picture.Pixels.Data[i] = ^level
		}
	}
	picture.Orientation, picture.isTIFF = Orientation(p.get(tagOrientation, 0)), true
	return picture, nil
}
