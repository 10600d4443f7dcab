package picture

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/color"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/zlib"
	"golang.org/x/image/tiff/lzw"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/npy"
)

// decode reads a page of any bands and numeric type, or a sparse one, which x/image cannot.
func (p *page) decode(source Source, reserve fileio.Reserve) (*Picture, error) {
	photometric, bands := p.get(tagPhotometric, blackIsZero), p.get(tagBands, 1)
	colors := map[int]int{blackIsZero: 1, rgbBands: 3, paletteBand: 1, inkBands: 4}[photometric]
	kind := map[int]string{1: "uint", 2: "int", 3: "float"}[p.get(tagSampleFormat, 1)]
	dtype, err := npy.ParseDType(fmt.Sprint(kind, p.get(tagBits, 1)))
	cmyk, indexed := photometric == inkBands, photometric == paletteBand
	if err != nil || colors == 0 || bands < colors || cmyk && (dtype != field.Uint8 || bands > 4 || p.inPlanes()) || indexed && (dtype != field.Uint8 || bands > 1) {
		return nil, beyondPlainTIFF(fmt.Sprintf("a TIFF of %d bands of %d bits in colour model %d", bands, p.get(tagBits, 1), photometric))
	}
	a, err := p.samples(source, dtype, reserve)
	if err != nil {
		return nil, err
	}
	bounds := image.Rect(0, 0, a.Shape[1], a.Shape[0])
	if cmyk {
		return &Picture{Pixels: field.FromImage(&image.CMYK{Pix: a.Data, Stride: a.Strides[0], Rect: bounds})}, nil
	}
	if indexed {
		config, err := tiffFormat.config(rewound(source))
		palette, _ := config.ColorModel.(color.Palette)
		if err != nil {
			return nil, tiffFormat.explain(err)
		}
		return fromPaletted(&image.Paletted{Pix: a.Data, Stride: a.Strides[0], Rect: bounds, Palette: palette}), nil
	}
	picture := &Picture{Pixels: a}
	// OpenCV does not say that its fourth band is alpha.
	if bands == colors+1 && p.get(tagExtraSamples, colors-1) != 0 {
		picture.Bands, picture.Pixels.Shape = &a, []int{a.Shape[0], a.Shape[1], colors}
		if bands == 4 && dtype == field.Uint8 && !p.inPlanes() {
			picture.decoded = &image.NRGBA{Pix: a.Data, Stride: a.Strides[0], Rect: bounds}
		}
	}
	if picture.Pixels.Shape[2] == 1 {
		picture.Pixels = GreyBand(picture.Pixels)
	}
	return picture, nil
}

// samples returns the page as (H, W, bands). A strip is a tile as wide as the page.
func (p *page) samples(source Source, dtype field.DType, reserve fileio.Reserve) (a field.Array, err error) {
	height, width, bands, size := p.get(tagHeight, 0), p.get(tagWidth, 0), p.get(tagBands, 1), dtype.Size()
	tileHeight, tileWidth := p.get(tagTileHeight, min(height, p.get(tagStripRows, height))), p.get(tagTileWidth, width)
	offsets, _ := p.tiles()
	planes := 1
	if p.inPlanes() {
		planes = bands
	}
	if min(height, width, tileHeight, tileWidth) < 1 {
		return a, tiffFormat.explain(errors.New("it has no pixels"))
	}
	down, across := (height+tileHeight-1)/tileHeight, (width+tileWidth-1)/tileWidth
	total := fileio.Bytes(size, height, across, tileWidth, bands)
	tooShort := total/tiffFormat.pixelsPerByte > source.Size()
	if tooShort && p.isSparse() {
		return a, beyondPlainTIFF("a sparse TIFF that is nearly all empty")
	}
	if tooShort || len(offsets) != planes*down*across {
		return a, fileio.Truncated(total, source.Size())
	}
	if err := reserve.Check(total); err != nil {
		return a, err
	}
	// The array keeps the padding of the tiles on the right.
	pixelBytes := size * bands / planes
	rowBytes := pixelBytes * across * tileWidth
	a = field.Array{DType: dtype, BigEndian: p.order == binary.BigEndian, Shape: []int{height, width, bands}, Strides: []int{rowBytes, pixelBytes, size}, Data: make([]byte, total)}
	if planes > 1 {
		a.Strides[2] = height * rowBytes
	}
	stored := bufio.NewReader(nil)
	for i, offset := range offsets {
		if offset == 0 {
			continue
		}
		stored.Reset(io.NewSectionReader(source, int64(offset), source.Size()))
		tile, err := p.decompress(stored)
		if err != nil {
			return a, err
		}
		plane, top, left := i/(down*across), i/across%down*tileHeight, i%across*tileWidth
		for y := top; y < min(top+tileHeight, height); y++ {
			row := a.Data[(plane*height+y)*rowBytes+left*pixelBytes:][:tileWidth*pixelBytes]
			if _, err := io.ReadFull(tile, row); err != nil {
				return a, tiffFormat.explain(err)
			}
			p.unpredict(row, size, bands/planes)
		}
	}
	return a, nil
}

func (p *page) decompress(stored *bufio.Reader) (io.Reader, error) {
	const none, lempelZiv, deflate, oldDeflate, packBits = 1, 5, 8, 32946, 32773
	switch method := p.get(tagCompression, none); method {
	case none:
		return stored, nil
	case lempelZiv:
		return lzw.NewReader(stored, lzw.MSB, 8), nil
	case packBits:
		return &unpacker{packed: stored}, nil
	case deflate, oldDeflate:
		inflated, err := zlib.NewReader(stored)
		if err != nil {
			return nil, tiffFormat.explain(err)
		}
		return inflated, nil
	default:
		return nil, beyondPlainTIFF(fmt.Sprintf("a TIFF with compression %d", method))
	}
}

// unpacker reads PackBits: runs of one byte, and stretches that are stored as they are.
type unpacker struct {
	packed  *bufio.Reader
	pending bytes.Buffer
}

func (u *unpacker) Read(dst []byte) (int, error) {
	for u.pending.Len() == 0 {
		code, err := u.packed.ReadByte()
		if count := int(int8(code)); err == nil && count >= 0 {
			_, err = io.CopyN(&u.pending, u.packed, int64(count+1))
		} else if err == nil && count > math.MinInt8 {
			code, err = u.packed.ReadByte()
			u.pending.Write(bytes.Repeat([]byte{code}, 1-count))
		}
		if err != nil {
			return 0, err
		}
	}
	return u.pending.Read(dst)
}

// unpredict restores a row of samples of so many bytes from their differences.
func (p *page) unpredict(row []byte, size, bands int) {
	const wholeSamples, bytePlanes = 2, 3
	// place returns where a sample keeps its byte of a rank, from the least significant.
	place := func(rank int) int {
		if p.order == binary.BigEndian {
			return size - 1 - rank
		}
		return rank
	}
	switch p.get(tagPredictor, 1) {
	case wholeSamples:
		for sample := size * bands; sample < len(row); sample += size {
			carry := 0
			for rank := range size {
				at := sample + place(rank)
				carry = carry>>8 + int(row[at]) + int(row[at-size*bands])
				row[at] = byte(carry)
			}
		}
	case bytePlanes:
		for i := bands; i < len(row); i++ {
			row[i] += row[i-bands]
		}
		samples := len(row) / size
		for i, b := range slices.Clone(row) {
			row[i%samples*size+place(size-1-i/samples)] = b
		}
	}
}
