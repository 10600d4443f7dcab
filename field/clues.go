package field

import (
	"context"
	"math"
	"slices"
)

// This file gathers what scores show of their kind. kind.go draws the conclusions.

const (
	// kindElements bounds the sample in which channels are compared.
	kindElements = 1 << 14
	// enoughValues is how many telling values a sample needs to stand for the whole.
	enoughValues = 1000
	// sumTolerance allows for probabilities that were stored in 8 or 16 bits.
	sumTolerance = 0.03
	// ringing is how far bicubic resizing takes many probabilities beyond 0–1. A few go twice as far.
	ringing = 0.25
)

// usualScales lists the values that tools store for a probability of 1.
var usualScales = [...]float32{1, 100, 255, 1000, 10000, 32767, 65535}

// form is how scores are stored. The files of a dataset that have one form are read alike.
type form struct {
	DType   DType `json:"dtype"`
	Grey    bool  `json:"grey"`
	Several bool  `json:"several"` // channels that compete
	Stated  Kind  `json:"stated"`  // by the user or the file
}

func formOf(scores Array, o Options) form {
	f := form{scores.DType, scores.Grey, scores.Shape[0] > 1 && !o.independent(), o.Kind}
	if f.DType.IsFloat() || scores.scaled() {
		f.DType = Float32
	}
	return f
}

// clues is what one array of scores shows, or several together.
type clues struct {
	form
	*census
	sums
	// channels is the most that any of the arrays has.
	channels int
}

// sums counts the pixels of a sample by how their channels relate.
type sums struct {
	// pixels leaves out those whose channels are all alike, as in padding. Fillers are those, unless they are 0.
	pixels, fillers int
	filler          float32
	// probs counts, for each of usualScales, the pixels that sum to it.
	probs [len(usualScales)]int
	// energies counts the pixels where exp(−u) sums to 1, and logs those where exp(u) does.
	// Any logit beside a 0 may do so, but not where the likeliest label is in doubt.
	energies, logs, doubtful int
	// alike counts the pixels whose three colours are equal, and classes those in bands of classes and confidence.
	alike, classes int
	// Of four bytes, the last is sharp if it is nearly clear or opaque. Painted pixels are at least half opaque, and have a colour.
	sharp, opaque, painted int
}

func (c *clues) join(other *clues) {
	c.census.join(other.census)
	c.channels = max(c.channels, other.channels)
	s, t := &c.sums, other.sums
	if t.fillers > s.fillers {
		s.filler = t.filler
	}
	addTo(s.probs[:], t.probs[:])
	s.pixels, s.fillers, s.alike, s.classes = s.pixels+t.pixels, s.fillers+t.fillers, s.alike+t.alike, s.classes+t.classes
	s.energies, s.logs, s.doubtful = s.energies+t.energies, s.logs+t.logs, s.doubtful+t.doubtful
	s.sharp, s.opaque, s.painted = s.sharp+t.sharp, s.opaque+t.opaque, s.painted+t.painted
}

// gather looks at a sample of scores with the axes (channels, grid…), and at all of them if that tells too little.
func gather(ctx context.Context, scores Array, o Options) (c *clues, err error) {
	c = &clues{form: formOf(scores, o), census: &census{bounds: noBounds()}, channels: scores.Shape[0]}
	missing, isMap := o.missingScore(scores), c.channels == 1 && !o.independent()
	unbounded := o.Kind == Logits || o.Kind == Energies
	if unbounded && o.Trusted {
		return c, nil
	}
	if isMap && !unbounded && (o.Kind == Labels || c.DType != Float32) { // every id has to be found
		c.census, err = takeCensus(ctx, scores, missing, o.Kind != Labels || o.Ignore == nil && o.Classes == 0, o.Cores)
		return c, err
	}
	pixels := max(2*tinyPixels, kindElements/c.channels)
	if unbounded { // a glance shows a plain mistake
		pixels = max(2*tinyPixels, pixels/4)
	}
	sample, err := scores.sample(ctx, pixels, 1)
	if err == nil && c.Several {
		if c.sums = sumsOf(sample, c.DType, missing); c.pixels < tinyPixels/4 && !unbounded { // nearly all is blank
			if sample, err = scores.sample(ctx, 64*pixels, o.Cores); err == nil {
				c.sums = sumsOf(sample, c.DType, missing)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	c.count(sample.Data, missing)
	telling := c.fractions
	if !isMap {
		telling = c.set() - c.levels[1] - c.levels[math.MaxUint8] - c.deepWhites
	}
	if !unbounded && telling < enoughValues {
		c.census, err = takeCensus(ctx, scores, missing, isMap, o.Cores)
	}
	return c, err
}

func sumsOf(sample *Field, dtype DType, missing float32) (s sums) {
	n, channels := sample.Shape.Pixels(), sample.Channels
	pixel := make([]float32, channels)
	for i := range n {
		low, high, sum := float32(math.Inf(1)), float32(math.Inf(-1)), float32(0)
		for k := range pixel {
			v := sample.Data[k*n+i]
			pixel[k], low, high, sum = v, min(low, v), max(high, v), sum+v
		}
		if isNaN(low) || low == missing || high == missing {
			continue
		}
		if high > 0 && low >= 0 && (channels == 3 || channels == 4 && dtype == Uint8) && pixel[0] == pixel[1] && pixel[0] == pixel[2] && pixel[0] > 0 {
			s.alike++
		}
		scale := slices.IndexFunc(usualScales[:], func(total float32) bool {
			lost := float32(0) // by rounding each channel down
			if total > 1 && sum == float32(int32(sum)) {
				lost = min(float32(channels)/2, total/8)
			}
			return low >= -2*ringing*total && sum <= total*(1+sumTolerance) && sum >= total*(1-sumTolerance)-lost
		})
		energies := scale < 0 && low >= -sumTolerance && expSumsToOne(pixel, -1)
		logs := high <= sumTolerance && expSumsToOne(pixel, 1)
		if low == high && scale < 0 && !energies && !logs {
			if low != 0 && isFinite(low) {
				s.fillers, s.filler = s.fillers+1, low
			}
			continue
		}
		if s.pixels++; scale >= 0 {
			s.probs[scale]++
		}
		s.energies, s.logs = s.energies+oneIf(energies), s.logs+oneIf(logs)
		s.doubtful += oneIf(energies && low > 0.02 || logs && high < -0.02)
		if channels == 4 && dtype == Uint8 {
			opaque := pixel[3] >= 128
			s.sharp, s.opaque, s.painted = s.sharp+oneIf(pixel[3] < 16 || pixel[3] >= 240), s.opaque+oneIf(opaque), s.painted+oneIf(opaque && sum-pixel[3] > 30)
		}
	}
	if channels == 2 && (isClassesAndConfidence(sample.Plane(0), sample.Plane(1)) || isClassesAndConfidence(sample.Plane(1), sample.Plane(0))) {
		s.classes = s.pixels
	}
	return s
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func expSumsToOne(pixel []float32, sign float64) bool {
	sum := 0.0
	for _, v := range pixel {
		sum += math.Exp(sign * float64(v))
	}
	return math.Abs(sum-1) <= sumTolerance
}

// isClassesAndConfidence reports whether one band is patches of ids, and the other is never negative and varies.
func isClassesAndConfidence(classes, confidence []float32) bool {
	var changes [2]int
	for i, id := range classes {
		if isNaN(id) {
			continue
		}
		if id != float32(int32(id)) || id < -1 || confidence[i] < -1 {
			return false
		}
		if i > 0 {
			changes[0], changes[1] = changes[0]+oneIf(id != classes[i-1]), changes[1]+oneIf(confidence[i] != confidence[i-1])
		}
	}
	return changes[0] > 2*strayPixels && changes[1] > 2*changes[0]
}
