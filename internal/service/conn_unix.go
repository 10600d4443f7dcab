//go:build unix

package service

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// mostDescriptors is above what Linux lets one message carry.
const mostDescriptors = 256

// Stdio returns the link that Python set up: a socket as standard input, which
// also carries the segments' descriptors.
func Stdio() Conn {
	return &socket{Writer: os.Stdin, control: make([]byte, unix.CmsgSpace(4*mostDescriptors))}
}

type socket struct {
	io.Writer
	control     []byte
	descriptors []int
}

func (s *socket) Read(p []byte) (int, error) {
	n, controlSize, _, _, err := unix.Recvmsg(unix.Stdin, p, s.control, 0)
	switch {
	case errors.Is(err, unix.EINTR):
		return s.Read(p)
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(s.control[:controlSize])
	for _, message := range messages {
		descriptors, err := unix.ParseUnixRights(&message)
		if err != nil {
			return n, err
		}
		s.descriptors = append(s.descriptors, descriptors...)
	}
	return n, err
}

func (s *socket) Map(_ string, size int) ([]byte, func() error, error) {
	if len(s.descriptors) == 0 {
		return nil, nil, errors.New("no descriptor came with the segment")
	}
	descriptor := s.descriptors[0]
	s.descriptors = s.descriptors[1:]
	data, err := unix.Mmap(descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return data, func() error { return unix.Munmap(data) }, errors.Join(err, unix.Close(descriptor))
}

func isDisconnect(err error) bool {
	return errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET)
}
