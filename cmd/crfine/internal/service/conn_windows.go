package service

import (
	"errors"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Stdio returns the link that Python set up: a pipe each way, with segments
// known by name.
func Stdio() (Conn, error) { return pipes{os.Stdin, os.Stdout}, nil }

type pipes struct {
	io.Reader
	io.Writer
}

func (pipes) Map(name string, size int) ([]byte, func() error, error) {
	// Creating a mapping whose name exists opens it, and reports that as an error.
	handle, err := windows.CreateFileMapping(windows.InvalidHandle, nil, windows.PAGE_READWRITE,
		uint32(size>>32), uint32(size), windows.StringToUTF16Ptr(name))
	if handle == 0 {
		return nil, nil, err
	}
	address, err := windows.MapViewOfFile(handle, windows.FILE_MAP_WRITE, 0, 0, uintptr(size))
	if err := errors.Join(err, windows.CloseHandle(handle)); err != nil {
		return nil, nil, err
	}
	data := unsafe.Slice((*byte)(unsafe.Add(nil, address)), size)
	return data, func() error { return windows.UnmapViewOfFile(address) }, nil
}

func isDisconnect(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}
