package formats

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/nifti"
	"github.com/crfine/crfine/internal/formats/npy"
	"github.com/crfine/crfine/internal/formats/picture"
	"github.com/crfine/crfine/internal/swatch"
)

// file is an open picture, NumPy array or volume.
type file struct {
	Path string
	// Array is (H, W) or (H, W, bands) for a picture and (channels, Z, Y, X) for a
	// volume. NumPy's may have any axes.
	Array field.Array
	// Picture is nil unless the file is one, and so is Grid unless it is a volume.
	Picture *picture.Picture
	Grid    *nifti.Grid
	// Key is the array's name in a .npz archive.
	Key string

	file   *os.File
	info   os.FileInfo
	buffer []byte
}

// openOptions says how to open a file.
type openOptions struct {
	// Key names the array to take from a .npz archive that has it.
	Key string
	// Map says that the file holds scores or a mask. Unlike a photo, that may lie
	// in a picture's alpha.
	Map     bool
	Reserve fileio.Reserve
	// Uncompressed arrays of more than LeaveAbove bytes stay in their file, to be
	// read by parts. With 0, none does.
	LeaveAbove int64
}

// open reads a file, whose format it tells from the contents. Errors name the file.
func open(path string, o openOptions) (*file, error) {
	f := &file{Path: path}
	err := f.open(o)
	if err = cmp.Or(f.unchanged(), err); err != nil {
		f.Close()
		if inner := (*fs.PathError)(nil); errors.As(err, &inner) {
			err = inner.Err
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if f.Array.Data != nil {
		_ = f.file.Close() // it was only read
		f.file = nil
	}
	return f, nil
}

// unchanged returns an error if the file was written to while it has been open. To
// rename another over it does no harm, since this one is still the one that is read.
func (f *file) unchanged() error {
	if f.file == nil || f.info == nil {
		return nil
	}
	if now, err := f.file.Stat(); err != nil || now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime()) {
		return errors.New("it changed while it was being read; run again when nothing is writing to it")
	}
	return nil
}

// Close ends the use of the array. It is needed only if that is left in the file.
func (f *file) Close() {
	if f.file != nil {
		_ = f.file.Close() // it was only read
	}
	pool.Put(f.buffer)
	f.file, f.buffer = nil, nil
}

func (f *file) open(o openOptions) error {
	info, err := os.Stat(f.Path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not an ordinary file")
	case info.Size() == 0:
		return fault.Errorf(fileio.ErrDamaged, "the file is empty")
	}
	if f.file, err = os.Open(f.Path); err != nil {
		return err
	}
	if f.info, err = f.file.Stat(); err != nil {
		return err
	}
	source := io.NewSectionReader(f.file, 0, f.info.Size())
	if err := f.decode(source, o); err != nil {
		return err
	}
	if f.Array.Data == nil && (o.LeaveAbove == 0 || source.Size() <= o.LeaveAbove) {
		if err := f.load(source, o.Reserve); err != nil {
			return err
		}
	}
	return f.Array.Check()
}

func (f *file) decode(source *io.SectionReader, o openOptions) (err error) {
	lead := make([]byte, 16)
	_, _ = source.ReadAt(lead, 0) // a short file matches no format, or fails in its reader
	switch magic := string(lead); {
	case strings.HasPrefix(magic, npy.Magic):
		f.Array, err = npy.Layout(source, source.Size())
		f.Array.File = source
	case strings.HasPrefix(magic, "PK"):
		err = f.decodeArchive(source, o)
	case nifti.Matches(lead):
		f.Array, f.Grid, err = nifti.Open(source, o.Reserve)
	case lead[0] == 0x80 && lead[1] <= 5:
		err = errors.New("it is a Python pickle, which is never loaded; save a plain array with numpy.save")
	case strings.HasPrefix(magic, "version https://"):
		err = errors.New("it is a Git LFS pointer and not the data; run git lfs pull")
	default:
		if f.Picture, err = picture.Decode(source, o.Reserve); err == nil {
			if f.Array = f.Picture.Pixels; o.Map {
				f.Array = f.Picture.Map()
			}
		} else if errors.Is(err, picture.ErrFormat) {
			err = fault.Errorf(fileio.ErrDamaged, "its format is unknown; expected PNG, JPEG, BMP, GIF, TIFF, .npy, .npz, .nii or .nii.gz")
		}
	}
	return err
}

// load reads the array into memory. It starts a buffer, and so is aligned.
func (f *file) load(source *io.SectionReader, reserve fileio.Reserve) error {
	size := fileio.Bytes(f.Array.DType.Size(), f.Array.Shape...)
	if err := reserve.Check(size); err != nil {
		return err
	}
	f.buffer = pool.Get[uint8](int(size))
	if _, err := source.ReadAt(f.buffer, int64(f.Array.Offset)); err != nil && size > 0 {
		return err
	}
	f.Array.Data, f.Array.File, f.Array.Offset = f.buffer, nil, 0
	return nil
}

// scoreKeys are the names under which tools such as nnU-Net save scores beside
// other arrays.
var scoreKeys = []string{"logits", "probs", "probabilities", "softmax", "scores", "energies"}

func (f *file) decodeArchive(source *io.SectionReader, o openOptions) error {
	archive, err := npy.OpenArchive(source, source.Size())
	if err != nil {
		return err
	}
	names := archive.Names()
	usual := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(scoreKeys, name) })
	switch {
	case len(names) == 0:
		return errors.New("the archive holds no NumPy array; save the array with numpy.save, not torch.save")
	case o.Key != "":
		f.Key = o.Key
	case len(names) == 1:
		f.Key = names[0]
	case len(usual) == 1:
		f.Key = usual[0]
	default:
		return fmt.Errorf("the archive holds the arrays %q, and one is expected; name the scores with --key, or save it alone", names)
	}
	f.Array, err = archive.Array(f.Key, o.Reserve)
	return err
}

// palette returns the file's palette, or nil.
func (f *file) palette() swatch.Palette {
	if f.Picture == nil {
		return nil
	}
	return f.Picture.Palette
}

// colors returns the array, with any indices replaced by their colours.
func (f *file) colors() field.Array {
	if palette := f.palette(); palette != nil {
		return picture.Paint(palette, f.Array)
	}
	return f.Array
}
