package field

import (
	"context"
	"math"
	"slices"
)

// voidID is the usual mark of an unknown pixel.
const voidID = 255

// judgeVoid reports whether 255 marks unknown pixels in a map of ids. It does unless
// the other ids lead up to it, or it is the white of a picture's grey levels.
func (c *clues) judgeVoid(o Options) (void bool, err error) {
	if o.Classes > 0 {
		return o.Classes <= voidID, nil
	}
	g := c.gauge()
	between, higher := sumOf(c.levels[1:voidID]), c.values-c.below(-0.5)-sumOf(c.levels[:])
	var nearby int
	for _, count := range c.levels[voidID-16 : voidID] {
		nearby += min(count, 1)
	}
	// Instances are numbered without gaps, and up to 255 if there are so many.
	g.torn = nearby == 7
	void = nearby < 8 && !g.some(higher) && g.some(between) && !c.evenlySpaced(g, between)
	// Where 255 hardly occurs it is void, so that pins can use it.
	switch whites := c.gauge(); {
	case !whites.some(c.levels[voidID]):
		return true, nil
	case g.torn, whites.torn && !void:
		err = badInput("a few pixels decide whether 255 is a class in the labels; set ignore (--ignore) to 255 if it marks unknown pixels, and else to -1")
	}
	return void, err
}

// evenlySpaced reports whether the ids between 0 and 255 are grey levels such as 85 and 170.
func (c *census) evenlySpaced(g *gauge, between int) bool {
	for _, step := range []float64{255.0 / 2, 255.0 / 3, 255.0 / 4, 255.0 / 5, 255.0 / 6, 255.0 / 7, 255.0 / 8, 100, 80, 60, 50, 40} {
		var on, slots, filled int
		for at := step; at < voidID-2; at += step {
			count := sumOf(c.levels[int(at)-1 : int(at)+3])
			on, slots, filled = on+count, slots+1, filled+oneIf(count > strayPixels)
		}
		if on > 0 && 3*filled >= slots && filled >= min(slots/2, 2) && !g.some(between-on) {
			return true
		}
	}
	return false
}

// findIDs lists the labels of a map of ids, and those that pins add.
func (m *Meaning) findIDs(ctx context.Context, c *census, pins *Array, o Options) error {
	switch {
	case c.fractions > 0:
		return badInput("the labels are not all whole numbers; if they are probabilities or logits, set kind (--kind) to say so")
	case c.high >= MaxLabels && c.high != float32(m.Unknown):
		return badInput("the labels reach id %.0f; the limit is %d, so renumber them", c.high, MaxLabels-1)
	}
	m.IDs = c.ids()
	if pins != nil {
		pinned, err := takeCensus(ctx, *pins, float32(math.NaN()), false, o.Cores)
		if err != nil {
			return err
		}
		if o.Ignore == nil && c.high < voidID && o.Classes <= voidID {
			m.Unknown = voidID
		}
		m.IDs = pinned.join(c).ids()
	}
	if len(m.IDs) > 1 { // a map that is all unknown stays so
		m.IDs = slices.DeleteFunc(m.IDs, func(id Label) bool { return int(id) == m.Unknown })
	}
	if len(m.IDs) == 0 {
		return badInput("every label is unknown; expected at least one id of 0 or more")
	}
	if top := int(slices.Max(m.IDs)); o.Classes > 0 {
		if top >= o.Classes && top != m.Unknown {
			return badInput("the labels reach id %d, but classes is %d; raise it, or set ignore to %d", top, o.Classes, top)
		}
		m.IDs = make([]Label, o.Classes)
		for k := range m.IDs {
			m.IDs[k] = Label(k)
		}
	}
	m.Labels = len(m.IDs)
	return nil
}

// findHot lists the labels of one-hot channels. As in a map of ids they are those that
// occur, unless the user has spoken of the channels.
func (m *Meaning) findHot(ctx context.Context, masks Array, o Options) error {
	if o.Kind == Probs || o.Classes > 0 || len(o.IDs) > 0 {
		return nil
	}
	occurs, plane := make([]bool, m.Labels), Shape(masks.Shape[1:]).Pixels()
	err := masks.scan(ctx, 1, func(_ int, values []float32, p piece) {
		for k, part := range slices.Collect(slices.Chunk(values, len(values)/p.Shape[0])) {
			occurs[p.at/plane+k] = occurs[p.at/plane+k] || slices.Contains(part, m.Certain)
		}
	})
	for k := range occurs {
		if occurs[k] {
			m.IDs = append(m.IDs, Label(k))
		}
	}
	if m.Labels = len(m.IDs); err == nil && m.Labels == 0 {
		return badInput("no channel of the labels is set anywhere; expected one at each pixel")
	}
	return err
}

// hotIDs turns masks into a map of ids, in their first plane. A pixel that none of several has is unknown.
func (m Meaning) hotIDs(masks []float32, channels int) []float32 {
	ids := masks[:len(masks)/channels]
	for i, first := range ids {
		if isNaN(first) {
			continue
		}
		if channels == 1 {
			ids[i] = float32(oneIf(first > 0))
			continue
		}
		id := float32(-1)
		for k := 0; k < channels && id < 0; k++ {
			if masks[k*len(ids)+i] <= 0 {
				continue
			}
			if id = float32(k); m.Labels == channels {
				id = float32(m.ID(k))
			}
		}
		ids[i] = id
	}
	return ids
}

// isOneHot reports whether a sample of scores has several channels of 0 and one white, which are not a grey picture's.
func (l Layout) isOneHot(ctx context.Context, scores Array) bool {
	scores, err := unflatten(scores, l.Unflattened)
	if err != nil {
		return false
	}
	c, err := gather(ctx, scores.view(l.ScoreAxes), Options{Kind: Logits, Cores: 1})
	return err == nil && c.set() == c.levels[1]+c.levels[math.MaxUint8] && c.alike < c.pixels+c.fillers
}
