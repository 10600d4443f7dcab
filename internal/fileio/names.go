package fileio

import (
	"path/filepath"
	"slices"
	"strings"
)

// The extensions of the formats that can be written.
const (
	PNG       = ".png"
	NumPy     = ".npy"
	NumPyZip  = ".npz"
	NIfTI     = ".nii"
	NIfTIGzip = ".nii.gz"
	JSON      = ".json"
)

var readable = []string{PNG, ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".tif", ".tiff", NumPy, NumPyZip, NIfTI, NIfTIGzip}

// Split returns a path without its extension, and that in lower case.
func Split(path string) (stem, extension string) {
	extension = filepath.Ext(path)
	if cut := len(path) - len(NIfTIGzip); cut >= 0 && strings.EqualFold(path[cut:], NIfTIGzip) {
		extension = path[cut:]
	}
	return strings.TrimSuffix(path, extension), strings.ToLower(extension)
}

// Extension returns the second result of [Split].
func Extension(path string) string {
	_, extension := Split(path)
	return extension
}

// Readable reports whether a file's name is that of a format that package files reads.
func Readable(path string) bool { return slices.Contains(readable, Extension(path)) }

// IsNumPy reports whether a file's name is that of an array or an archive.
func IsNumPy(path string) bool { return Extension(path) == NumPy || Extension(path) == NumPyZip }

// IsNIfTI reports whether a file's name is that of a volume.
func IsNIfTI(path string) bool { return strings.HasPrefix(Extension(path), NIfTI) }

// GeoAdvice says where to turn with a TIFF that is beyond this program.
const GeoAdvice = "use crfine-geo (crfine.geo.refine in Python, from the package's geo extra), which reads any TIFF and writes GeoTIFF"
