package field

import (
	"context"
	"math"

	"github.com/crfine/crfine/internal/engine/parallel"
)

// census counts what values occur in arrays. Counts add up, so that of a dataset is the sum of its files'.
type census struct {
	bounds
	// values leaves out NaN and the no-data value, and fractions counts those that are not whole.
	values, fractions int
	// levels counts 0 to 255, and deepWhites 65535.
	levels     [256]int
	deepWhites int
	// bins counts the values but 0, in rising order, with eight bins to an octave.
	bins [1 << 12]int
	// seen marks the ids that occur, if there are any above 255.
	seen *[MaxLabels]bool
	relief
}

// relief is how a map of whole numbers changes from one pixel to the next.
type relief struct {
	// steps counts the changes. Of those, slopes go on in the same direction, and nudges are by 1.
	steps, slopes, nudges int
	// greys counts the pixels that are neither black nor white, and flats those of them that are like their neighbours.
	greys, flats int
}

func binOf(v float32) int {
	bits := int(math.Float32bits(v) >> 20)
	if bits >= 1<<11 {
		return 1<<12 - 1 - bits
	}
	return 1<<11 + bits
}

// takeCensus looks at all of an array, but for any values that equal missing.
func takeCensus(ctx context.Context, a Array, missing float32, withRelief bool, threads int) (*census, error) {
	parts := make([]census, parallel.Workers(threads, 1+Shape(a.Shape).Pixels()/taskElements))
	for i := range parts {
		parts[i].bounds = noBounds()
	}
	err := a.scan(ctx, len(parts), func(worker int, values []float32, p piece) {
		if parts[worker].count(values, missing); withRelief {
			parts[worker].trace(values, p.Shape[len(p.Shape)-1])
		}
	})
	for i := range parts[1:] {
		parts[0].join(&parts[i+1])
	}
	return &parts[0], err
}

func (c *census) count(values []float32, missing float32) {
	for i := 0; i < len(values); {
		v, start := values[i], i
		for i++; i < len(values) && values[i] == v; {
			i++
		}
		if isNaN(v) || v == missing {
			continue
		}
		run := i - start
		if c.values += run; v != 0 {
			c.bins[binOf(v)] += run
		}
		if v < c.low || v > c.high {
			c.low, c.high = min(c.low, v), max(c.high, v)
		}
		switch id := Label(int32(v)); {
		case float32(id) != v:
			if !isFinite(v) || float64(v) != math.Trunc(float64(v)) {
				c.fractions += run
			}
		case id <= math.MaxUint8:
			c.levels[id] += run
		default:
			if c.see(id); id == math.MaxUint16 {
				c.deepWhites += run
			}
		}
	}
}

func (c *census) see(id Label) {
	if c.seen == nil {
		c.seen = new([MaxLabels]bool)
	}
	c.seen[id] = true
}

// trace looks along the rows and the columns of a part of a map.
func (r *relief) trace(values []float32, width int) {
	step := func(before, v, after float32) {
		if before == v || isNaN(before-v) {
			return
		}
		r.steps++
		if (v-before)*(after-v) > 0 {
			r.slopes++
		}
		if v-before == 1 || before-v == 1 {
			r.nudges++
		}
	}
	for i := width; i < len(values)-width; i++ {
		v, left, above := values[i], values[i-1], values[i-width]
		flat := v == left && v == above
		if v > 0 && v != math.MaxUint8 && v != math.MaxUint16 {
			if r.greys++; flat {
				r.flats++
			}
		}
		if !flat {
			step(left, v, values[i+1])
			step(above, v, values[i+width])
		}
	}
}

func (c *census) join(other *census) *census {
	c.bounds = c.bounds.join(other.bounds)
	c.values, c.fractions, c.deepWhites = c.values+other.values, c.fractions+other.fractions, c.deepWhites+other.deepWhites
	c.relief = relief{c.steps + other.steps, c.slopes + other.slopes, c.nudges + other.nudges, c.greys + other.greys, c.flats + other.flats}
	addTo(c.levels[:], other.levels[:])
	addTo(c.bins[:], other.bins[:])
	for id := 0; other.seen != nil && id < MaxLabels; id++ {
		if other.seen[id] {
			c.see(Label(id))
		}
	}
	return c
}

func addTo(totals, counts []int) {
	for i, count := range counts {
		totals[i] += count
	}
}

func sumOf(counts []int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func (c *census) ids() (ids []Label) {
	for id, count := range c.levels {
		if count > 0 {
			ids = append(ids, Label(id))
		}
	}
	for id := 0; c.seen != nil && id < MaxLabels; id++ {
		if c.seen[id] {
			ids = append(ids, Label(id))
		}
	}
	return ids
}

// set counts the values that are not 0. Shares are of these, so that small objects have their say.
func (c *census) set() int { return c.values - c.levels[0] }

// below and above count the values, other than 0, that lie beyond the bin of v.
func (c *census) below(v float32) int { return sumOf(c.bins[:binOf(v)]) }
func (c *census) above(v float32) int { return sumOf(c.bins[binOf(v)+1:]) }

// outside counts the values that no resizing of probabilities gives.
func (c *census) outside() int { return c.below(-ringing) + c.above(1+ringing) }

// top returns about the highest value that is no stray, or 0 if that is negative.
func (c *census) top(pixel int) float32 {
	left := min(max(strayPixels*pixel, c.set()/1000), c.set()/2)
	for bin := len(c.bins) - 1; bin >= 1<<11; bin-- {
		if left -= c.bins[bin]; left < 0 {
			return math.Float32frombits(uint32(bin-1<<11) << 20)
		}
	}
	return 0
}

// variety counts the bins in use, of those from one value's to another's.
func (c *census) variety(low, high float32) (used int) {
	for _, count := range c.bins[binOf(low) : binOf(max(low, high))+1] {
		used += min(count, 1)
	}
	return used
}
