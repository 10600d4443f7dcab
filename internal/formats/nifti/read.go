package nifti

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
)

var gzipMagic = []byte{0x1f, 0x8b}

// Matches reports whether a file's first bytes may be those of a volume.
func Matches(lead []byte) bool {
	_, plain := identify(lead)
	return plain || bytes.HasPrefix(lead, gzipMagic)
}

// Open returns a volume as (channels, Z, Y, X), and its grid. The voxels of a
// .nii file are left in source, and those of a .nii.gz are read into memory.
func Open(source *io.SectionReader, reserve fileio.Reserve) (field.Array, *Grid, error) {
	var stream io.Reader = io.NewSectionReader(source, 0, source.Size())
	size, lead := source.Size(), make([]byte, len(gzipMagic))
	_, _ = source.ReadAt(lead, 0) // a short file fails below
	compressed := bytes.Equal(lead, gzipMagic)
	if compressed {
		inflater, err := gzip.NewReader(stream)
		if err != nil {
			return field.Array{}, nil, damaged(err)
		}
		stream, size = inflater, size*fileio.MaxInflation
	}

	h, err := readHeader(stream)
	if err != nil {
		return field.Array{}, nil, err
	}
	array, claimed, err := h.layout()
	if err != nil {
		return field.Array{}, nil, err
	}
	if claimed > size-int64(array.Offset) {
		return field.Array{}, nil, fileio.Truncated(claimed, source.Size())
	}
	grid := h.grid(array.Shape[1:])
	if !compressed {
		array.File = source
		return array, grid, nil
	}
	if err := reserve.Check(claimed); err != nil {
		return field.Array{}, nil, err
	}
	extensions := int64(array.Offset - h.size)
	array.Offset, array.Data = 0, make([]byte, claimed)
	return array, grid, inflate(array.Data, stream, extensions)
}

func inflate(voxels []byte, stream io.Reader, skip int64) error {
	if _, err := io.CopyN(io.Discard, stream, skip); err != nil {
		return damaged(err)
	}
	if _, err := io.ReadFull(stream, voxels); err != nil {
		return damaged(err)
	}
	// The checksum is compared on reaching the end.
	if _, err := stream.Read(make([]byte, 1)); err != nil && err != io.EOF {
		return damaged(err)
	}
	return nil
}

func damaged(err error) error {
	return fmt.Errorf("the compressed volume is truncated or damaged (%w); copy or save it again", err)
}
