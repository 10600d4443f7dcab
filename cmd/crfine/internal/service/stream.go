package service

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

// A message is a little-endian uint32 length, that many bytes of JSON, and the
// bytes of each array that lies in no segment, in order.

// request is a message from Python: a call, or what a reply asked for.
type request struct {
	Call   string          `json:"call"`
	Args   json.RawMessage `json:"args"`
	Arrays []array         `json:"arrays"`
	// Threads is 0 for an even share of the cores among the Busy helpers of one
	// Python process.
	Threads int `json:"threads"`
	Busy    int `json:"busy"`
	// Segments are new to this helper. Drop names the segments and cached
	// objects that Python no longer has.
	Segments []announcement `json:"segments"`
	Drop     []int          `json:"drop"`
	// Granted is a segment for an output: the answer to a reply's Need, or else an
	// offer that saves asking.
	Granted int `json:"granted"`
}

type announcement struct {
	ID     int    `json:"id"`
	Name   string `json:"name"`
	Size   int    `json:"size"`
	mapped segment
}

// reply is a message to Python: the end of a call, a plea for Need bytes, or an
// errand that Ask names, with Result and Arrays as its arguments.
type reply struct {
	// Cores and Budget come with the greeting. They are what a call takes by default.
	Cores  int     `json:"cores,omitempty"`
	Budget int64   `json:"budget,omitempty"`
	Ask    string  `json:"ask,omitempty"`
	Need   int     `json:"need,omitempty"`
	Result any     `json:"result"`
	Arrays []array `json:"arrays,omitempty"`
	// Error blames the input, and Fault this program.
	Error string `json:"error,omitempty"`
	Fault string `json:"fault,omitempty"`
}

type array struct {
	Name      string `json:"name"`
	DType     string `json:"dtype"`
	BigEndian bool   `json:"big_endian,omitempty"`
	Shape     []int  `json:"shape"`
	Strides   []int  `json:"strides,omitempty"`
	Size      int    `json:"size"`
	// Segment holds the array from its first byte. 0 is the stream.
	Segment int `json:"segment"`
	// Unless Piece is 0 the array has not come. Python reads boxes of it when
	// asked, of at most so many elements.
	Piece  int `json:"piece,omitempty"`
	inline []byte
}

// inlineLimit is the size up to which a copy through the stream costs less than
// asking for a segment.
const inlineLimit = 128 << 10

// maxHeader leaves room for a compatibility matrix of 3,000 labels.
const maxHeader = 256 << 20

type stream struct {
	conn     Conn
	reader   *bufio.Reader
	writer   *bufio.Writer
	requests chan *request
}

func newStream(conn Conn) *stream {
	return &stream{conn, bufio.NewReaderSize(conn, inlineLimit), bufio.NewWriterSize(conn, inlineLimit), make(chan *request)}
}

// listen reads without pause, which is how Python's end is noticed mid-call.
func (s *stream) listen() error {
	for {
		r, err := s.read()
		if err != nil {
			return err
		}
		s.requests <- r
	}
}

func (s *stream) read() (*request, error) {
	var length uint32
	if err := binary.Read(s.reader, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	header, err := s.readBytes(int(length))
	if err != nil {
		return nil, err
	}
	r := new(request)
	if err := json.Unmarshal(header, r); err != nil {
		return nil, fmt.Errorf("malformed request: %w", err)
	}
	for i, a := range r.Arrays {
		if a.Segment == 0 {
			if r.Arrays[i].inline, err = s.readBytes(a.Size); err != nil {
				return nil, err
			}
		}
	}
	for i := range r.Segments {
		added := &r.Segments[i]
		if added.mapped.data, added.mapped.unmap, err = s.conn.Map(added.Name, added.Size); err != nil {
			return nil, fmt.Errorf("mapping %d bytes of shared memory: %w", added.Size, err)
		}
	}
	return r, nil
}

func (s *stream) readBytes(size int) ([]byte, error) {
	if size < 0 || size > maxHeader {
		return nil, fmt.Errorf("a message has a part of %d bytes; the limit is %d", size, maxHeader)
	}
	data := aligned(size)
	_, err := io.ReadFull(s.reader, data)
	return data, err
}

// aligned returns bytes that can be viewed as any kind of number.
func aligned(size int) []byte { return make([]byte, (size+7)&^7)[:size] }

func (s *stream) send(r reply) error {
	header, err := json.Marshal(r)
	if err != nil {
		return s.send(reply{Fault: "the result cannot be sent: " + err.Error()})
	}
	// A bufio.Writer keeps its first error for Flush.
	_ = binary.Write(s.writer, binary.LittleEndian, uint32(len(header)))
	_, _ = s.writer.Write(header)
	for _, a := range r.Arrays {
		_, _ = s.writer.Write(a.inline)
	}
	return s.writer.Flush()
}
