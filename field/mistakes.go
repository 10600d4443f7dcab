package field

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// This file refuses scores that are plainly not what the settings say, or that hide a marker of missing data.

// checkUnbounded refuses logits or energies that are plainly something else.
func (c *clues) checkUnbounded(o Options) error {
	stated := o.Kind
	g, p := c.gauge(), c.pixelGauge()
	if g.tiny {
		return nil
	}
	var found string
	switch logarithms := p.some(c.doubtful); {
	case c.Several && c.variety(0, c.high) > 1 && (g.some(c.fractions) || c.DType != Float32 && c.high > 2) && p.share(slices.Max(c.probs[:]), c.pixels, 0.95) && !c.signed(g):
		found = "sum alike at each pixel, as probabilities do; give them as probs"
	case stated == Logits && logarithms && p.share(c.energies, c.pixels, 0.95):
		found = "are negated logarithms of probabilities; give them as energies"
	case stated == Energies && logarithms && p.share(c.logs, c.pixels, 0.95):
		found = "are logarithms of probabilities; give them as logits"
	case c.Several, c.low == c.high, c.signed(g), c.faint(g), !g.some(c.above(0.5)) && !c.piled():
	case !g.share(c.above(1+ringing), c.set(), strayShare):
		found = "lie within 0–1, as a sigmoid's output does; give them as probs"
	case c.piled():
		found = "are never negative and mostly 0, so that no pixel would be background; give them as probs or labels"
	}
	if found == "" {
		return nil
	}
	return badInput("the scores are given as %s, but %s", stated, found)
}

// checkIDs refuses labels that are plainly a black and white mask with a fringe of greys.
func (c *clues) checkIDs(g *gauge) error {
	white, bright := c.levels[math.MaxUint8], sumOf(c.levels[101:math.MaxUint8])
	if g.tiny || c.high > math.MaxUint8 || 10*c.flats >= c.greys || 2*c.greys > c.values || !g.some(white) || !g.some(bright) || len(c.ids()) < 4 {
		return nil
	}
	return badInput("the labels are black and white with a fringe of %d greys, as when a mask is resized or compressed; give them as probs, or if each grey is a class, set ignore (--ignore) to -1 or 255", len(c.ids())-2)
}

// piled reports whether many values lie at 0, as those of probabilities do and those of logits do not.
func (c *clues) piled() bool {
	near := max(1, c.top(c.channels)) / 50
	return c.levels[0]+c.below(near)-c.below(-near) > c.values/4
}

// checkScale refuses a score_scale that the values are far from.
func (c *clues) checkScale(o Options) error {
	g, scale := c.gauge(), float32(o.ScoreScale)
	tooLow := !c.Several && o.Background == nil && g.share(c.above(scale*(1+ringing)), c.set(), strayShare)
	tooHigh := scale >= 100 && c.high <= 1+ringing && g.some(c.above(0.5)) && g.some(c.fractions)
	if tooLow || tooHigh || g.share(c.below(-ringing*scale), c.set(), strayShare) {
		return badInput("score_scale is %g, and the scores run %s; expected probabilities from 0 to about that (if a value marks missing pixels, set nodata to it)", scale, c.span())
	}
	return nil
}

// checkMarker asks about a value that stands far apart from all others, as one for missing pixels does.
func (c *clues) checkMarker(o Options) error {
	g, marker := c.pixelGauge(), float32(0)
	// Models rule a label out with a large negative logit, and labels have negative ids for unknown.
	flat := c.fractions == 0 && c.channels == 1 && 4*c.slopes < c.steps+1
	switch {
	case c.Several:
		if g.some(c.fillers) && c.pixels > 0 && (c.filler <= -999 || c.filler >= 9999 && c.DType == Float32) && (c.filler == c.low || c.filler == c.high) {
			marker = c.filler
		}
	case o.Kind == Labels, o.Kind == Auto && flat:
	default:
		marker = cmp.Or(c.apart(g, c.low, o), c.apart(g, c.high, o))
	}
	if marker == 0 {
		return nil
	}
	return badInput("the scores hold %s in many pixels, far from their other values; if it marks missing pixels, set nodata (--nodata) to it", exactly(marker))
}

// apart returns an extreme value if it is common and the others are far from it, and else 0.
func (c *clues) apart(g *gauge, extreme float32, o Options) float32 {
	count := c.bins[binOf(extreme)]
	if !isFinite(extreme) || !g.some(count) {
		return 0
	}
	const varied = 8
	size := max(extreme, -extreme)
	switch {
	case o.Kind == Logits || o.Kind == Energies:
		if nines := math.Log10(float64(1 - extreme)); extreme > -999 || nines != math.Round(nines) && extreme != math.MinInt16 {
			return 0
		}
	case (extreme < -2*ringing || extreme > 1+2*ringing) && c.outside() == count && c.variety(0, 1) >= varied && c.fractions > 0:
		return extreme
	case extreme == math.MaxUint16 && c.DType == Uint16 && c.above(10000) > count:
		return 0
	}
	if size >= 999 && c.variety(min(extreme, extreme/4), max(extreme, extreme/4)) == 1 && c.variety(-size, size) > varied {
		return extreme
	}
	return 0
}

// exactly prints a value so that it reads back the same, without an exponent if it is short.
func exactly(v float32) string {
	if v > -1e9 && v < 1e9 && v == float32(int32(v)) {
		return fmt.Sprint(int32(v))
	}
	return fmt.Sprint(v)
}
