package field

import (
	"cmp"
	"context"
	"math"

	"github.com/crfine/crfine/internal/engine/pool"
)

// blank reports whether pixel i of the part's scores lies over a pixel without data.
func (p part) blank(i int) bool {
	if p.Valid == nil && p.Placement == nil || p.direct() {
		return p.Valid != nil && !p.Valid[i]
	}
	under, fine, step := p.Under(p.Window), 0, 1
	for axis := len(p.Grid) - 1; axis >= 0; axis-- {
		at := under.Origin[axis] + i%under.Shape[axis]
		centre := p.onImage(axis, at) - p.Window.Origin[axis]
		if centre < 0 || centre >= p.Window.Shape[axis] || p.nearest(axis, centre+p.Window.Origin[axis]) != at {
			return true // for another window to judge, or between the pixels' centres
		}
		fine, step, i = fine+centre*step, step*p.Window.Shape[axis], i/under.Shape[axis]
	}
	return p.Valid != nil && !p.Valid[fine]
}

// loadValues returns a part's scores as finite float32, sharing their memory if it can.
func (s *Scores) loadValues(ctx context.Context, p part, threads int) (*Field, error) {
	f := &Field{Shape: p.Scores.Shape[1:], Channels: p.Scores.Shape[0], Data: p.Scores.native()}
	if f.Data == nil {
		var err error
		f.Data, err = p.Scores.decoded(ctx, threads)
		if s.pooled = append(s.pooled, f.Data); err != nil {
			return nil, err
		}
	}
	b, err := measure(ctx, f.Data, threads)
	if err != nil {
		return nil, err
	}
	origin := p.Under(p.Window).Origin
	if b.nan || !b.within(-Impossible, Impossible) || s.Kind == Probs && b.low < 0 || b.high > s.ceiling() || s.Missing != nil {
		if s.pooled == nil {
			s.pooled = append(s.pooled, pool.Get[float32](len(f.Data)))
			f.Data = s.pooled[0][:copy(s.pooled[0], f.Data)]
		}
		if err := s.repair(f, p, origin); err != nil {
			return nil, err
		}
		if b, err = measure(ctx, f.Data, threads); err != nil {
			return nil, err
		}
	}
	return f, s.checkPossible(f, b, p, origin)
}

// ceiling is the most that a score counts as.
func (s *Scores) ceiling() float32 {
	if s.OneChannel && s.Kind == Probs && s.Background == nil {
		return s.Certain
	}
	return Impossible
}

// repair bounds infinities and overshoot, and makes the scores of pixels without data uniform.
func (s *Scores) repair(f *Field, p part, origin []int) error {
	n, missing := f.Shape.Pixels(), *cmp.Or(s.Missing, new(float32(math.NaN())))
	floor, ceiling, uniform, slack := float32(-Impossible), s.ceiling(), float32(0), float32(math.Inf(1))
	if s.Kind == Probs {
		floor, uniform, slack = 0, s.Certain/float32(s.Labels), 2*ringing*s.Certain
	}
	for i, v := range f.Data {
		switch {
		case v >= floor && v <= ceiling && v != missing:
		case v != missing && v >= floor-slack && (v <= ceiling+slack || ceiling == Impossible && isFinite(v)):
			f.Data[i] = min(max(v, floor), ceiling)
		case v == missing || p.blank(i%n):
			for k := range f.Channels {
				f.Data[k*n+i%n] = uniform
			}
		case isNaN(v):
			return badInput("the scores hold NaN in channel %d at %s; expected numbers", i/n, position(f.Shape, origin, i%n))
		default:
			return badInput("the probabilities hold %s in channel %d at %s; expected 0 to %g (are they logits? if the value marks missing pixels, set nodata to it; if they are scaled, set score_scale)", exactly(v), i/n, position(f.Shape, origin, i%n), s.Certain)
		}
	}
	return nil
}

// checkPossible finds a pixel whose every label is ruled out. Activation maps
// are often 0 everywhere at a pixel, and mean no more by it than indifference.
func (s *Scores) checkPossible(f *Field, b bounds, p part, origin []int) error {
	ruledOut := float32(-Impossible)
	switch {
	case s.OneChannel, s.Background != nil, s.Kind == Probs && !s.Normalized:
		return nil
	case s.Kind == Probs:
		ruledOut = 0
	case s.Kind == Energies:
		ruledOut = Impossible
	}
	if b.low != ruledOut && b.high != ruledOut {
		return nil
	}
	n := f.Shape.Pixels()
	for i := range n {
		k := 0
		for k < f.Channels && f.Data[k*n+i] == ruledOut {
			k++
		}
		if k == f.Channels && !p.blank(i) {
			return badInput("the scores make every label impossible at %s; expected at least one that is possible", position(f.Shape, origin, i))
		}
	}
	return nil
}

// loadIDs reads a map of ids that covers a window, and returns label numbers,
// with -1 for unknown. NaN is unknown at the pixels where blank allows it.
func (s *Scores) loadIDs(ctx context.Context, a Array, name string, w Window, blank func(int) bool, threads int) ([]float32, error) {
	ids, err := a.decoded(ctx, threads)
	if s.pooled = append(s.pooled, ids); err != nil {
		return nil, err
	}
	if s.OneHot && name == "labels" {
		ids = s.hotIDs(ids, a.Shape[0])
	}
	// Neighbours mostly share an id, so the last answer is nearly always the next.
	last, number := float32(math.NaN()), 0
	for i, id := range ids {
		if id != last {
			known := id >= 0 && id < MaxLabels && id == float32(int(id))
			switch {
			case id < 0 || id == float32(s.Unknown) || (isNaN(id) && blank(i)):
				number, known = -1, true
			case known:
				number, known = s.Number(Label(id))
			}
			if !known {
				return nil, badInput("the %s hold %v at %s; expected one of the %d labels, or a negative number for none", name, id, position(w.Shape, w.Origin, i), s.Labels)
			}
			last = id
		}
		ids[i] = float32(number)
	}
	return ids, nil
}
