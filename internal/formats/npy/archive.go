package npy

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/fileio"
)

// Archive is an open .npz file.
type Archive struct {
	members map[string]*zip.File
	size    int64
}

// OpenArchive reads the directory of a .npz file of so many bytes.
func OpenArchive(r io.ReaderAt, size int64) (*Archive, error) {
	directory, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fault.Errorf(fileio.ErrDamaged, "not a whole .npz archive (%w); it may be truncated, so copy or save it again", err)
	}
	archive := &Archive{members: map[string]*zip.File{}, size: size}
	for _, member := range directory.File {
		if name, isArray := strings.CutSuffix(member.Name, ".npy"); isArray {
			archive.members[name] = member
		}
	}
	return archive, nil
}

// Names returns the names of the arrays, sorted.
func (a *Archive) Names() []string { return slices.Sorted(maps.Keys(a.members)) }

// Array reads one array.
func (a *Archive) Array(name string, reserve fileio.Reserve) (field.Array, error) {
	member, found := a.members[name]
	if !found {
		return field.Array{}, fmt.Errorf("it has no array named %q, only %q", name, a.Names())
	}
	array, err := a.decode(member, reserve)
	if err != nil {
		return field.Array{}, fmt.Errorf("array %q: %w", name, err)
	}
	return array, nil
}

func (a *Archive) decode(member *zip.File, reserve fileio.Reserve) (field.Array, error) {
	r, err := member.Open()
	if err != nil {
		return field.Array{}, err
	}
	defer r.Close()
	array, err := Decode(r, a.sizeOf(member), reserve)
	if err != nil {
		return field.Array{}, err
	}
	// The checksum is compared at the end of the member.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return field.Array{}, fmt.Errorf("its data is damaged: %w", err)
	}
	return array, nil
}

func (a *Archive) sizeOf(member *zip.File) int64 {
	return int64(min(member.UncompressedSize64, min(member.CompressedSize64, uint64(a.size))*fileio.MaxInflation))
}

func (a *Archive) layout(name string) (field.Array, error) {
	r, err := a.members[name].Open()
	if err != nil {
		return field.Array{}, err
	}
	defer r.Close()
	array, err := Layout(r, a.sizeOf(a.members[name]))
	if err != nil {
		return field.Array{}, fmt.Errorf("array %q: %w", name, err)
	}
	return array, nil
}

// ReadArchive returns all the arrays in a .npz file, by name, or of those
// only the wanted ones if any are listed.
func ReadArchive(path string, wanted ...string) (map[string]field.Array, error) {
	return readArrays(path, wanted, func(a *Archive, name string) (field.Array, error) { return a.Array(name, nil) })
}

// ReadLayouts is ReadArchive for the headers alone: its arrays have no Data.
func ReadLayouts(path string, wanted ...string) (map[string]field.Array, error) {
	return readArrays(path, wanted, (*Archive).layout)
}

func readArrays(path string, wanted []string, read func(a *Archive, name string) (field.Array, error)) (map[string]field.Array, error) {
	return readFile(path, func(file *os.File, size int64) (map[string]field.Array, error) {
		archive, err := OpenArchive(file, size)
		if err != nil {
			return nil, err
		}
		arrays := map[string]field.Array{}
		for _, name := range archive.Names() {
			if wanted != nil && !slices.Contains(wanted, name) {
				continue
			}
			if arrays[name], err = read(archive, name); err != nil {
				return nil, err
			}
		}
		return arrays, nil
	})
}

// EncodeArchive writes a compressed .npz file.
func EncodeArchive(w io.Writer, arrays map[string]field.Array) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		member, err := archive.Create(name + ".npy")
		if err != nil {
			return err
		}
		if err := Encode(member, arrays[name]); err != nil {
			return err
		}
	}
	return archive.Close()
}
