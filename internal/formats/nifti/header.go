// Package nifti reads and writes single-file NIfTI-1 and NIfTI-2 volumes.
//
// A file's first index varies fastest, so its arrays are (channels, Z, Y, X).
package nifti

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
)

// version says where a header keeps its fields, and how wide they are.
type version struct {
	size                    int
	magic                   string
	magicAt                 int
	dimAt, dimWidth         int
	datatypeAt              int // bitpix follows
	realWidth               int
	pixdimAt, offsetAt      int
	slopeAt                 int // the intercept follows
	unitsAt, unitsWidth     int
	codesAt, codeWidth      int // qform's, then sform's
	transformsAt, maxExtent int // quaternion, offset, then the rows of sform
}

var (
	version1 = &version{
		size: 348, magic: "n+1\x00", magicAt: 344, dimAt: 40, dimWidth: 2, datatypeAt: 70, realWidth: 4, pixdimAt: 76, offsetAt: 108,
		slopeAt: 112, unitsAt: 123, unitsWidth: 1, codesAt: 252, codeWidth: 2, transformsAt: 256, maxExtent: math.MaxInt16,
	}
	version2 = &version{
		size: 540, magic: "n+2\x00\r\n\x1a\n", magicAt: 4, dimAt: 16, dimWidth: 8, datatypeAt: 12, realWidth: 8, pixdimAt: 104, offsetAt: 168,
		slopeAt: 176, unitsAt: 500, unitsWidth: 4, codesAt: 344, codeWidth: 4, transformsAt: 352, maxExtent: math.MaxInt32,
	}
)

var datatypes = map[int64]field.DType{
	2: field.Uint8, 4: field.Int16, 8: field.Int32, 16: field.Float32, 64: field.Float64,
	256: field.Int8, 512: field.Uint16, 768: field.Uint32, 1024: field.Int64, 1280: field.Uint64,
}

const rgbDatatype = 128

// header is the raw bytes, with typed access.
type header struct {
	*version
	order binary.ByteOrder
	bytes []byte
}

// identify tells version and byte order from the first field, the header's size.
func identify(lead []byte) (h header, ok bool) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		for _, v := range []*version{version1, version2} {
			if len(lead) >= 4 && order.Uint32(lead) == uint32(v.size) {
				return header{version: v, order: order}, true
			}
		}
	}
	return header{}, false
}

func readHeader(r io.Reader) (header, error) {
	lead := make([]byte, 4)
	_, _ = io.ReadFull(r, lead) // a short read is not identified
	h, ok := identify(lead)
	if !ok {
		return h, errors.New("not a NIfTI volume")
	}
	h.bytes = append(lead, make([]byte, h.size-len(lead))...)
	if _, err := io.ReadFull(r, h.bytes[len(lead):]); err != nil {
		return h, errors.New("the NIfTI header is cut short; the file is truncated, so copy or save it again")
	}
	if string(h.bytes[h.magicAt:][:4]) != h.magic[:4] {
		return h, errors.New("it is an Analyze or two-file NIfTI header, and a single .nii or .nii.gz file is expected; convert it with nibabel")
	}
	return h, nil
}

func (h header) integer(at, width int) int64 {
	switch b := h.bytes[at:]; width {
	case 1:
		return int64(b[0])
	case 2:
		return int64(int16(h.order.Uint16(b)))
	case 4:
		return int64(int32(h.order.Uint32(b)))
	default:
		return int64(h.order.Uint64(b))
	}
}

// real returns element i of the floating-point array that starts at a place.
func (h header) real(at, i int) float64 {
	if h.realWidth == 4 {
		return float64(math.Float32frombits(h.order.Uint32(h.bytes[at+4*i:])))
	}
	return math.Float64frombits(h.order.Uint64(h.bytes[at+8*i:]))
}

// extents returns X, Y, Z and the one later axis that may be longer than 1.
func (h header) extents() ([4]int, error) {
	extents := [4]int{1, 1, 1, 1}
	axes := h.integer(h.dimAt, h.dimWidth)
	if axes < 1 || axes > 7 {
		return extents, fmt.Errorf("the NIfTI header gives %d axes, and 1 to 7 are expected; the file is damaged", axes)
	}
	for axis := range int(axes) {
		switch extent := h.integer(h.dimAt+(1+axis)*h.dimWidth, h.dimWidth); {
		case extent < 1 || extent > int64(h.maxExtent):
			return extents, fmt.Errorf("the NIfTI header gives axis %d a length of %d; the file is damaged", axis, extent)
		case axis > 3 && extent > 1 && extents[3] > 1:
			return extents, errors.New("the volume has two axes beyond X, Y and Z, and at most one, of modalities or labels, is expected; split it")
		default:
			extents[min(axis, 3)] *= int(extent)
		}
	}
	return extents, nil
}

// layout returns the array without its data, and the number of bytes in that.
func (h header) layout() (field.Array, int64, error) {
	extents, err := h.extents()
	if err != nil {
		return field.Array{}, 0, err
	}
	x, y, z, channels := extents[0], extents[1], extents[2], extents[3]
	array := field.Array{BigEndian: h.order == binary.BigEndian, Shape: []int{channels, z, y, x}}
	datatype := h.integer(h.datatypeAt, 2)
	if array.DType = datatypes[datatype]; datatype == rgbDatatype && channels == 1 {
		array.DType, array.Shape[0], array.Strides = field.Uint8, 3, []int{1, 3 * x * y, 3 * x, 3}
	} else if array.DType == 0 {
		return array, 0, fmt.Errorf("its NIfTI datatype is %d, and integers, float32, float64 or RGB are expected; convert it with nibabel", datatype)
	}

	offset := h.real(h.offsetAt, 0)
	if h.version == version2 {
		offset = float64(h.integer(h.offsetAt, 8))
	}
	if !(offset >= 0 && offset < math.MaxInt32) {
		return array, 0, fmt.Errorf("the NIfTI header puts the voxels at byte %g; the file is damaged", offset)
	}
	array.Offset = max(int(offset), h.size+4) // some writers leave it 0

	// A slope of 0 or NaN says that there is no scaling.
	if slope, intercept := h.real(h.slopeAt, 0), h.real(h.slopeAt, 1); finite(slope) && slope != 0 && (slope != 1 || intercept != 0) {
		if !finite(intercept) {
			return array, 0, fmt.Errorf("the NIfTI header scales by %g and adds %g; the file is damaged", slope, intercept)
		}
		array.Slope, array.Intercept = slope, intercept
	}
	return array, fileio.Bytes(array.DType.Size(), array.Shape...), nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func (h header) grid(shape field.Shape) *Grid {
	g := &Grid{Shape: shape, Flat: h.integer(h.dimAt, h.dimWidth) == 2, wide: h.version == version2, units: h.integer(h.unitsAt, h.unitsWidth) & 7}
	for i := range g.codes {
		g.codes[i] = h.integer(h.codesAt+i*h.codeWidth, h.codeWidth)
	}
	for i := range g.pixdim {
		g.pixdim[i] = h.real(h.pixdimAt, i)
	}
	for i := range g.transforms {
		g.transforms[i] = h.real(h.transformsAt, i)
	}
	return g
}

// Header returns what precedes the little-endian voxels of a file on this grid.
func (g *Grid) Header(dtype field.DType, channels int) []byte {
	extents := []int{g.Shape[2], g.Shape[1], g.Shape[0], channels, 1, 1, 1}
	v := version1
	if g.wide || max(extents[0], extents[1], extents[2], channels) > v.maxExtent {
		v = version2
	}
	bytes := make([]byte, v.size+4) // 4 zeros say that no extension follows
	putInteger := func(at, width int, value int64) {
		copy(bytes[at:], binary.LittleEndian.AppendUint64(nil, uint64(value))[:width])
	}
	putReals := func(at int, values ...float64) {
		for i, value := range values {
			if v.realWidth == 4 {
				putInteger(at+4*i, 4, int64(math.Float32bits(float32(value))))
			} else {
				putInteger(at+8*i, 8, int64(math.Float64bits(value)))
			}
		}
	}

	putInteger(0, 4, int64(v.size))
	copy(bytes[v.magicAt:], v.magic)
	axes := 2 + min(channels, 2)
	if g.Flat && channels == 1 {
		axes = 2
	}
	for i, dim := range append([]int{axes}, extents...) {
		putInteger(v.dimAt+i*v.dimWidth, v.dimWidth, int64(dim))
	}
	for datatype, candidate := range datatypes {
		if candidate == dtype {
			putInteger(v.datatypeAt, 2, datatype)
			putInteger(v.datatypeAt+2, 2, int64(8*dtype.Size()))
		}
	}
	if v == version1 {
		putReals(v.offsetAt, float64(len(bytes)))
	} else {
		putInteger(v.offsetAt, 8, int64(len(bytes)))
	}
	putReals(v.slopeAt, 1, 0)
	putReals(v.pixdimAt, append(g.pixdim[:], 1, 1, 1, 1)...)
	putInteger(v.unitsAt, v.unitsWidth, g.units)
	for i, code := range g.codes {
		putInteger(v.codesAt+i*v.codeWidth, v.codeWidth, code)
	}
	putReals(v.transformsAt, g.transforms[:]...)
	return bytes
}
