//go:build unix

package service

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// mostDescriptors is above what Linux lets one message carry.
const mostDescriptors = 256

// Stdio returns the link that Python set up: a socket as standard input, which
// also carries the segments' descriptors.
func Stdio() (Conn, error) {
	// Unlike a blocking read, a polled one leaves its core to the work.
	conn, err := net.FileConn(os.Stdin)
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(errors.New("serve is for the Python package to start"), err)
	}
	return &socket{UnixConn: unixConn, control: make([]byte, unix.CmsgSpace(4*mostDescriptors))}, nil
}

type socket struct {
	*net.UnixConn
	control     []byte
	descriptors []int
}

func (s *socket) Read(p []byte) (int, error) {
	n, controlSize, _, _, err := s.ReadMsgUnix(p, s.control)
	if err != nil {
		return 0, err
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
