package formats

import (
	"fmt"

	"github.com/crfine/crfine/field"
)

// LoadStrokes returns the image, turned as the strokes were drawn on it, and the strokes.
func (r Reading) LoadStrokes(imagePath, strokesPath string, reserve func(bytes int64) error) (image, strokes field.Array, err error) {
	photo, err := open(imagePath, openOptions{Reserve: reserve})
	if err != nil {
		return image, strokes, err
	}
	layer, err := open(strokesPath, openOptions{Reserve: reserve})
	if err != nil {
		return image, strokes, err
	}
	if image, strokes = photo.colors(), layer.Array; layer.Picture != nil {
		if layer.Picture.Lossy {
			return image, strokes, fmt.Errorf("%s: it is a JPEG, whose compression alters the strokes; save them as PNG", layer.Path)
		}
		if rgba, transparent := layer.Picture.RGBA(); transparent {
			strokes = rgba
		}
	}
	ambiguous := turnToFit(&image, photo.Picture, r.Exif, func(shape []int) error {
		_, err := field.Match(shape, strokes.Shape, field.Options{Flat: true})
		return err
	})
	if ambiguous {
		return image, strokes, fmt.Errorf("%s has EXIF orientation %d, and its strokes fit it both turned and as stored; pass --exif apply if they were drawn on it as viewers show it, or --exif ignore", photo.Path, photo.Picture.Orientation)
	}
	return image, strokes, nil // Segment has the better words for shapes that do not fit
}
