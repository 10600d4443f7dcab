// Package npy reads and writes NumPy's .npy arrays and .npz archives.
package npy

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/crfine/crfine/field"
)

// Magic starts every .npy file.
const Magic = "\x93NUMPY"

const (
	maxHeader = 1 << 16
	maxAxes   = 8
)

// The header is a Python dict with three keys, in any order and quoting.
var (
	descrEntry = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]*)['"]`)
	orderEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

var errShortHeader = errors.New("the .npy header is cut short; the file is truncated, so copy or save it again")

// readHeader returns the array without its data, and the header's length.
func readHeader(r io.Reader) (field.Array, int, error) {
	var lead [len(Magic) + 2 + 4]byte
	n, _ := io.ReadFull(r, lead[:len(lead)-2]) // a short read is judged below
	if n == 0 || !strings.HasPrefix(Magic, string(lead[:min(n, len(Magic))])) {
		return field.Array{}, 0, errors.New("not a NumPy .npy file; save the array with numpy.save")
	}
	switch version := lead[len(Magic)]; {
	case n < len(lead)-2:
		return field.Array{}, 0, errShortHeader
	case version == 2 || version == 3:
		if _, err := io.ReadFull(r, lead[n:]); err != nil {
			return field.Array{}, 0, errShortHeader
		}
		n = len(lead)
	case version != 1:
		return field.Array{}, 0, fmt.Errorf("the .npy format version is %d; versions 1 to 3 are supported", version)
	}
	length := binary.LittleEndian.Uint32(lead[len(Magic)+2:])
	if length > maxHeader {
		return field.Array{}, 0, fmt.Errorf("the .npy header claims %d bytes, and at most %d are expected; the file is damaged", length, maxHeader)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return field.Array{}, 0, errShortHeader
	}
	array, err := parseHeader(string(text))
	return array, n + len(text), err
}

func parseHeader(text string) (field.Array, error) {
	descr, order, shape := descrEntry.FindStringSubmatch(text), orderEntry.FindStringSubmatch(text), shapeEntry.FindStringSubmatch(text)
	switch {
	case order == nil || shape == nil:
		return field.Array{}, errors.New("the .npy header lacks its order or shape; the file is damaged")
	case descr == nil:
		return field.Array{}, errors.New("it holds a structured array; save a plain array of numbers")
	case strings.HasPrefix(descr[2], "O"):
		return field.Array{}, errors.New("it holds pickled Python objects, such as a dict or a ragged list, which are never loaded; save a plain array of numbers")
	}
	dtype, bigEndian, err := parseDescr(cmp.Or(descr[1], "=") + descr[2])
	if err != nil {
		return field.Array{}, fmt.Errorf("its dtype is %q, and bool, an integer or a float of 16 to 64 bits is expected; convert it with astype(\"float32\")", descr[1]+descr[2])
	}
	array := field.Array{DType: dtype, BigEndian: bigEndian, Shape: []int{}}
	for _, word := range strings.Fields(strings.ReplaceAll(shape[1], ",", " ")) {
		extent, err := strconv.Atoi(strings.TrimSuffix(word, "L")) // Python 2 wrote 375L
		if err != nil || extent < 0 || len(array.Shape) == maxAxes {
			return field.Array{}, fmt.Errorf("its shape is (%.80s), and up to %d whole numbers are expected", shape[1], maxAxes)
		}
		array.Shape = append(array.Shape, extent)
	}
	if order[1] == "True" {
		array.Strides = fortranStrides(array.Shape, dtype.Size())
	}
	return array, nil
}

func fortranStrides(shape []int, stride int) []int {
	strides := make([]int, len(shape))
	for axis, extent := range shape {
		strides[axis] = stride
		stride *= extent
	}
	return strides
}

// Header returns what precedes the data of a little-endian array in C order. If
// reversed, NumPy will see the same data with its axes in reverse order.
func Header(dtype field.DType, shape []int, reversed bool) []byte {
	if !reversed {
		return header("<", dtype, shape, "False")
	}
	shape = slices.Clone(shape)
	slices.Reverse(shape)
	return header("<", dtype, shape, "True")
}

func header(byteOrder string, dtype field.DType, shape []int, fortranOrder string) []byte {
	code := fmt.Sprint(dtype.String()[:1], dtype.Size()) // float32 is f4
	if dtype.Size() == 1 {
		byteOrder = "|"
	}
	var extents strings.Builder
	for _, extent := range shape {
		fmt.Fprintf(&extents, "%d, ", extent)
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': %s, 'shape': (%s), }", byteOrder, code, fortranOrder, extents.String())
	// The data starts at a multiple of 64 bytes, after a newline.
	text += strings.Repeat(" ", 63-(len(Magic)+4+len(text))%64) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(len(text))), text...)
}
