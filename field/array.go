package field

import (
	"encoding/binary"
	"io"
	"slices"
	"unsafe"
)

// Array is an n-dimensional array as a file or NumPy holds it. It is never
// written to. Element (i, j, …) starts at byte Offset + i*Strides[0] +
// j*Strides[1] + … of Data.
type Array struct {
	DType     DType
	BigEndian bool
	Shape     []int
	// Strides are in bytes, and may be 0 or negative. Nil means C order.
	Strides []int
	Offset  int
	Data    []byte
	// File stands in for Data if that is nil. Only the parts in use are read.
	File io.ReaderAt
	// Unless Slope is 0, a stored x stands for Slope*x + Intercept.
	Slope, Intercept float64
	// Grey marks the pixels of a grey picture, which may be either labels or
	// probabilities.
	Grey bool

	remote *remote
}

var hostIsBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// FromSlice returns a C-order array that shares data's memory.
func FromSlice[T bool | uint8 | int8 | uint16 | int16 | uint32 | int32 | uint64 | int64 | int | float32 | float64](data []T, shape ...int) Array {
	var zero T
	size := int(unsafe.Sizeof(zero))
	var dtype DType
	switch any(zero).(type) {
	case bool:
		dtype = Bool
	case uint8, uint16, uint32, uint64:
		dtype = [...]DType{1: Uint8, 2: Uint16, 4: Uint32, 8: Uint64}[size]
	case float32, float64:
		dtype = [...]DType{4: Float32, 8: Float64}[size]
	default:
		dtype = [...]DType{1: Int8, 2: Int16, 4: Int32, 8: Int64}[size]
	}
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*size)
	return Array{DType: dtype, BigEndian: hostIsBigEndian, Shape: slices.Clone(shape), Data: bytes}
}

// Array returns the field as an array of shape (Channels, Shape…) that shares its memory.
func (f *Field) Array() Array {
	return FromSlice(f.Data, append([]int{f.Channels}, f.Shape...)...)
}

// Check reports whether the array is well formed, and all its elements lie within Data.
func (a Array) Check() error {
	if a.DType.Size() == 0 {
		return badInput("the array is missing, or has no element type")
	}
	if err := checkShape(a.Shape); err != nil {
		return err
	}
	if a.Strides != nil && len(a.Strides) != len(a.Shape) {
		return badInput("an array of shape %v has %d strides; expected one per axis", Shape(a.Shape), len(a.Strides))
	}
	const farthest = 1 << 50 // keeps the sums in span from overflowing
	for axis, stride := range a.Strides {
		if limit := farthest / a.Shape[axis]; stride > limit || stride < -limit {
			return badInput("an array's stride of %d bytes is out of range", stride)
		}
	}
	low, high := a.span()
	if low < 0 || a.Offset > farthest || (high > len(a.Data) && !a.inFile()) {
		return badInput("a %v array of shape %v needs bytes %d to %d, but has %d", a.DType, Shape(a.Shape), low, high, len(a.Data))
	}
	return nil
}

func checkShape(shape Shape) error {
	elements := 1
	for _, extent := range shape {
		if extent < 1 {
			return badInput("an array of shape %v is empty", shape)
		}
		if extent > maxElements/elements {
			return badInput("an array of shape %v is past the limit of 2^40 elements", shape)
		}
		elements *= extent
	}
	return nil
}

// inFile reports whether the elements have yet to be read, from File or as [Remote] says.
func (a Array) inFile() bool { return a.Data == nil && (a.File != nil || a.remote != nil) }

func (a Array) scaled() bool { return a.Slope != 0 && (a.Slope != 1 || a.Intercept != 0) }

// strides returns a copy of the strides, spelled out.
func (a Array) strides() []int {
	if a.Strides != nil {
		return slices.Clone(a.Strides)
	}
	strides := make([]int, len(a.Shape))
	step := a.DType.Size()
	for axis := len(a.Shape) - 1; axis >= 0; axis-- {
		strides[axis] = step
		step *= a.Shape[axis]
	}
	return strides
}

// span returns the range of bytes that the elements occupy.
func (a Array) span() (low, high int) {
	low, high = a.Offset, a.Offset+a.DType.Size()
	for axis, stride := range a.strides() {
		reach := stride * (a.Shape[axis] - 1)
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	return low, high
}

// newAxis, given to view, inserts an axis of extent 1.
const newAxis = -1

// view returns the array with the given axes, in that order. Axes left out stay at index 0.
func (a Array) view(axes []int) Array {
	shape, strides := a.Shape, a.strides()
	a.Shape, a.Strides = make([]int, len(axes)), make([]int, len(axes))
	for i, axis := range axes {
		if a.Shape[i] = 1; axis != newAxis {
			a.Shape[i], a.Strides[i] = shape[axis], strides[axis]
		}
	}
	return a
}

// channel returns a view of one channel of an array with the axes (channels, grid…), which it keeps.
func (a Array) channel(k int) Array {
	origin := make([]int, len(a.Shape))
	origin[0] = k
	return a.Crop(origin, append(Shape{1}, a.Shape[1:]...))
}

// Crop returns a view of a box in the array's last len(shape) axes, which the box must lie within.
func (a Array) Crop(origin []int, shape Shape) Array {
	a.Shape, a.Strides = slices.Clone(a.Shape), a.strides()
	first := len(a.Shape) - len(shape)
	for axis, extent := range shape {
		a.Offset += origin[axis] * a.Strides[first+axis]
		a.Shape[first+axis] = extent
	}
	return a
}

// Every returns a view of each step-th element along the array's last axes, as a[..., ::step, ::step] would.
func (a Array) Every(step []int) Array {
	a.Shape, a.Strides = slices.Clone(a.Shape), a.strides()
	first := len(a.Shape) - len(step)
	for axis, by := range step {
		a.Shape[first+axis] = (a.Shape[first+axis] + by - 1) / by
		a.Strides[first+axis] *= by
	}
	return a
}

// Clone returns an array that does not share Data. File is still shared.
func (a Array) Clone() Array {
	a.Shape, a.Strides = slices.Clone(a.Shape), slices.Clone(a.Strides)
	if !a.inFile() && a.Check() == nil {
		low, high := a.span()
		a.Data, a.Offset = slices.Clone(a.Data[low:high]), a.Offset-low
	}
	return a
}
