// Package picture reads PNG, JPEG, BMP, GIF and plain TIFF files, and writes PNG.
package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/png"
	"io"
	"strings"

	"github.com/jsummers/gobmp"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/jpeg"
	"github.com/crfine/crfine/internal/swatch"
)

// Picture is a decoded file, without its alpha.
type Picture struct {
	// Pixels is (H, W, 3), or (H, W) for grey levels or indices into Palette. A TIFF
	// may have any number of bands.
	Pixels  field.Array
	Palette swatch.Palette
	// Orientation is the EXIF rotation, which has not been applied.
	Orientation Orientation
	// Lossy says that compression has altered the values.
	Lossy bool

	// Bands is all of a TIFF whose last band is tagged as alpha. Writers tag any fourth band so.
	Bands *field.Array

	decoded image.Image
	isTIFF  bool
}

// RGBA returns the colours and their alpha as (H, W, 4) bytes, not premultiplied,
// unless the picture is opaque or a map of ids.
func (p *Picture) RGBA() (_ field.Array, transparent bool) {
	if known, ok := p.decoded.(interface{ Opaque() bool }); !ok || known.Opaque() {
		return field.Array{}, false
	}
	if indexed, ok := p.decoded.(*image.Paletted); ok && hasSpareColors(p.Palette, indexed.Pix) {
		return field.Array{}, false
	}
	rgba, ok := p.decoded.(*image.NRGBA)
	if !ok || rgba.Stride != 4*rgba.Rect.Dx() {
		rgba = image.NewNRGBA(p.decoded.Bounds())
		draw.Draw(rgba, rgba.Rect, p.decoded, rgba.Rect.Min, draw.Src)
	}
	return field.FromSlice(rgba.Pix, rgba.Rect.Dy(), rgba.Rect.Dx(), 4), true
}

// Source is a file's contents.
type Source = *io.SectionReader

type format struct {
	name   string
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
	// pixelsPerByte is the most that the format's compression can achieve.
	pixelsPerByte int64
}

var (
	pngFormat     = format{"PNG", png.DecodeConfig, png.Decode, 8 * fileio.MaxInflation}
	bmpFormat     = format{"BMP", bmp.DecodeConfig, bmp.Decode, 128}
	bmpRunsFormat = format{"BMP", gobmp.DecodeConfig, gobmp.Decode, 128}
	gifFormat     = format{"GIF", gif.DecodeConfig, gif.Decode, 4096}
	tiffFormat    = format{"TIFF", tiff.DecodeConfig, tiff.Decode, 1 << 16}
)

// ErrFormat is returned for a file that is no picture of a known format.
var ErrFormat = errors.New("not a PNG, JPEG, BMP, GIF or TIFF file")

// Decode reads a picture, whose format it tells from the contents.
func Decode(source Source, reserve fileio.Reserve) (*Picture, error) {
	lead := make([]byte, max(pngColorTypeAt, bmpCompressionAt)+1)
	_, _ = source.ReadAt(lead, 0) // a short file matches no format, or fails in its decoder
	switch magic := string(lead); {
	case strings.HasPrefix(magic, jpeg.Magic):
		return decodeJPEG(source, reserve)
	case strings.HasPrefix(magic, pngMagic):
		return decodePNG(source, lead[pngColorTypeAt], reserve)
	case strings.HasPrefix(magic, "BM"):
		return decodeBMP(source, lead, reserve)
	case strings.HasPrefix(magic, "GIF8"):
		return gifFormat.read(source, reserve)
	case strings.HasPrefix(magic, "II*\x00"), strings.HasPrefix(magic, "MM\x00*"):
		return decodeTIFF(source, reserve)
	case strings.HasPrefix(magic, "II+\x00"), strings.HasPrefix(magic, "MM\x00+"):
		return nil, beyondPlainTIFF("a BigTIFF")
	}
	return nil, ErrFormat
}

func rewound(source Source) Source { return io.NewSectionReader(source, 0, source.Size()) }

func readWhole(source Source, reserve fileio.Reserve) ([]byte, error) {
	if err := reserve.Check(source.Size()); err != nil {
		return nil, err
	}
	data := make([]byte, source.Size())
	_, err := source.ReadAt(data, 0)
	return data, err
}

func decodeJPEG(source Source, reserve fileio.Reserve) (*Picture, error) {
	data, err := readWhole(source, reserve)
	if err != nil {
		return nil, err
	}
	photo, err := jpeg.Decode(data, reserve)
	if err != nil {
		return nil, err
	}
	pixels := field.FromSlice(photo.Pix, photo.Height, photo.Width, photo.Channels)
	if photo.Channels == 1 {
		pixels = GreyBand(pixels)
	}
	return &Picture{Pixels: pixels, Orientation: jpegOrientation(bytes.NewReader(data)), Lossy: true}, nil
}

// smallPNG is the size up to which a file, as of a mask, is read at once. The decoders ask for a few bytes at a time.
const smallPNG = 1 << 18

func decodePNG(source Source, colorType byte, reserve fileio.Reserve) (*Picture, error) {
	if source.Size() <= smallPNG {
		data, err := readWhole(source, nil)
		if err != nil {
			return nil, err
		}
		source = io.NewSectionReader(bytes.NewReader(data), 0, source.Size())
	}
	p, err := pngFormat.read(source, reserve)
	if err != nil {
		return nil, err
	}
	// The library widens grey with any transparency to RGBA.
	if colorType&pngRGB == 0 && len(p.Pixels.Shape) == 3 {
		p.Pixels = GreyBand(p.Pixels)
	}
	p.Orientation = pngOrientation(rewound(source))
	return p, nil
}

const bmpFileSizeAt, bmpCompressionAt = 2, 30

// decodeBMP leaves to gobmp the run-length coding that x/image lacks, in which
// ImageMagick and GIMP save grey and palette pictures.
func decodeBMP(source Source, lead []byte, reserve fileio.Reserve) (*Picture, error) {
	if inRuns := lead[bmpCompressionAt] == 1 || lead[bmpCompressionAt] == 2; !inRuns {
		return bmpFormat.read(source, reserve)
	}
	// gobmp takes the end of the file for the end of the runs.
	if claimed := int64(binary.LittleEndian.Uint32(lead[bmpFileSizeAt:])); claimed > source.Size() {
		return nil, fileio.Truncated(claimed, source.Size())
	}
	return bmpRunsFormat.read(source, reserve)
}

// GreyBand returns the first band of an (H, W, C) array.
func GreyBand(a field.Array) field.Array {
	a.Shape, a.Strides, a.Grey = a.Shape[:2], fileio.Strides(a)[:2], true
	return a
}

func (f format) read(source Source, reserve fileio.Reserve) (*Picture, error) {
	config, err := f.config(rewound(source))
	if err != nil {
		return nil, f.explain(err)
	}
	pixels := fileio.Bytes(1, config.Height, config.Width)
	if pixels == 0 || pixels/f.pixelsPerByte > source.Size() {
		return nil, fault.Errorf(fileio.ErrDamaged, "the %s claims %d × %d pixels in a file of %d bytes; it is truncated or damaged", f.name, config.Width, config.Height, source.Size())
	}
	if err := reserve.Check(pixels * bytesPerPixel(config.ColorModel)); err != nil {
		return nil, err
	}
	decoded, err := f.decode(rewound(source))
	if err != nil {
		return nil, f.explain(err)
	}
	if indexed, ok := decoded.(*image.Paletted); ok {
		return fromPaletted(indexed), nil
	}
	return &Picture{Pixels: field.FromImage(decoded), decoded: decoded}, nil
}

func fromPaletted(indexed *image.Paletted) *Picture {
	indices := field.FromSlice(indexed.Pix, indexed.Rect.Dy(), indexed.Rect.Dx())
	indices.Strides = []int{indexed.Stride, 1}
	return &Picture{Pixels: indices, Palette: paletteOf(indexed.Palette), decoded: indexed}
}

func bytesPerPixel(model color.Model) int64 {
	if _, indexed := model.(color.Palette); indexed {
		return 1
	}
	switch model {
	case color.GrayModel:
		return 1
	case color.Gray16Model:
		return 2
	case color.RGBA64Model, color.NRGBA64Model:
		return 8
	}
	return 4
}

func (f format) explain(err error) error {
	if errors.As(err, new(tiff.UnsupportedError)) {
		return beyondPlainTIFF(fmt.Sprintf("not a plain TIFF (%v)", err))
	}
	if errors.Is(err, bmp.ErrUnsupported) || errors.As(err, new(gobmp.UnsupportedError)) {
		return fmt.Errorf("it is an unusual kind of BMP (%w); convert it to PNG", err)
	}
	return fault.Errorf(fileio.ErrDamaged, "the %s is truncated or damaged (%w); copy or save it again", f.name, err)
}
