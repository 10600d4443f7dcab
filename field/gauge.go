package field

// gauge compares counts with limits, and notes when one is so close that a
// single pixel could turn the answer. A reading that is torn is not acted on.
type gauge struct {
	// pixel is the most that one pixel adds to a count.
	pixel int
	// tiny says that the input has too few pixels to overlook any.
	tiny, torn bool
}

const (
	// strayPixels is how many pixels never make a difference.
	strayPixels = 2
	// tinyPixels is the fewest pixels among which there can be strays.
	tinyPixels = 100
)

func newGauge(pixels, valuesInAPixel int) *gauge {
	return &gauge{pixel: valuesInAPixel, tiny: pixels < tinyPixels}
}

// share reports whether a count is more than strays, and at least a share of a total.
func (g *gauge) share(count, total int, share float64) bool {
	limit := int(share * float64(total))
	if g.tiny {
		return count > 0 && float64(count) >= share*float64(total)
	}
	gap := 2 * g.pixel // a pixel moves the total too
	if least := strayPixels*g.pixel + 1; limit < least {
		limit, gap = least, g.pixel
	}
	g.torn = g.torn || count >= limit && count < limit+gap
	return count >= limit
}

// some reports whether a count is more than strays.
func (g *gauge) some(count int) bool { return g.share(count, 0, 0) }

// none reports whether a count is 0.
func (g *gauge) none(count int) bool {
	g.torn = g.torn || !g.tiny && count > 0 && count <= g.pixel
	return count == 0
}

// aside returns a gauge for comparisons that can only lead to a refusal, and so need no gap.
func (g gauge) aside() *gauge { return &g }
