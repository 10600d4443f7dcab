package formats

import (
	"io"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/picture"
)

// Spool keeps a mask that comes in windows, for work that has to see across their
// seams. Unless the first window is the whole, that takes a scratch file.
type Spool struct {
	// Mask is whole once every window has been added.
	Mask field.Array

	beside  string
	scratch *fileio.Draft
}

// NewSpool starts a mask whose scratch file would lie beside a path. End with [Spool.Close].
func NewSpool(beside string, shape field.Shape) *Spool {
	return &Spool{Mask: field.FromSlice[field.Label](nil, shape...), beside: beside}
}

// Add stores a copy of a window.
func (s *Spool) Add(window field.Window, ids []field.Label) (err error) {
	raw := field.FromSlice(ids, len(ids)).Data
	if window.Shape.Equal(s.Mask.Shape) {
		s.Mask.Data = slices.Clone(raw)
		return nil
	}
	if s.scratch == nil {
		if s.scratch, err = fileio.NewDraft(s.beside, false); err != nil {
			return err
		}
		s.Mask.Data, s.Mask.File = nil, s.scratch
	}
	layout := Writer{shape: s.Mask.Shape, channels: 1, pixelBytes: s.Mask.DType.Size()}
	return s.scratch.Explain(layout.scatter(s.scratch, 0, window, raw))
}

// Close deletes the scratch file. A nil Spool has none.
func (s *Spool) Close() {
	if s != nil && s.scratch != nil {
		s.scratch.Discard()
	}
}

// EncodePicture writes an RGB or RGBA PNG, of 3 or 4 bands, without holding it. It has
// draw fill some whole rows at a time, from the row top.
func EncodePicture(to io.Writer, shape field.Shape, bands int, draw func(pixels []uint8, top int) error) error {
	const stripBytes, leastRows = 1 << 20, 64
	rowBytes := shape[1] * bands
	s := &strips{draw: draw, height: shape[0], rowBytes: rowBytes}
	s.buffer = pool.Get[uint8](rowBytes * min(s.height, max(1, stripBytes/rowBytes/leastRows)*leastRows))
	defer pool.Put(s.buffer)
	return picture.PNG{Height: shape[0], Width: shape[1], PixelBytes: bands}.Encode(to, s)
}

type strips struct {
	draw                  func(pixels []uint8, top int) error
	top, height, rowBytes int
	buffer, unread        []uint8
}

func (s *strips) Read(into []byte) (int, error) {
	if len(s.unread) == 0 {
		s.unread = s.buffer[:min(len(s.buffer), (s.height-s.top)*s.rowBytes)]
		if err := s.draw(s.unread, s.top); err != nil {
			return 0, err
		}
		s.top += len(s.unread) / s.rowBytes
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}
