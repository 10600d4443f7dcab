package field

import (
	"context"
	"math/bits"
	"slices"
)

// Dataset is how the inputs of a dataset are read, where one alone could mislead: a nearly
// black map, a mask with one class, a dark image. [Settle] makes it, and it survives encoding as JSON.
type Dataset struct {
	// Account describes the inputs that are stored like the first.
	Account Account `json:"account"`
	// Scores and Images have a verdict for each way in which they are stored.
	Scores []settled[form, verdict]           `json:"scores"`
	Images []settled[imageForm, imageVerdict] `json:"images"`
	// Channels is the number that all the scores have, or 0.
	Channels int `json:"channels"`
	// Stretched says that the images were asked, and did not speak against stretching the scores.
	Stretched bool `json:"stretched"`
}

type settled[F comparable, V any] struct {
	Form    F `json:"form"`
	Verdict V `json:"verdict"`
}

func verdictFor[F comparable, V any](all []settled[F, V], f F) (v V, found bool) {
	if i := slices.IndexFunc(all, func(s settled[F, V]) bool { return s.Form == f }); i >= 0 {
		return all[i].Verdict, true
	}
	return v, false
}

// evidence is what the inputs that were looked at show, pooled by how they are stored.
type evidence struct {
	scores []pooled[*clues]
	images []pooled[*tones]
	// first is the layout of the first input. Its Channels is 0 once they differ.
	first  Layout
	looked int
	// placements weighs the other placements against stretching. doubted says that some input's shapes allow them.
	placements suspicions
	doubted    bool
}

// pooled has the options that came with the first of its inputs.
type pooled[E any] struct {
	seen E
	o    Options
}

func addToPool[E any](pools []pooled[E], seen E, o Options, join func(E, E), alike func(E) bool) []pooled[E] {
	if i := slices.IndexFunc(pools, func(p pooled[E]) bool { return alike(p.seen) }); i >= 0 {
		join(pools[i].seen, seen)
		return pools
	}
	return append(pools, pooled[E]{seen, o})
}

const (
	// mostLooks bounds the inputs that are opened. As a rule far fewer are: one if it proves
	// the reading, and else leastLooks, or one in looksApart if that is more.
	mostLooks, leastLooks, looksApart = 64, 3, 32
)

// Settle finds how a dataset of so many inputs is read, from a sample that depends only on their
// number. It calls open for each that it wants, which is to show it to look with its options.
// Inputs that fail are passed over, to be reported in their turn; if all do, the result is nil.
func Settle(ctx context.Context, inputs int, open func(i int, look func(Arrays, Options) error) error) (*Dataset, error) {
	var e evidence
	usual := min(mostLooks, max(leastLooks, inputs/looksApart))
	for _, i := range spreadOut(inputs, mostLooks) {
		_ = open(i, func(a Arrays, o Options) error { return e.look(ctx, a, o.filled()) })
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if c := e.confidence(); c == proven || c == likely && e.looked >= usual {
			break
		}
	}
	if e.looked == 0 {
		return nil, nil
	}
	return e.settle()
}

// spreadOut lists up to most of n places, so that any first few lie far apart.
func spreadOut(n, most int) (places []int) {
	for i := 0; i < 4*most && len(places) < min(n, most); i++ {
		if at := int(uint64(bits.Reverse8(uint8(i))) * uint64(n) >> 8); !slices.Contains(places, at) {
			places = append(places, at)
		}
	}
	return places
}

func (e *evidence) look(ctx context.Context, a Arrays, o Options) error {
	o.Dataset = nil
	layout, err := Fit(ctx, a.Image.Shape, a.Scores, o)
	if err != nil {
		return err
	}
	v, err := Reading{Layout: layout}.Whole(a, o)
	if err != nil {
		return err
	}
	c, err := gather(ctx, v.Arrays.Scores, o)
	if err != nil {
		return err
	}
	t, _, err := gatherTones(ctx, v.Arrays.Image, v.Arrays.Valid, o)
	if err != nil {
		return err
	}
	if v.inDoubt() {
		if v.Meaning, err = interpret(ctx, v.Arrays.Scores, nil, o); err == nil {
			s, _ := v.suspect(ctx, false) // what cannot be read has no say
			e.placements.join(s)
		}
		e.doubted = true
	}
	if e.looked++; e.looked == 1 {
		e.first = layout
	} else if layout.Channels != e.first.Channels {
		e.first.Channels = 0
	}
	e.scores = addToPool(e.scores, c, o, (*clues).join, func(other *clues) bool { return other.form == c.form })
	e.images = addToPool(e.images, t, o, (*tones).join, func(other *tones) bool { return other.imageForm == t.imageForm })
	return nil
}

type confidence int

const (
	// open means that the inputs so far are blank, or fit two readings.
	open confidence = iota
	// likely means that the reading rests on what they lack, which another may have.
	likely
	proven
)

func (e *evidence) confidence() confidence {
	if e.looked == 0 || e.placements.undecided() {
		return open
	}
	least := proven
	if e.doubted && !e.placements.compared() {
		least = likely
	}
	for _, p := range e.scores {
		switch v, err := p.seen.judge(p.o); {
		case err != nil, p.seen.set() == 0, v.Kind != Logits && v.Kind != Energies && p.seen.high < v.Certain/2 && !p.seen.Several:
			least = open
		case v.Kind == Labels, v.Kind == Probs && v.Certain == 1 && !p.seen.Several && p.o.Kind == Auto:
			least = min(least, likely)
		}
	}
	for _, p := range e.images {
		switch v, err := p.seen.judge(p.o); {
		case err != nil:
			least = open
		case p.seen.MayHaveAlpha, !p.seen.Bytes && p.o.IntensityRange == nil && v.White != usualWhites[2]:
			least = min(least, likely)
		}
	}
	return least
}

// settle fails if the first input's like cannot be read. Others that cannot are left to themselves.
func (e *evidence) settle() (*Dataset, error) {
	if err := e.placements.refuse(); err != nil {
		return nil, err
	}
	d, r := &Dataset{Channels: e.first.Channels, Stretched: e.placements.compared()}, Reading{Layout: e.first}
	for i, p := range e.scores {
		v, err := p.seen.judge(p.o)
		if err != nil && len(e.scores) == 1 {
			return nil, err
		}
		if err == nil {
			d.Scores = append(d.Scores, settled[form, verdict]{p.seen.form, v})
		}
		if err == nil && (i == 0 || len(d.Scores) == 1) {
			r.Meaning = v.meaning(p.seen, p.o)
		}
	}
	for _, p := range e.images {
		if v, err := p.seen.judge(p.o); err == nil {
			if d.Images = append(d.Images, settled[imageForm, imageVerdict]{p.seen.imageForm, v}); len(d.Images) == 1 {
				r.Layout.Bands = p.seen.Bands
				r.Scaling, _ = v.scaling(p.seen.Bands, p.o) // each input reports the fault
			}
		}
	}
	if d.Account = r.Account(); r.Scaling.Stretched {
		d.Account.IntensityRange = nil
	}
	return d, nil
}

// judge returns the dataset's verdict for scores, unless they plainly contradict it. Without one they are judged alone.
func (d *Dataset) judge(c *clues, o Options) (verdict, error) {
	own, err := c.judge(o)
	if d == nil {
		return own, err
	}
	v, found := verdictFor(d.Scores, c.form)
	switch {
	case !found:
		return own, err
	case err != nil:
		return v, c.doubtThatRemains(err, v, o)
	case own.Kind == Labels && v.Kind == Labels:
		// Its own ids count where the sample lacked any like them.
		ownIDs := own.Void && v.TwoTone && !own.TwoTone || !own.Void && !own.TwoTone && c.high >= voidID
		if own.Masks != v.Masks || ownIDs {
			return own, nil
		}
		return v, nil
	case c.fits(own, v):
		return v, nil
	}
	return v, badInput("these scores are %s, and others of the dataset are %s; refine them apart, or if they are alike, set kind (--kind) or score_scale (--score-scale)", own, v)
}

// doubtThatRemains returns err, the refusal of scores alone, unless their dataset's verdict answers it.
func (c *clues) doubtThatRemains(err error, v verdict, o Options) error {
	noMasks := v.Masks && c.set() > max(c.levels[1], c.levels[voidID], c.deepWhites)
	mistaken := (o.Kind == Logits || o.Kind == Energies) && (c.Several || c.piled())
	if noMasks || mistaken {
		return err
	}
	return c.checkMarker(o)
}

// fits reports whether scores that alone would get one verdict may well be read with another.
func (c *clues) fits(own, v verdict) bool {
	switch {
	case c.set() <= strayPixels*c.channels:
		return true
	case own.Kind == v.Kind:
		return own.Cutout == v.Cutout && (own.Certain == v.Certain || !c.Several && c.high < v.Certain*(1+ringing) && (c.fractions == 0 || c.high < 0.5))
	case v.Kind == Probs: // nearly black, or saturated
		return own.Kind == Labels && c.high <= v.Certain
	}
	return v.Kind == Logits && !c.Several && !c.piled()
}

// judgeImage returns the dataset's verdict for an image, unless its values are plainly of another range.
func (d *Dataset) judgeImage(t *tones, o Options) (imageVerdict, error) {
	own, err := t.judge(o)
	if d == nil {
		return own, err
	}
	v, found := verdictFor(d.Images, t.imageForm)
	if !found {
		return own, err
	}
	s := t.spreads[oneIf(v.Alpha)]
	white := slices.Index(usualWhites[:], v.White)
	if err == nil && white >= 0 && (s.beyond[white] > s.pixels/100+strayPixels || own.White == 1 && s.fractional > strayPixels) {
		v.White = own.White
	}
	return v, nil
}

// labelEnd says which end of a shape has the dataset's number of channels, if only one has.
func (d *Dataset) labelEnd(shape Shape) string {
	shape = slices.DeleteFunc(slices.Clone(shape), func(extent int) bool { return extent == 1 })
	switch {
	case d == nil, len(shape) == 0, shape[0] == shape[len(shape)-1]:
	case shape[0] == d.Channels:
		return axisFirst
	case shape[len(shape)-1] == d.Channels:
		return axisLast
	}
	return axisAuto
}
