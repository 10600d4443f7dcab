package picture

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/bep/imagemeta"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
)

// Orientation is the value of the EXIF tag: 2 to 4 flip the stored pixels, 5 to
// 8 also exchange height and width, and any other leaves them as they are.
type Orientation int

// Turns reports whether the picture is shown otherwise than it is stored.
func (o Orientation) Turns() bool { return o >= 2 && o <= 8 }

// Apply returns a view of an (H, W) or (H, W, C) array as it should be shown.
func (o Orientation) Apply(a field.Array) field.Array {
	if !o.Turns() {
		return a
	}
	a.Shape, a.Strides = slices.Clone(a.Shape), fileio.Strides(a)
	if o >= 5 {
		slices.Reverse(a.Shape[:2])
		slices.Reverse(a.Strides[:2])
	}
	for axis, flipping := range [2][]Orientation{{3, 4, 7, 8}, {2, 3, 6, 7}} {
		if slices.Contains(flipping, o) {
			a.Offset += (a.Shape[axis] - 1) * a.Strides[axis]
			a.Strides[axis] = -a.Strides[axis]
		}
	}
	return a
}

// ExifAdvice says which libraries turn a picture of this format.
func (p *Picture) ExifAdvice() string {
	if p.isTIFF {
		return "pass --exif apply if it was read with Pillow or OpenCV, or --exif ignore for tifffile or rasterio"
	}
	return "pass --exif apply if it was read with OpenCV or exif_transpose, or --exif ignore for plain Pillow or torchvision"
}

func jpegOrientation(r io.ReadSeeker) Orientation {
	return Orientation(readTags(r, imagemeta.JPEG, "Orientation")["Orientation"])
}

func pngOrientation(r io.ReadSeeker) Orientation {
	return Orientation(readTags(r, imagemeta.PNG, "Orientation")["Orientation"])
}

// readTags returns those of the named tags that the main picture has. A value
// that is not one whole number is given as 0.
func readTags(r io.ReadSeeker, format imagemeta.ImageFormat, names ...string) map[string]int {
	tags := map[string]int{}
	// Viewers show a photo with broken metadata, so what could be read must do.
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: r, ImageFormat: format, Sources: imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Namespace == "IFD0" && slices.Contains(names, tag.Tag) },
		HandleTag: func(tag imagemeta.TagInfo) error {
			tags[tag.Tag], _ = strconv.Atoi(fmt.Sprint(tag.Value))
			return nil
		},
	})
	return tags
}
