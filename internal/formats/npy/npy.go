package npy

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
)

// Layout reads the header of a .npy stream of so many bytes. The array has no
// Data yet, and its Offset is where the data starts in the stream.
func Layout(r io.Reader, size int64) (field.Array, error) {
	array, offset, err := readHeader(r)
	if err != nil {
		return field.Array{}, err
	}
	if claimed, held := dataSize(array), size-int64(offset); claimed > held {
		return field.Array{}, fileio.Truncated(claimed, held)
	}
	array.Offset = offset
	return array, nil
}

func dataSize(array field.Array) int64 { return fileio.Bytes(array.DType.Size(), array.Shape...) }

// Decode reads the array in a .npy stream of so many bytes.
func Decode(r io.Reader, size int64, reserve fileio.Reserve) (field.Array, error) {
	array, err := Layout(r, size)
	if err != nil {
		return field.Array{}, err
	}
	if err := reserve.Check(dataSize(array)); err != nil {
		return field.Array{}, err
	}
	array.Offset, array.Data = 0, make([]byte, dataSize(array))
	if _, err := io.ReadFull(r, array.Data); err != nil {
		return field.Array{}, fmt.Errorf("its data is damaged: %w", err)
	}
	return array, nil
}

func readFile[T any](path string, decode func(*os.File, int64) (T, error)) (contents T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return contents, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return contents, err
	}
	if contents, err = decode(file, info.Size()); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return contents, err
}

// Encode writes an array, which must be in memory and in C order.
func Encode(w io.Writer, array field.Array) error {
	size := dataSize(array)
	if array.Strides != nil || size > int64(len(array.Data)-array.Offset) {
		return errors.New("only a whole array in C order can be written as .npy")
	}
	byteOrder := "<"
	if array.BigEndian {
		byteOrder = ">"
	}
	if _, err := w.Write(header(byteOrder, array.DType, array.Shape, "False")); err != nil {
		return err
	}
	_, err := w.Write(array.Data[array.Offset:][:size])
	return err
}
