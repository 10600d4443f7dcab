// Package formats reads and writes images, scores and masks in every format that
// crfine knows, and takes note of what files say about themselves. Each format has
// a package below this one. Package files is its public face.
package formats

import (
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/npy"
)

// ReadImage returns an image by itself, as it is stored: an EXIF rotation is not
// applied. A picture is (H, W) or (H, W, bands), and a volume (channels, Z, Y, X).
func ReadImage(path string) (field.Array, error) {
	f, err := open(path, openOptions{})
	if err != nil {
		return field.Array{}, err
	}
	return f.colors(), nil
}

// ReadArray is [ReadImage] for scores or any other numbers: a picture with a palette
// gives its indices. The key names an array in a .npz archive, and may be "".
func ReadArray(path, key string) (field.Array, error) {
	f, err := open(path, openOptions{Key: key, Map: true})
	if err != nil {
		return field.Array{}, err
	}
	return f.Array, nil
}

// WriteArray writes an array in C order as a .npy file.
func WriteArray(path string, a field.Array) error {
	return fileio.Write(path, func(draft *fileio.Draft) error { return npy.Encode(draft, a) })
}
