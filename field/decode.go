package field

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"unsafe"

	"github.com/x448/float16"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
)

const (
	// taskElements is the work in one parallel task: enough to hide its cost, and within L2.
	taskElements = 1 << 16
	// readBytes is the most that one read takes from a file, and gapBytes the
	// longest run of unwanted bytes that is cheaper to read than to skip.
	readBytes, gapBytes = 1 << 20, 4096
)

// Float32 returns the elements in C order. They share the array's memory if
// they are already so laid out, and must not be written to.
func (a Array) Float32(ctx context.Context, threads int) ([]float32, error) {
	if err := a.Check(); err != nil {
		return nil, err
	}
	if values := a.native(); values != nil {
		return values, nil
	}
	values := make([]float32, Shape(a.Shape).Pixels())
	return values, a.decode(ctx, values, threads)
}

// native returns the array's own memory if that holds float32 in C order, or else nil.
func (a Array) native() []float32 {
	if a.DType != Float32 || a.BigEndian != hostIsBigEndian || a.inFile() || a.scaled() {
		return nil
	}
	packed := Array{DType: a.DType, Shape: a.Shape}.strides()
	for axis, stride := range a.strides() {
		if stride != packed[axis] && a.Shape[axis] > 1 {
			return nil
		}
	}
	first := unsafe.Pointer(&a.Data[a.Offset])
	if uintptr(first)%4 != 0 {
		return nil
	}
	return unsafe.Slice((*float32)(first), Shape(a.Shape).Pixels())
}

// decoded returns the elements in C order, in a buffer from the pool.
func (a Array) decoded(ctx context.Context, threads int) ([]float32, error) {
	values := pool.Get[float32](Shape(a.Shape).Pixels())
	return values, a.decode(ctx, values, threads)
}

// piece is a box of an array, with the place of its first element in the decoded whole.
type piece struct {
	Array
	at int
}

// halves cuts a piece across an axis.
func (p piece) halves(steps []int, axis int) (front, back piece) {
	origin, shape := make([]int, len(p.Shape)), slices.Clone(p.Shape)
	shape[axis] /= 2
	front = piece{p.Crop(origin, shape), p.at}
	origin[axis], shape[axis] = shape[axis], p.Shape[axis]-shape[axis]
	return front, piece{p.Crop(origin, shape), p.at + origin[axis]*steps[axis]}
}

// slowestAxis is the one to cut across, for halves that are compact in memory.
func (a Array) slowestAxis() int {
	slowest := -1
	for axis, stride := range a.Strides {
		if a.Shape[axis] > 1 && (slowest < 0 || abs(stride) > abs(a.Strides[slowest])) {
			slowest = axis
		}
	}
	return max(slowest, 0)
}

func abs(x int) int { return max(x, -x) }

// pieces cuts a piece into parts of no more than so many elements.
func (p piece) pieces(steps []int, elements int) []piece {
	if Shape(p.Shape).Pixels() <= elements {
		return []piece{p}
	}
	front, back := p.halves(steps, p.slowestAxis())
	return append(front.pieces(steps, elements), back.pieces(steps, elements)...)
}

// whole returns the array as a piece with strides, and the steps of its axes once decoded.
func (a Array) whole() (piece, []int) {
	if len(a.Shape) == 0 {
		a.Shape, a.Strides = []int{1}, nil
	}
	a.Strides = a.strides()
	return piece{Array: a}, Array{DType: Uint8, Shape: a.Shape}.strides()
}

// decode writes the elements to dst in C order.
func (a Array) decode(ctx context.Context, dst []float32, threads int) error {
	whole, steps := a.whole()
	return whole.inMemory(steps, func(part piece) error {
		pieces := part.pieces(steps, taskElements)
		return parallel.Try(ctx, threads, len(pieces), func(_, i int) error { return pieces[i].decodeInto(dst, steps) })
	})
}

// scan shows visit every element, in bounded memory and in no particular order.
// Calls that overlap have different worker numbers.
func (a Array) scan(ctx context.Context, threads int, visit func(worker int, values []float32, p piece)) error {
	whole, steps := a.whole()
	return whole.inMemory(steps, func(p piece) error { return p.scanParts(ctx, steps, threads, visit) })
}

func (p piece) scanParts(ctx context.Context, steps []int, threads int, visit func(worker int, values []float32, p piece)) error {
	// Two levels of cutting keep the list of pieces short for any array.
	parts := p.pieces(steps, taskElements<<8)
	for _, part := range parts {
		pieces := part.pieces(steps, taskElements)
		err := parallel.Try(ctx, threads, len(pieces), func(worker, i int) error {
			values := pool.Get[float32](Shape(pieces[i].Shape).Pixels())
			defer pool.Put(values)
			alone, steps := pieces[i].whole()
			if err := alone.decodeInto(values, steps); err != nil {
				return err
			}
			visit(worker, values, pieces[i])
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p piece) decodeInto(dst []float32, steps []int) error {
	if !p.inFile() {
		p.decodeRows(dst[p.at:], steps, p.Offset, 0)
		return nil
	}
	low, high := p.span()
	wanted, stride := Shape(p.Shape).Pixels()*p.DType.Size(), abs(p.Strides[p.slowestAxis()])
	worthReading := 2 * wanted
	if stride <= 4*gapBytes { // a call for each of a tile's rows would cost more
		worthReading = 8 * wanted
	}
	if sparse := high-low > worthReading && stride > gapBytes; sparse || high-low > readBytes {
		front, back := p.halves(steps, p.slowestAxis())
		if err := front.decodeInto(dst, steps); err != nil {
			return err
		}
		return back.decodeInto(dst, steps)
	}
	p.Data = pool.Get[byte](high - low)
	defer pool.Put(p.Data)
	if n, err := p.File.ReadAt(p.Data, int64(low)); n < len(p.Data) {
		return badInput("reading bytes %d to %d of the array's file, which may be truncated: %w", low, high, err)
	}
	p.Offset -= low
	return p.decodeInto(dst, steps)
}

// decodeRows converts the elements at and below an axis, the first of which is at offset.
func (a *Array) decodeRows(dst []float32, steps []int, offset, axis int) {
	if axis < len(a.Shape)-1 {
		for i := range a.Shape[axis] {
			a.decodeRows(dst[i*steps[axis]:], steps, offset+i*a.Strides[axis], axis+1)
		}
		return
	}
	row := dst[:a.Shape[axis]]
	data, stride := a.Data, a.Strides[axis]
	if size := a.DType.Size(); size > 1 && a.BigEndian != hostIsBigEndian {
		data = pool.Get[byte](len(row) * size)
		defer pool.Put(data)
		for j := range row {
			for b := range size {
				data[j*size+b] = a.Data[offset+j*stride+size-1-b]
			}
		}
		offset, stride = 0, size
	}
	converters[a.DType](row, data, offset, stride)
	if a.scaled() {
		for j, v := range row {
			row[j] = float32(a.Slope*float64(v) + a.Intercept)
		}
	}
}

var converters = [...]func(dst []float32, data []byte, offset, stride int){
	Bool: convertBool, Uint8: convertBytes, Int8: convert[int8], Uint16: convert[uint16], Int16: convert[int16],
	Uint32: convert[uint32], Int32: convert[int32], Uint64: convert[uint64], Int64: convert[int64],
	Float16: convertFloat16, Float32: convertFloat32, Float64: convert[float64],
}

// convert reads a row in the host's byte order, at any alignment. Checking its
// two ends spares a check for each element.
func convert[T uint8 | int8 | uint16 | int16 | uint32 | int32 | uint64 | int64 | float32 | float64](dst []float32, data []byte, offset, stride int) {
	last := offset + (len(dst)-1)*stride
	_, _ = data[min(offset, last)], data[max(offset, last)+int(unsafe.Sizeof(T(0)))-1]
	first := unsafe.Pointer(&data[offset])
	for j := range dst {
		dst[j] = float32(*(*T)(unsafe.Add(first, j*stride)))
	}
}

var byteValues = func() (values [256]float32) {
	for i := range values {
		values[i] = float32(i)
	}
	return values
}()

// convertBytes looks values up, four at a time, which is twice as fast as converting them.
func convertBytes(dst []float32, data []byte, offset, stride int) {
	last := offset + (len(dst)-1)*stride
	_, _ = data[min(offset, last)], data[max(offset, last)]
	first, values, j := unsafe.Pointer(&data[offset]), &byteValues, 0
	for ; j+4 <= len(dst); j += 4 {
		at, four := unsafe.Add(first, j*stride), (*[4]float32)(dst[j:])
		four[0], four[1] = values[*(*byte)(at)], values[*(*byte)(unsafe.Add(at, stride))]
		four[2], four[3] = values[*(*byte)(unsafe.Add(at, 2*stride))], values[*(*byte)(unsafe.Add(at, 3*stride))]
	}
	for ; j < len(dst); j++ {
		dst[j] = values[data[offset+j*stride]]
	}
}

func convertFloat32(dst []float32, data []byte, offset, stride int) {
	if stride == 4 {
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&dst[0])), 4*len(dst)), data[offset:offset+4*len(dst)])
		return
	}
	convert[float32](dst, data, offset, stride)
}

func convertBool(dst []float32, data []byte, offset, stride int) {
	for j := range dst {
		dst[j] = float32(min(data[offset+j*stride], 1))
	}
}

var halfFloats = sync.OnceValue(func() *[1 << 16]float32 {
	table := new([1 << 16]float32)
	for bits := range table {
		table[bits] = float16.Frombits(uint16(bits)).Float32()
	}
	return table
})

func convertFloat16(dst []float32, data []byte, offset, stride int) {
	table := halfFloats()
	for j := range dst {
		dst[j] = table[binary.NativeEndian.Uint16(data[offset+j*stride:])]
	}
}
