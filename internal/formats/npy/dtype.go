package npy

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
)

// ParseDType returns the type with a NumPy name such as "float16".
func ParseDType(name string) (field.DType, error) {
	for t := field.Bool; t <= field.Float64; t++ {
		if t.String() == name {
			return t, nil
		}
	}
	return 0, fault.Errorf(field.ErrInput, "elements of type %q are not supported; convert them to float32 or an integer type", name)
}

// parseDescr returns the type and byte order of a NumPy type string such as "<f4".
func parseDescr(descr string) (t field.DType, bigEndian bool, err error) {
	codes := []string{"", "b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"}
	if i := slices.Index(codes, strings.TrimLeft(descr, "<>|=")); i > 0 {
		return field.DType(i), descr[0] == '>' || (descr[0] != '<' && binary.NativeEndian.Uint16([]byte{0, 1}) == 1), nil
	}
	_, err = ParseDType(descr)
	return 0, false, cmp.Or(err, fault.Errorf(field.ErrInput, "%q is not a NumPy type string", descr))
}
