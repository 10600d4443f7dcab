package service

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/formats/npy"
)

// Call is one request as its handler sees it. Its arrays are Python's memory:
// inputs must not be changed, and none may be kept once the handler returns.
// Output and Cached serve one goroutine at a time.
type Call struct {
	server  *server
	request *request
	outputs []array
	// errand is held while Python runs one, and for as long as its answer is in use.
	errand sync.Mutex
}

// Args decodes the call's JSON arguments. An unknown key is an error.
func (c *Call) Args(into any) error {
	decoder := json.NewDecoder(bytes.NewReader(c.request.Args))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// Has reports whether the call came with an array of this name.
func (c *Call) Has(name string) bool {
	_, _, err := c.input(name)
	return err == nil
}

// Array returns an input as the user gave it, of any type and layout.
func (c *Call) Array(name string) (field.Array, error) {
	a, data, err := c.input(name)
	if err != nil {
		return field.Array{}, err
	}
	dtype, err := npy.ParseDType(a.DType)
	if err != nil {
		return field.Array{}, fmt.Errorf("%s: %w", name, err)
	}
	if a.Piece > 0 {
		return field.Remote(dtype, a.Shape, a.Piece, c.fetcher(name)), nil
	}
	return field.Array{DType: dtype, BigEndian: a.BigEndian, Shape: a.Shape, Strides: a.Strides, Data: data}, nil
}

// element is a type of the arrays that calls exchange as slices.
type element interface {
	uint8 | uint16 | int32 | float32 | float64
}

// Input returns, without a copy, an input that Python made with
// np.ascontiguousarray(x, dtype), and its shape.
func Input[T element](c *Call, name string) (values []T, shape []int, err error) {
	a, data, err := c.input(name)
	if err != nil {
		return nil, nil, err
	}
	if a.DType != dtypeOf[T]() || a.Strides != nil || a.BigEndian {
		return nil, nil, fmt.Errorf("%s: found %s with strides %v, expected %s in C order", name, a.DType, a.Strides, dtypeOf[T]())
	}
	return view[T](data), a.Shape, nil
}

// Output adds an array to the reply, and returns its memory for the handler to
// fill. Its contents start arbitrary.
func Output[T element](c *Call, name string, shape ...int) []T {
	a := array{Name: name, DType: dtypeOf[T](), Shape: append([]int{}, shape...)}
	a.Size = field.Shape(shape).Pixels() * int(unsafe.Sizeof(*new(T)))
	if a.Size <= inlineLimit {
		a.inline = aligned(a.Size)
	} else if offered := c.request.Granted; a.Size <= len(c.server.segments[offered].data) {
		a.Segment, c.request.Granted = offered, 0
	} else {
		// If this fails Python is gone, and Serve is about to return.
		_ = c.server.stream.send(reply{Need: a.Size})
		a.Segment = c.server.receive().Granted
	}
	c.outputs = append(c.outputs, a)
	return view[T](c.bytesOf(a))
}

func (c *Call) input(name string) (array, []byte, error) {
	i := slices.IndexFunc(c.request.Arrays, func(a array) bool { return a.Name == name })
	if i < 0 {
		return array{}, nil, fmt.Errorf("%s is missing", name)
	}
	return c.request.Arrays[i], c.bytesOf(c.request.Arrays[i]), nil
}

func (c *Call) bytesOf(a array) []byte {
	if a.Segment == 0 {
		return a.inline
	}
	return c.server.segments[a.Segment].data[:a.Size:a.Size]
}

func view[T element](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(*new(T))))
}

func dtypeOf[T element]() string { return field.FromSlice[T](nil).DType.String() }
