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
	// Stretched says that those are the image's own percentiles.
	Stretched bool `json:"stretched,omitempty"`
}

const (
	// tailShare is the share of pixels that may lie beyond each end of a range, so
	// that a few hot pixels do not flatten the rest.
	tailShare = 0.001
	// overshoot is how far beyond 0–255 such pixels may lie.
	overshoot = 255
)

var usualWhites = [...]float32{1, math.MaxUint8, math.MaxUint16}

// imageForm is how an image is stored. The images of a dataset that have one form are read alike.
type imageForm struct {
	Bands int  `json:"bands"`
	Bytes bool `json:"bytes"`
	// MayHaveAlpha says that only the values can tell.
	MayHaveAlpha bool `json:"may_have_alpha"`
}

// tones is what one image shows of its range and its alpha, or several together.
type tones struct {
	imageForm
	// spreads has the counts for all bands, and for all but the last.
	spreads [2]spread
	// Of the last band, opaque counts each of usualWhites, and usual the median.
	pixels, clear, usual int
	opaque               [len(usualWhites)]int
}

// spread counts the pixels that have data, and those that speak against a usual range.
type spread struct {
	pixels, fractional, past32, upperHalf int
	// beyond counts, for each of usualWhites, the pixels that are not between 0 and it.
	beyond [len(usualWhites)]int
}

// imageVerdict is what the values of an image settle about its [Scaling].
type imageVerdict struct {
	Alpha bool `json:"alpha"`
	// White is the value that becomes 255, or 0 if the image is stretched between its percentiles.
	White float32 `json:"white"`
}

func (t *tones) join(other *tones) {
	t.pixels, t.clear, t.usual = t.pixels+other.pixels, t.clear+other.clear, t.usual+other.usual
	addTo(t.opaque[:], other.opaque[:])
	for i, o := range other.spreads {
		s := &t.spreads[i]
		s.pixels, s.fractional, s.past32, s.upperHalf = s.pixels+o.pixels, s.fractional+o.fractional, s.past32+o.past32, s.upperHalf+o.upperHalf
		addTo(s.beyond[:], o.beyond[:])
	}
}

// findScaling finds the scaling of an image with the axes (bands, grid…). Its mask, from onGrid, may be nil.
func findScaling(ctx context.Context, image Array, mask *Array, o Options) (Scaling, error) {
	o = o.filled()
	t, sample, err := gatherTones(ctx, image, mask, o)
	if err != nil {
		return Scaling{}, err
	}
	v, err := o.Dataset.judgeImage(t, o)
	if err != nil {
		return Scaling{}, err
	}
	s, err := v.scaling(t.Bands, o)
	for band := 0; s.Stretched && band < len(s.Low) && err == nil; band++ {
		s.Low[band], s.High[band], err = percentiles(sample.Plane(band))
	}
	return s, err
}

// scaling is complete but for the percentiles.
func (v imageVerdict) scaling(bands int, o Options) (s Scaling, err error) {
	if bands -= oneIf(v.Alpha); bands == 0 {
		return s, badInput("alpha is the image's only band; expected a band of colour too")
	}
	ranges := o.IntensityRange
	switch pairs := len(ranges) / 2; pairs {
	case 0:
		ranges, s.Stretched = slices.Repeat([]float64{0, max(1, float64(v.White))}, bands), v.White == 0
	case 1:
		ranges = slices.Repeat(ranges, bands)
	case bands:
	default:
		return s, badInput("intensity_range has %d pairs and the image %d bands; expected one pair, or one for each band", pairs, bands)
	}
	for pair := range slices.Chunk(ranges, 2) {
		s.Low, s.High = append(s.Low, pair[0]), append(s.High, pair[1])
	}
	return s, nil
}

// gatherTones looks at a regular sample, which it returns with NaN where there are no data.
// That is nil if the values have no say.
func gatherTones(ctx context.Context, image Array, mask *Array, o Options) (t *tones, sample *Field, err error) {
	bands := image.Shape[0]
	t = &tones{imageForm: imageForm{bands, image.DType == Uint8 && !image.scaled(), o.Alpha == axisAuto && len(image.Shape) == 3 && (bands == 2 || bands == 4)}}
	ranged := t.Bytes || o.IntensityRange != nil
	if ranged && !t.MayHaveAlpha {
		return t, nil, nil
	}
	if sample, err = image.sample(ctx, SamplePixels, o.Cores); err != nil {
		return nil, nil, err
	}
	if t.MayHaveAlpha {
		t.countAlpha(sample.Plane(bands - 1))
	}
	if ranged {
		return t, nil, nil
	}
	if mask != nil {
		mask = new(mask.Every(SampleStep(image.Shape[1:], SamplePixels)))
	}
	colours := *sample
	if alpha := t.hasAlpha(newGauge(t.pixels, 1), o); alpha && bands > 1 {
		colours.Channels--
	}
	valid, err := findValid(ctx, &colours, mask, o)
	for i, has := range valid {
		for band := 0; !has && band < bands; band++ {
			sample.Plane(band)[i] = float32(math.NaN())
		}
	}
	if t.spreads[0] = spreadOf(sample, bands); t.MayHaveAlpha || o.Alpha == axisLast {
		t.spreads[1] = spreadOf(sample, bands-1)
	}
	return t, sample, err
}

func (t *tones) countAlpha(band []float32) {
	// One stray cannot change the median of three.
	three := []float32{band[0], band[len(band)/2], band[len(band)-1]}
	slices.Sort(three)
	for _, v := range band {
		t.clear, t.usual = t.clear+oneIf(v == 0), t.usual+oneIf(v == three[1])
		if white := slices.Index(usualWhites[:], v); white >= 0 {
			t.opaque[white]++
		}
	}
	if t.pixels = len(band); t.Bytes {
		t.opaque[0] = 0
	}
}

func spreadOf(sample *Field, bands int) (s spread) {
	n := sample.Shape.Pixels()
	for i := range n {
		low, high, whole := float32(math.MaxFloat32), float32(-math.MaxFloat32), true
		for band := range bands {
			if v := sample.Data[band*n+i]; isFinite(v) {
				if whole = whole && v == float32(int32(v)); v < low {
					low = v
				}
				if v > high {
					high = v
				}
			}
		}
		if low > high {
			continue
		}
		s.pixels, s.fractional = s.pixels+1, s.fractional+oneIf(!whole)
		s.past32, s.upperHalf = s.past32+oneIf(high > 32), s.upperHalf+oneIf(high > math.MaxInt16)
		s.beyond[0] += oneIf(low < -1e-3 || high > 1+1e-3)
		s.beyond[1] += oneIf(low < -0.25 || high > math.MaxUint8+0.25)
		s.beyond[2] += oneIf(low < 0 || high > math.MaxUint16)
	}
	return s
}

// hasAlpha tells opacity from a measured band, such as near infrared: it
// is constant, nearly all either clear or opaque, or mostly opaque.
func (t *tones) hasAlpha(g *gauge, o Options) bool {
	if !t.MayHaveAlpha {
		return o.Alpha == axisLast
	}
	opaque := slices.Max(t.opaque[:])
	if 3*opaque > 2*t.pixels { // beyond doubt, however near another limit it is
		return true
	}
	return g.share(t.clear+opaque, t.pixels, 0.9) && g.share(opaque, t.pixels-t.clear, 0.25) || g.share(opaque, t.pixels, 0.5) || !g.some(t.pixels-t.usual)
}

// judge returns how the image is to be read. The first range that fits holds:
//
//   - 0–255 for uint8;
//   - 0–1;
//   - 0–255, if the values are whole numbers or reach past 32;
//   - 0–65535, if they reach its upper half;
//   - each band's 0.1th to 99.9th percentile.
func (t *tones) judge(o Options) (v imageVerdict, err error) {
	g := newGauge(t.pixels, 1)
	if v.Alpha = t.hasAlpha(g, o); g.torn {
		return v, badInput("a few pixels decide whether the last of the image's %d bands is alpha; set alpha (--alpha) to last or none", t.Bands)
	}
	s := t.spreads[oneIf(v.Alpha)]
	g = newGauge(s.pixels, 1)
	many := func(count int) bool { return g.share(count, s.pixels, tailShare) }
	switch {
	case t.Bytes:
		v.White = math.MaxUint8
	case !many(s.beyond[0]):
		v.White = 1
	case !many(s.beyond[1]) && (many(s.past32) || !many(s.fractional)):
		v.White = math.MaxUint8
	case many(s.upperHalf) && !many(s.beyond[2]):
		v.White = math.MaxUint16
	}
	if g.torn {
		err = badInput("a few pixels decide the range of the image's values; set intensity_range (--intensity-range) to its black and white, such as 0,1 or 0,255 or 0,65535")
	}
	return v, err
}

// percentiles returns the range of a band without its tails. It reorders the band.
func percentiles(band []float32) (low, high float64, err error) {
	values := slices.DeleteFunc(band, func(v float32) bool { return !isFinite(v) })
	if len(values) == 0 {
		return 0, 1, nil
	}
	slices.Sort(values)
	strays, last := oneIf(len(values) >= tinyPixels), len(values)-1
	tail := max(strays, int(tailShare*float64(len(values))))
	if values[tail] == values[last-tail] {
		tail = strays
	}
	low, high = float64(values[tail]), float64(values[last-tail])
	next, _ := slices.BinarySearch(values, math.Nextafter32(values[tail], math.MaxFloat32))
	if next <= last-tail && next > tail+1 && low <= -9999 && float64(values[next])-low > 2*(high-float64(values[next])) && high > float64(values[next]) {
		err = badInput("the image holds %s in many pixels, far from its other values; if it marks missing pixels, set nodata (--nodata) to it, and else set intensity_range", exactly(values[tail]))
	}
	if low == high {
		high += max(1, math.Abs(low))
	}
	return low, high, err
}
