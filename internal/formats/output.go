package formats

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/coco"
	"github.com/crfine/crfine/internal/formats/nifti"
	"github.com/crfine/crfine/internal/formats/npy"
	"github.com/crfine/crfine/internal/formats/picture"
	"github.com/crfine/crfine/internal/swatch"
)

// Style is what an output takes over from the inputs.
type Style struct {
	Shape field.Shape
	// Palette colours a PNG mask of 8 bits. If it is nil, ids are grey levels.
	Palette swatch.Palette

	// grid places a NIfTI file in space. It is nil unless an input was a volume.
	grid *nifti.Grid
	// masks counts the channels that each have a mask, or is 0 if there is one for all.
	masks int
	// reversed says that a NumPy file should have its axes in reverse order.
	reversed bool
}

// IsNIfTI reports whether an input was a NIfTI volume, so that outputs can be too.
func (s Style) IsNIfTI() bool { return s.grid != nil }

// File is an empty file that is open for writing, such as one from [os.Create]. Its
// name gives the format.
type File interface {
	io.Writer
	io.WriterAt
	Name() string
}

// Writer fills a file window by window, in any order, for a result that is too large
// to hold. End with [Writer.Finish].
type Writer struct {
	to                   File
	shape                field.Shape
	channels, pixelBytes int
	order                binary.ByteOrder
	// ground is the channel of label 0, for probabilities as grey levels.
	ground int

	// Windows go straight to their place in an uncompressed format. For the others
	// they are gathered in a scratch file, unless the first is the whole.
	header   []byte
	compress func(w io.Writer, raw io.Reader) error
	scratch  *fileio.Draft
}

// PaletteFor returns the palette of a mask that has none of its own. OpenCV and image
// editors show a palette's colours, and take black and white for a mask.
func PaletteFor(highest int) swatch.Palette {
	return pick(highest <= 1, swatch.Palette{{0, 0, 0}, {255, 255, 255}}, swatch.VOC)
}

// NewMaskWriter starts a mask whose ids go up to highest.
func NewMaskWriter(to File, style Style, highest int) (*Writer, error) {
	dtype := pick(highest > 255, field.Uint16, field.Uint8)
	if len(style.Shape) != 2 || style.masks > 0 {
		return newWriter(to, style, "labels", dtype, style.masks)
	}
	o, height, width := flatWriter(to, style.Shape, dtype), style.Shape[0], style.Shape[1]
	switch fileio.Extension(to.Name()) {
	case fileio.PNG:
		o.order = binary.BigEndian
		o.compress = picture.PNG{Height: height, Width: width, PixelBytes: o.pixelBytes, Palette: style.Palette, Highest: highest}.Encode
		return o, nil
	case fileio.JSON:
		runs := coco.Mask{Height: height, Width: width, PixelBytes: o.pixelBytes}
		o.compress = runs.Encode
		return o, runs.Check()
	}
	return newWriter(to, style, "labels", dtype, 0)
}

// NewProbsWriter starts a file of float32 probabilities, with the labels first. A PNG
// has one plane of grey levels: the probability of any label but 0.
func NewProbsWriter(to File, style Style, m field.Meaning) (*Writer, error) {
	if fileio.Extension(to.Name()) != fileio.PNG || len(style.Shape) != 2 || m.Multilabel {
		return newWriter(to, style, "probs", field.Float32, m.Labels)
	}
	o := flatWriter(to, style.Shape, field.Uint8)
	o.compress = picture.PNG{Height: style.Shape[0], Width: style.Shape[1], PixelBytes: 1}.Encode
	ground, known := m.Number(0)
	o.ground = pick(known, ground, 0)
	return o, nil
}

func flatWriter(to File, shape field.Shape, dtype field.DType) *Writer {
	return &Writer{to: to, shape: shape, channels: 1, pixelBytes: dtype.Size(), order: binary.LittleEndian}
}

// newWriter starts an array. It takes 0 channels for one without that axis.
func newWriter(to File, style Style, name string, dtype field.DType, channels int) (*Writer, error) {
	path := to.Name()
	o := &Writer{to: to, shape: style.Shape, channels: max(channels, 1), pixelBytes: dtype.Size(), order: binary.LittleEndian}
	axes := slices.Clone(style.Shape)
	if channels > 0 {
		axes = slices.Insert(axes, 0, channels)
	}
	switch extension := fileio.Extension(path); {
	case fileio.IsNumPy(path):
		if o.header = npy.Header(dtype, axes, style.reversed); extension == fileio.NumPyZip {
			o.compress = func(w io.Writer, raw io.Reader) error { return zipOne(w, name+fileio.NumPy, raw) }
		}
	case fileio.IsNIfTI(path) && style.grid != nil:
		if o.header = style.grid.Header(dtype, o.channels); extension == fileio.NIfTIGzip {
			o.compress = gzipAll
		}
	case fileio.IsNIfTI(path):
		return nil, fmt.Errorf("cannot write %s: no input is a NIfTI volume to take the affine from; write .npy", path)
	default:
		return nil, fmt.Errorf("cannot write %s: %s of shape %v need .npy, .npz, .nii or .nii.gz", path, name, axes)
	}
	if o.compress != nil {
		return o, nil
	}
	_, err := to.Write(o.header)
	return o, err
}

// WriteLabels stores a window of a mask.
func (o *Writer) WriteLabels(window field.Window, ids []field.Label) error {
	raw := pool.Get[uint8](len(ids) * o.pixelBytes)
	defer pool.Put(raw)
	if o.pixelBytes == 2 {
		if _, err := binary.Encode(raw, o.order, ids); err != nil {
			return err
		}
	} else {
		for i, id := range ids {
			raw[i] = uint8(id)
		}
	}
	return o.Write(window, raw)
}

// WriteProbs stores a window of probabilities.
func (o *Writer) WriteProbs(window field.Window, probs *field.Field) error {
	if o.pixelBytes == 1 {
		levels := pool.Get[uint8](window.Shape.Pixels())
		defer pool.Put(levels)
		for i, p := range probs.Plane(o.ground) {
			levels[i] = uint8(min(max(255.5-255*p, 0), 255))
		}
		return o.Write(window, levels)
	}
	if array := probs.Array(); !array.BigEndian {
		return o.Write(window, array.Data)
	}
	raw, err := binary.Append(nil, o.order, probs.Data)
	if err != nil {
		return err
	}
	return o.Write(window, raw)
}

// Write stores a window's pixels, given channel by channel in the file's own type.
func (o *Writer) Write(window field.Window, raw []byte) (err error) {
	switch {
	case o.compress == nil:
		return o.scatter(o.to, int64(len(o.header)), window, raw)
	case window.Shape.Equal(o.shape):
		return o.compress(o.to, io.MultiReader(bytes.NewReader(o.header), bytes.NewReader(raw)))
	case o.scratch == nil:
		// It lies beside the output, since the temporary folder is often in memory.
		if o.scratch, err = fileio.NewDraft(o.to.Name(), false); err != nil {
			return err
		}
	}
	return o.scratch.Explain(o.scatter(o.scratch.File, 0, window, raw))
}

// scatter writes each contiguous run of a window to its place in a C-order array.
func (o *Writer) scatter(file io.WriterAt, start int64, window field.Window, raw []byte) error {
	shape := append([]int{o.channels}, o.shape...)
	extent, origin := append([]int{o.channels}, window.Shape...), append([]int{0}, window.Origin...)
	cut := len(shape) - 1 // the axes after it are whole
	for cut > 0 && extent[cut] == shape[cut] {
		cut--
	}
	runBytes := field.Shape(extent[cut:]).Pixels() * o.pixelBytes
	for run := range len(raw) / runBytes {
		offset, stride, rest := start, int64(o.pixelBytes), run
		for axis := len(shape) - 1; axis >= 0; axis-- {
			index := origin[axis]
			if axis < cut {
				index, rest = index+rest%extent[axis], rest/extent[axis]
			}
			offset, stride = offset+int64(index)*stride, stride*int64(shape[axis])
		}
		if _, err := file.WriteAt(raw[run*runBytes:][:runBytes], offset); err != nil {
			return err
		}
	}
	return nil
}

// Finish completes the file if err, the outcome of the writing, is nil. It returns
// err or what else went wrong, and leaves the file open. A nil Writer has nothing to finish.
func (o *Writer) Finish(err error) error {
	if o == nil {
		return err
	}
	if o.scratch != nil {
		if err == nil {
			err = o.compress(o.to, io.MultiReader(bytes.NewReader(o.header), bufio.NewReaderSize(o.scratch, 1<<20)))
		}
		o.scratch.Discard()
	}
	return err
}

// WriteMask writes a whole mask, whose ids go up to highest.
func WriteMask(path string, style Style, ids []field.Label, highest int) error {
	return fileio.Write(path, func(draft *fileio.Draft) error { return EncodeMask(draft, style, ids, highest) })
}

// EncodeMask is [WriteMask] to a file that is open.
func EncodeMask(to File, style Style, ids []field.Label, highest int) error {
	if len(ids) != style.Shape.Pixels()*max(1, style.masks) {
		return fmt.Errorf("cannot write %s: found %d ids, and the shape is %v", to.Name(), len(ids), style.Shape)
	}
	o, err := NewMaskWriter(to, style, highest)
	if err != nil {
		return err
	}
	return o.Finish(o.WriteLabels(style.Shape.All(), ids))
}

func gzipAll(w io.Writer, raw io.Reader) error {
	return buffered(w, func(w io.Writer) error {
		compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
		if _, err := io.Copy(compressor, raw); err != nil {
			return err
		}
		return compressor.Close()
	})
}

func zipOne(w io.Writer, name string, raw io.Reader) error {
	return buffered(w, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		member, err := archive.Create(name)
		if err != nil {
			return err
		}
		if _, err := io.Copy(member, raw); err != nil {
			return err
		}
		return archive.Close()
	})
}

// buffered spares the file a compressor's many small writes.
func buffered(w io.Writer, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(w, 1<<16)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}
