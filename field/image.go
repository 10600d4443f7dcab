package field

import (
	"context"
	"slices"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
)

// Image is a picture or volume on the scale of 8-bit colours, without alpha.
type Image struct {
	Field
	// Valid is false for pixels without data. Nil means that all have data.
	Valid []bool
}

// ReadImage converts a whole image with the axes (bands, grid…), on a scale found from itself.
func ReadImage(ctx context.Context, image Array, o Options) (*Image, error) {
	scaling, err := findScaling(ctx, image, nil, o)
	if err != nil {
		return nil, err
	}
	return newImage(ctx, image, nil, nil, scaling, o)
}

// newImage converts an image with the axes (bands, grid…), or a part of one
// that starts at origin. The mask and origin may be nil.
func newImage(ctx context.Context, image Array, mask *Array, origin []int, s Scaling, o Options) (*Image, error) {
	if len(s.Low) == 0 || len(s.Low) > image.Shape[0] || len(s.High) != len(s.Low) {
		return nil, badInput("the image has %d bands; expected %d", image.Shape[0], len(s.Low))
	}
	image.Shape, image.Strides = slices.Clone(image.Shape), image.strides()
	image.Shape[0] = len(s.Low)
	data, err := image.decoded(ctx, o.Cores)
	if err != nil {
		return nil, err
	}
	im := &Image{Field: Field{Shape: image.Shape[1:], Channels: len(s.Low), Data: data}}
	if im.Valid, err = findValid(ctx, &im.Field, mask, o); err != nil {
		return nil, err
	}
	if image.DType == Uint8 && !image.scaled() && slices.Max(s.Low) == 0 && slices.Min(s.Low) == 0 && slices.Min(s.High) == 255 && slices.Max(s.High) == 255 {
		return im, nil
	}
	return im, im.rescale(ctx, origin, s, o.Cores)
}

func (im *Image) rescale(ctx context.Context, origin []int, s Scaling, threads int) error {
	n := im.Shape.Pixels()
	chunks := parallel.Spans(n, taskElements)
	faulty := slices.Repeat([]int{-1}, chunks*im.Channels)
	err := parallel.For(ctx, threads, len(faulty), func(_, task int) {
		band, start := task/chunks, task%chunks*taskElements
		low, gain := s.Low[band], 255/(s.High[band]-s.Low[band])
		plane := im.Plane(band)
		for i := start; i < min(start+taskElements, n); i++ {
			v := float32((float64(plane[i]) - low) * gain)
			switch {
			case im.Valid != nil && !im.Valid[i]:
				v = 0
			case v >= -overshoot && v <= 255+overshoot:
			case isFinite(plane[i]):
				v = min(max(v, -overshoot), 255+overshoot)
			default:
				faulty[task] = band*n + i
				return
			}
			plane[i] = v
		}
	})
	for _, i := range faulty {
		if i >= 0 {
			return badInput("the image holds %v in band %d at %s; expected finite values (if it marks missing pixels, set nodata to it)", im.Data[i], i/n, position(im.Shape, origin, i%n))
		}
	}
	return err
}

// Release recycles the image's memory. It must not be used again.
func (im *Image) Release() {
	if im != nil {
		pool.Put(im.Data)
		im.Data = nil
	}
}
