package field

import (
	"fmt"
	"math"
	"slices"
)

// This file tells the kind and the scale of scores from their clues. Between any
// two readings lies a range of inputs for which it asks.

const (
	// strayShare is how many of the values that are not 0 may disagree with a reading.
	strayShare = 0.01
	// mostShare is how many pixels must sum alike. Resizing and padding spoil some.
	mostShare = 0.8
	// fewLevels is the most grey levels that are taken for ids however they lie.
	fewLevels = 32

	setKind  = "set kind (--kind) to "
	setScale = "set score_scale (--score-scale) to the value of a probability of 1"
)

// verdict is what the values of scores settle about their [Meaning].
type verdict struct {
	Kind Kind `json:"kind"`
	// Certain is the value of a probability of 1, or that of the object in masks.
	Certain float32 `json:"certain"`
	// Masks says that each channel is a mask of 0 and Certain.
	Masks bool `json:"masks"`
	// Cutout says that the scores are a picture's alpha.
	Cutout bool `json:"cutout"`
	// Void says that 255 is no class in a map of ids, and TwoTone that it has no other ids but 0.
	Void    bool `json:"void"`
	TwoTone bool `json:"two_tone"`
}

func ofKind(kind Kind) verdict { return verdict{Kind: kind, Certain: 1} }

func (c *clues) gauge() *gauge { return newGauge(c.values/c.channels, c.channels) }

// pixelGauge is for the counts in sums.
func (c *clues) pixelGauge() *gauge { return newGauge(c.values/c.channels, 1) }

// judge returns how the scores are to be read.
func (c *clues) judge(o Options) (v verdict, err error) {
	if err := c.checkMarker(o); err != nil {
		return v, err
	}
	g := c.gauge()
	switch {
	case o.Kind == Logits || o.Kind == Energies:
		return ofKind(o.Kind), c.checkUnbounded(o)
	case o.ScoreScale > 0:
		return verdict{Kind: Probs, Certain: float32(o.ScoreScale)}, c.checkScale(o)
	case o.independent():
		v, err = c.judgeIndependent(g, o)
	case c.Several:
		v, err = c.judgeChannels(g, o)
	default:
		v, err = c.judgeMap(g, o)
	}
	switch {
	case err != nil:
	case g.torn && o.Kind != Labels:
		err = badInput("a few pixels decide what kind the scores are, whose values run %s; %slogits or labels, or for probabilities %s", c.span(), setKind, setScale)
	case v.Kind == Labels && !v.Masks && o.Ignore == nil:
		v.Void, err = c.judgeVoid(o)
		v.TwoTone = c.set()-c.levels[voidID] <= strayPixels
	}
	return v, err
}

func (c *census) span() string { return fmt.Sprintf("from %.4g to %.4g", c.low, c.high) }

// masks reports whether every value is 0 or one white, which it returns.
func (c *clues) masks(g *gauge, o Options) (white float32, ok bool) {
	count := max(c.levels[1], c.levels[math.MaxUint8], c.deepWhites)
	switch count {
	case c.levels[1]:
		white = 1
	case c.deepWhites:
		white = math.MaxUint16
	default:
		white = math.MaxUint8
	}
	return white, !o.Trusted && c.set()-count <= c.channels && count > 0 && g.some(count) && g.none(c.set()-count)
}

// signed reports whether many values are more negative than resizing makes probabilities.
func (c *clues) signed(g *gauge) bool {
	if top := c.top(c.channels); top >= 64 && (!c.Several || c.piled()) && c.below(-ringing*top) <= strayPixels*c.channels {
		return false // the overshoot of probabilities grows with their scale
	}
	return g.share(c.below(-ringing), c.set(), strayShare)
}

// faint reports whether values near 0 are negative too often for the overshoot of the high ones.
func (c *clues) faint(g *gauge) bool {
	negative := c.below(-0.02)
	return g.share(negative, c.set(), 0.1) && negative > 10*c.above(0.5)
}

func (c *clues) refuseFaint() error {
	return badInput("the scores run only %s, as cosine similarities do; %slogits, and temperature to the model's, such as 0.01 for CLIP", c.span(), setKind)
}

// judgeMap settles scores of one channel.
func (c *clues) judgeMap(g *gauge, o Options) (verdict, error) {
	if o.Kind == Labels {
		return ofKind(Labels), c.checkIDs(g.aside())
	}
	floats := c.DType == Float32
	if floats || o.Kind == Probs {
		if white, ok := c.masks(g, o); ok && (white == 1 || o.Kind == Probs) {
			return verdict{Kind: Labels, Certain: white, Masks: true}, nil
		}
	}
	switch {
	case o.Kind == Probs && floats && !g.share(c.above(1+2*ringing), c.set(), strayShare):
		return ofKind(Probs), nil // any value that is out of range is reported with its position
	case o.Kind == Probs && !g.some(c.fractions):
		return c.scaleOfLevels(g, true)
	case o.Kind == Probs && c.signed(g):
		return verdict{}, badInput("the probabilities run %s; expected 0 to 1 (are they logits?)", c.span())
	case !floats, g.share(c.outside()+c.levels[1]+c.bins[binOf(-1)], c.set(), 0.5) && !g.some(c.fractions):
		return c.judgeLevels(g)
	case c.signed(g):
		return ofKind(Logits), nil
	case g.share(c.above(1+ringing), c.set(), strayShare):
		return verdict{}, badInput("the scores run %s, so they could be scaled probabilities, activations or logits; %s, such as 100 or 255, or %slogits", c.span(), setScale, setKind)
	case c.faint(g.aside()):
		return verdict{}, c.refuseFaint()
	}
	return ofKind(Probs), nil
}

// judgeLevels settles one channel of whole numbers. Ids lie in flat patches, and probabilities on slopes.
func (c *clues) judgeLevels(g *gauge) (verdict, error) {
	levels, steps := len(c.ids()), float64(max(c.steps, 1))
	if marked := c.low <= -100 && c.variety(c.low, -2) == 1 && c.high < -c.low/2; c.DType == Float32 && !marked && g.share(c.below(-1), c.set(), strayShare) {
		return ofKind(Logits), nil
	}
	if g.aside().share(c.below(-0.5), c.set(), strayShare) && (c.variety(-math.MaxFloat32, -1) > 3 || levels == 1 && c.levels[0] == 0) {
		return verdict{}, badInput("the scores are whole numbers %s, which could be quantised logits, or labels with unknown pixels; %slogits or labels", c.span(), setKind)
	}
	const mostFromOnePixel = 6
	sloped := func(share float64, least int) bool {
		return !g.tiny && c.slopes >= least && float64(c.slopes) >= share*steps
	}
	// A nearly black map creeps from one level to the next.
	creeps := !g.tiny && (levels > 5 && float64(c.nudges) >= 0.97*steps || levels > 16 && float64(c.nudges) >= 0.8*steps && sloped(0.1, mostFromOnePixel))
	white, bright := c.levels[math.MaxUint8], sumOf(c.levels[101:math.MaxUint8])
	if c.deepWhites > white {
		white, bright = c.deepWhites, c.above(10000)-c.deepWhites
	}
	// Resizing or compression leaves a fringe of greys around a mask.
	fringed := func(share float64) bool {
		return !g.tiny && float64(c.flats) < share*float64(c.greys) && g.some(white) && g.some(bright)
	}
	switch {
	case sloped(0.4, 3*mostFromOnePixel) && (levels > fewLevels || g.aside().some(bright)), creeps && levels > fewLevels, fringed(0.1):
		return c.scaleOfLevels(g, false)
	case creeps, fringed(0.3), levels > 3 && 10*c.flats < c.greys && g.aside().some(bright) && !g.tiny, sloped(0.4, 2*mostFromOnePixel), sloped(0.25, 2*mostFromOnePixel) && (levels > fewLevels || bright > 0):
		return verdict{}, badInput("the scores are %d levels %s, which could be labels or probabilities; %slabels, or %s, such as 255", levels, c.span(), setKind, setScale)
	}
	return ofKind(Labels), nil
}

// scaleOfLevels finds the scale of probabilities that are whole numbers. Bytes go up to 255, but may be percent.
func (c *clues) scaleOfLevels(g *gauge, stated bool) (verdict, error) {
	v := verdict{Kind: Probs, Certain: math.MaxUint8}
	deep, aside := c.Grey && c.DType == Uint16, g.aside()
	switch {
	case aside.share(c.above(10000), c.set(), strayShare/10) && c.DType != Int16 && c.high <= math.MaxUint16 && (c.DType == Uint16 || c.high > math.MaxInt16),
		deep && c.set() <= strayPixels:
		v.Certain = math.MaxUint16
		return v, nil
	case deep, c.high > math.MaxUint8:
	case aside.some(sumOf(c.levels[101:math.MaxUint8])):
		return v, nil
	case aside.some(sumOf(c.levels[51:101])):
	// Nothing passes a half, or all that does is 255. So the scale makes no difference, unless these are ids.
	case c.levels[math.MaxUint8] > 0 && c.flats <= c.greys/2, c.greys < tinyPixels && !g.tiny, 2*c.nudges > c.steps && len(c.ids()) > 5, c.DType == Uint8 && !stated:
		return v, nil
	}
	return v, badInput("the probabilities are whole numbers %s; %s, such as 100, 255 or 10000, or if they are ids, %slabels", c.span(), setScale, setKind)
}

// judgeChannels settles channels that compete.
func (c *clues) judgeChannels(g *gauge, o Options) (verdict, error) {
	p := c.pixelGauge()
	defer func() { g.torn = g.torn || p.torn }()
	best := slices.Index(c.probs[:], slices.Max(c.probs[:]))
	summing, scale := c.probs[best], usualScales[best]
	if white, ok := c.masks(g, o); ok && c.alike < c.pixels+c.fillers {
		// Where no channel is set, there is either no label or no channel for the background.
		if covered := c.set() * c.channels; p.aside().share(summing, c.pixels, 0.99) && (covered > c.values*4/5 || o.Kind == Labels && covered > c.values*3/5) {
			return verdict{Kind: Labels, Certain: white, Masks: true}, nil
		}
		return verdict{}, badInput("the scores are %d masks that overlap or leave pixels out; set background (--background 0.5) for one mask with 0 where none is set, or multilabel (--multilabel) for a mask of each; if one is the background, set score_scale (--score-scale) to %g", c.channels, white)
	}
	switch {
	case c.alike > 0 && c.alike >= c.pixels+c.fillers-c.opaque/2 && c.low < c.high && (c.channels == 3 && 2*summing < c.alike || c.opaque == c.pixels):
		return verdict{}, badInput("the scores' 3 channels are equal, as when a grey picture is read as RGB; give one of them")
	case o.Kind == Labels:
		return verdict{}, badInput("the labels have %d channels that are not one-hot; give one channel of ids, or give these as probabilities or logits", c.channels)
	case c.classes > c.pixels/2:
		return verdict{}, badInput("the scores are a band of classes and a band of confidence; give the band of classes alone, or a band of probabilities for each class")
	case p.share(summing, c.pixels, mostShare):
		return verdict{Kind: Probs, Certain: scale}, nil
	case c.painted > c.opaque/2 && p.share(c.sharp, c.pixels, 0.6) && p.some(c.painted):
		return verdict{Kind: Probs, Certain: math.MaxUint8, Cutout: true}, nil
	case o.Kind == Probs:
		return ofKind(Probs), nil // activation maps
	case c.set() == 0:
		return ofKind(Logits), nil // as in a blank window
	}
	return c.judgeUnsummed(g, p, summing)
}

// judgeUnsummed settles channels that are not plainly probabilities.
func (c *clues) judgeUnsummed(g, p *gauge, summing int) (verdict, error) {
	top := c.top(c.channels)
	// Some networks' logits are nearly all positive. Without those that are not, they are still logits or refused.
	signed := c.signed(g.aside()) || top > 2 && top < 64 && g.aside().some(c.below(-2*ringing))
	switch {
	case p.share(c.energies, c.pixels, mostShare) && !g.some(c.below(-ringing)):
		if p.aside().some(c.doubtful) {
			return ofKind(Energies), nil
		}
		return verdict{}, badInput("the scores could be logits, or negated logarithms of probabilities; %slogits or energies", setKind)
	case signed, p.aside().share(c.logs, c.pixels, mostShare):
		return ofKind(Logits), nil
	case !g.aside().share(c.outside(), c.set(), strayShare) && c.faint(g.aside()):
		return verdict{}, c.refuseFaint()
	case top <= 1 && c.low > -0.05:
		return verdict{}, badInput("the scores are %d channels within 0–1 that do not sum to 1; if they are sigmoids, activation maps or masks, set background (--background 0.5) for one mask with 0 where no channel passes it, or multilabel (--multilabel) for a mask of each; if one channel is the background, %sprobs or logits", c.channels, setKind)
	}
	// Probabilities and activations pile up at 0, and logits have no reason to.
	piled := c.levels[0]+c.below(top/50) > c.values/20 && c.variety(0, top) > 2
	if piled || top <= 2 && c.variety(0, top) > 2 || c.DType != Float32 || 2*max(summing, c.energies) > c.pixels {
		return verdict{}, badInput("the scores are %d channels %s whose sum varies; if one channel is the background, %sprobs (as for sums of Mask2Former's queries), logits or energies; if none is, set background (--background) or multilabel (--multilabel)", c.channels, c.span(), setKind)
	}
	return ofKind(Logits), nil
}

// judgeIndependent tells masks, probabilities or activation maps, and logits apart.
func (c *clues) judgeIndependent(g *gauge, o Options) (verdict, error) {
	white, masks := c.masks(g, o)
	switch {
	case masks, o.Kind == Labels && c.set() == c.levels[int(min(white, math.MaxUint8))]:
		return verdict{Kind: Labels, Certain: white, Masks: true}, nil
	case o.Kind == Labels:
		return verdict{}, badInput("the channels are to be masks, but hold other values than 0 and 1, or 0 and 255; give them as probabilities or logits, or leave out background and multilabel for a map of ids")
	case c.signed(g):
		if o.Kind == Probs {
			return verdict{}, badInput("the probabilities run %s; expected values of 0 or more (are they logits?)", c.span())
		}
		return ofKind(Logits), nil
	case o.Background != nil && *o.Background >= 1: // activations, in their own units
		return ofKind(Probs), nil
	case c.DType == Uint8:
		return c.scaleOfLevels(g, false)
	case g.aside().share(c.above(1+ringing), c.set(), strayShare) && (o.Background == nil || c.DType != Float32 || c.top(c.channels) >= 64):
		return verdict{}, badInput("the channels run %s, so they could be activation maps, scaled probabilities or logits; set background to the activation that an object has to pass, %s, or %slogits", c.span(), setScale, setKind)
	}
	return ofKind(Probs), nil
}
