package picture

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/bep/imagemeta"

	"github.com/crfine/crfine/internal/fileio"
)

// GeoAdvice sends the user to the tool that is built on GDAL.
const GeoAdvice = "use crfine-geo (crfine.geo.refine in Python, from the package's geo extra), which reads any TIFF and writes GeoTIFF"

func beyondPlainTIFF(what string) error { return fmt.Errorf("it is %s; %s", what, GeoAdvice) }

// decodeTIFF first refuses what the library would read wrongly or in part.
func decodeTIFF(source Source, reserve fileio.Reserve) (*Picture, error) {
	tags := readTags(rewound(source), imagemeta.TIFF,
		"Orientation", "PhotometricInterpretation", "SamplesPerPixel", "PlanarConfiguration", "ExtraSamples", "PixelScale", "ModelTiePoint", "ModelTransform", "GeoTiffDirectory")
	for _, name := range []string{"PixelScale", "ModelTiePoint", "ModelTransform", "GeoTiffDirectory"} {
		if _, found := tags[name]; found {
			return nil, beyondPlainTIFF("a GeoTIFF")
		}
	}
	const inks, separatePlanes = 5, 2
	switch bands := tags["SamplesPerPixel"]; {
	case tags["PhotometricInterpretation"] == inks:
		return nil, errors.New("it is a CMYK TIFF, and CMYK is read only from JPEG; convert it to RGB")
	case bands > 4 || bands == 4 && tags["ExtraSamples"] == 0:
		return nil, beyondPlainTIFF(fmt.Sprintf("a TIFF of %d bands", bands))
	case bands > 1 && tags["PlanarConfiguration"] == separatePlanes:
		return nil, beyondPlainTIFF("a TIFF with its bands in separate planes")
	case hasSecondPage(source):
		return nil, errors.New("it is a TIFF of several pages, and one is expected; save a stack as .npy or NIfTI, or use crfine-geo for a raster with overviews")
	}
	p, err := tiffFormat.read(source, reserve)
	if err != nil {
		return nil, err
	}
	p.Orientation = Orientation(tags["Orientation"])
	return p, nil
}

// hasSecondPage looks at the link that follows the first page's 12-byte tags.
func hasSecondPage(source Source) bool {
	word := func(at int64) []byte {
		b := make([]byte, 4)
		_, _ = source.ReadAt(b, at) // past the end is as good as no link
		return b
	}
	var order binary.ByteOrder = binary.LittleEndian
	if word(0)[0] == 'M' {
		order = binary.BigEndian
	}
	page := int64(order.Uint32(word(4)))
	return order.Uint32(word(page+2+12*int64(order.Uint16(word(page))))) != 0
}
