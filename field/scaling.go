package field

import (
	"context"
	"math"
	"slices"
)

// Scaling takes an image's bands to the scale of 8-bit colours. One Scaling
// serves all parts of an image, so that they agree.
type Scaling struct {
	// Low and High hold the values that become 0 and 255, for each band but alpha.
	Low  []float64 `json:"low"`
	High []float64 `json:"high"`
}

const (
	// tailShare is the share of pixels that a stretch leaves beyond each end, so
	// that a few hot pixels do not flatten the rest.
	tailShare = 0.001
	// overshoot is how far beyond 0–255 such pixels may lie.
	overshoot = 255
)

// findScaling applies the scaling rule to an image with the axes (bands, grid…),
// and to its mask from onGrid, which may be nil. It looks at a regular sample
// of the pixels that have data, and the first case that fits holds:
//
//   - o.IntensityRange, if that is set;
//   - uint8 is kept as it is;
//   - values within 0–1 are multiplied by 255;
//   - values within 0–255 are kept, if they are whole numbers or reach past 32;
//   - values within 0–65535 that reach its upper half are divided by 257;
//   - each band's 0.1th and 99.9th percentiles become 0 and 255.
func findScaling(ctx context.Context, image Array, mask *Array, o Options) (Scaling, error) {
	o = o.filled()
	bands := image.Shape[0]
	maybeAlpha := o.Alpha == axisAuto && len(image.Shape) == 3 && (bands == 2 || bands == 4)
	eightBit := image.DType == Uint8 && !image.scaled()
	var sample *Field
	if maybeAlpha || (!eightBit && o.IntensityRange == nil) {
		var err error
		if sample, err = image.sample(ctx, SamplePixels, o.Cores); err != nil {
			return Scaling{}, err
		}
	}
	if o.Alpha == axisLast || (maybeAlpha && looksLikeAlpha(sample.Plane(bands-1))) {
		if bands--; bands == 0 {
			return Scaling{}, badInput("alpha is the image's only band; expected a band of colour too")
		}
	}
	switch pairs := len(o.IntensityRange) / 2; {
	case pairs == 1:
		return uniformScaling(bands, o.IntensityRange[0], o.IntensityRange[1]), nil
	case pairs == bands:
		var s Scaling
		for pair := range slices.Chunk(o.IntensityRange, 2) {
			s.Low, s.High = append(s.Low, pair[0]), append(s.High, pair[1])
		}
		return s, nil
	case pairs > 0:
		return Scaling{}, badInput("intensity_range has %d pairs and the image %d bands; expected one pair, or one for each band", pairs, bands)
	case eightBit:
		return uniformScaling(bands, 0, 255), nil
	}
	sample.Channels = bands
	if mask != nil {
		mask = new(mask.Every(SampleStep(image.Shape[1:], SamplePixels)))
	}
	valid, err := findValid(ctx, sample, mask, o)
	return scalingOf(sample, valid), err
}

func uniformScaling(bands int, low, high float64) Scaling {
	return Scaling{slices.Repeat([]float64{low}, bands), slices.Repeat([]float64{high}, bands)}
}

// looksLikeAlpha tells opacity from a measured band, such as near infrared: it
// is constant, mostly opaque, or nearly all either clear or opaque.
func looksLikeAlpha(band []float32) bool {
	b := boundsOf(band)
	if b.low == b.high {
		return true
	}
	var transparent, opaque int
	for _, v := range band {
		switch v {
		case 0:
			transparent++
		case b.high:
			opaque++
		}
	}
	n := len(band)
	return slices.Contains([]float32{1, 255, 65535}, b.high) && (2*opaque >= n || (10*(transparent+opaque) >= 9*n && 4*opaque >= n-transparent))
}

func scalingOf(sample *Field, valid []bool) Scaling {
	planes, all, whole := make([][]float32, sample.Channels), noBounds(), true
	for band := range planes {
		planes[band] = sample.Plane(band)[:0]
		for i, v := range sample.Plane(band) {
			if (valid == nil || valid[i]) && isFinite(v) {
				planes[band] = append(planes[band], v)
				whole = whole && v == float32(int32(v))
			}
		}
		all = all.join(boundsOf(planes[band]))
	}
	switch {
	case all.within(-1e-3, 1+1e-3):
		return uniformScaling(len(planes), 0, 1)
	case all.within(-0.25, 255.25) && (whole || all.high > 32):
		return uniformScaling(len(planes), 0, 255)
	case all.within(0, 65535) && all.high >= 32768:
		return uniformScaling(len(planes), 0, 65535)
	}
	s := uniformScaling(len(planes), 0, 1)
	for band, values := range planes {
		if len(values) == 0 {
			continue
		}
		slices.Sort(values)
		tail := int(tailShare * float64(len(values)))
		if values[tail] == values[len(values)-1-tail] {
			tail = 0
		}
		s.Low[band], s.High[band] = float64(values[tail]), float64(values[len(values)-1-tail])
		if s.Low[band] == s.High[band] {
			s.High[band] += max(1, math.Abs(s.Low[band]))
		}
	}
	return s
}
