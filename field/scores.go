package field

import (
	"context"
	"math"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

const (
	// Impossible is the energy of a label that is ruled out, and the bound on all others.
	Impossible = 1e6
	// minProb is the least that a probability counts as.
	minProb = 1e-10
)

// Scores is a [Source] of unary energies on an image's grid. They are worked
// out block by block from the array that the user gave, which must stay as it
// is until Release.
type Scores struct {
	Meaning
	// Shape is the extent of the grid, or of the window that is served.
	Shape Shape
	// Pins holds the number of the label that each pixel must get, or -1. It is nil without pins.
	Pins []float32

	// One of these holds the input: on the grid, coarser, or as label numbers.
	values    *Field
	resampler *resampler
	hard      []float32

	coldness         float32 // 1 / temperature
	chosen, unchosen float32 // the energies of hard labels
	pooled           [][]float32
}

// part is the scores for a window of an image, or for all of it.
type part struct {
	Layout
	Window Window
	// Scores has the axes (channels, grid…), and covers Under(Window).
	Scores Array
	// Pins and Valid cover the window. Either may be nil.
	Pins  *Array
	Valid []bool
	// Relabel is [Part.Relabel].
	Relabel func(labels, pins []float32, nearest func(axis, pixel int) int) (int, error)
}

// alone returns the part for scores that have no image, and stay on their own grid.
func alone(scores Array, valid []bool) part {
	grid := Shape(scores.Shape[1:])
	return part{Layout{Grid: grid, Coarse: grid}, grid.All(), scores, nil, valid, nil}
}

// newScores checks a part's scores and returns their energies. Native float32
// in C order on the image's grid is not copied.
func newScores(ctx context.Context, p part, m Meaning, o Options) (*Scores, error) {
	o = o.filled()
	s := &Scores{Meaning: m, Shape: p.Window.Shape, coldness: float32(1 / o.Temperature)}
	p.Scores = m.scores(p.Scores)
	var values *Field
	var err error
	if m.Kind == Labels {
		if err := s.setConfidence(o.Confidence); err != nil {
			return nil, err
		}
	}
	if p.Pins != nil {
		s.Pins, err = s.loadIDs(ctx, *p.Pins, "pins", p.Window, func(int) bool { return true }, o.Cores)
	}
	pins := s.pooled // which outlast the rest, if that is resampled
	s.Pins, s.pooled = p.pinOutside(p.Window, s.Pins), nil
	switch {
	case err != nil:
	case m.Hard():
		values, err = s.loadLabels(ctx, p, o)
	default:
		values, err = s.loadValues(ctx, p, o.Cores)
	}
	switch {
	case err != nil:
	case p.direct():
		s.values = values
	default:
		s.resampler, err = newResampler(ctx, values, p.Window, p.Layout, o.Cores)
		s.Release()
		s.hard, s.pooled = nil, [][]float32{s.resampler.wide.Data}
	}
	if s.pooled = append(s.pooled, pins...); err != nil {
		s.Release()
		return nil, err
	}
	return s, nil
}

// Release recycles the memory of the scores. They must not be used again.
func (s *Scores) Release() {
	for _, buffer := range s.pooled {
		pool.Put(buffer)
	}
	s.pooled = nil
}

// Size implements [Source].
func (s *Scores) Size() (pixels, channels int) { return s.Shape.Pixels(), s.Labels }

// ReadBlock implements [Source].
func (s *Scores) ReadBlock(dst []float32, block int) {
	start, end := vec.BlockRange(block, s.Shape.Pixels())
	dst = dst[:s.Labels*BlockSize]
	if end-start < BlockSize {
		clear(dst)
	}
	given := dst
	if s.OneChannel {
		clear(dst[:BlockSize])
		given = dst[BlockSize:]
	}
	switch {
	case s.Background != nil:
		s.readIndependent(dst, start, end)
	case s.hard != nil:
		s.fillLabels(dst, s.hard[start:end])
	case s.Kind == Probs:
		s.read(given, start, end, 1/s.Certain)
		s.toEnergies(dst, end-start)
	case s.Kind == Logits:
		s.read(given, start, end, -s.coldness)
	default:
		s.read(given, start, end, s.coldness)
	}
	if s.Pins != nil {
		s.pin(dst, s.Pins[start:end])
	}
}

func (s *Scores) read(dst []float32, start, end int, gain float32) {
	if s.resampler != nil {
		s.resampler.read(dst, start, end, gain)
		return
	}
	n := s.Shape.Pixels()
	for k := range s.values.Channels {
		s.values.prefetch(k*n + end)
		vec.Scale(dst[k*BlockSize:][:end-start], gain, s.values.Data[k*n+start:k*n+end])
	}
}

// toEnergies converts a block of probabilities that has so many pixels.
func (s *Scores) toEnergies(block []float32, pixels int) {
	switch {
	case s.OneChannel:
		vec.Affine(vec.Row(block, 0), -1, vec.Row(block, 1), 1)
	case !s.Normalized:
		var sums [BlockSize]float32
		vec.SumRows(sums[:], block)
		vec.Clamp(sums[:], sums[:], 1e-30, math.MaxFloat32)
		for k := range s.Labels {
			vec.Div(vec.Row(block, k), vec.Row(block, k), sums[:])
		}
	}
	vec.Clamp(block, block, minProb, Impossible)
	vec.Log(block, block)
	vec.Scale(block, -s.coldness, block)
	vec.ClearPadding(block, pixels)
}

func (s *Scores) pin(block, pins []float32) {
	for j, label := range pins {
		if label < 0 {
			continue
		}
		for k := range s.Labels {
			block[k*BlockSize+j] = Impossible
		}
		block[int(label)*BlockSize+j] = 0
	}
}

// HardLabels returns each pixel's label number, or -1, and its lead over the others.
// The scores must be [Meaning.Hard], and on their own grid.
func (s *Scores) HardLabels() (labels []float32, lead float64) {
	return s.hard, float64(s.coldness * (s.unchosen - s.chosen))
}

// Probabilities returns the softmax of the negated energies.
func (s *Scores) Probabilities() Source { return probabilities{s} }

type probabilities struct{ *Scores }

func (p probabilities) ReadBlock(dst []float32, block int) {
	p.Scores.ReadBlock(dst, block)
	dst = dst[:p.Labels*BlockSize]
	vec.Softmax(dst, dst, -1)
	start, end := vec.BlockRange(block, p.Shape.Pixels())
	vec.ClearPadding(dst, end-start)
}

// setConfidence works out the energies of hard labels.
func (s *Scores) setConfidence(confidence float64) error {
	if s.Labels == 1 {
		return nil
	}
	if confidence*float64(s.Labels) <= 1 {
		return badInput("confidence is %g, which is no better than chance among %d labels; raise it", confidence, s.Labels)
	}
	s.chosen, s.unchosen = float32(-math.Log(confidence)), float32(-math.Log((1-confidence)/float64(s.Labels-1)))
	return nil
}

// loadLabels reads hard labels. If they are coarse it returns their energies, to be interpolated.
func (s *Scores) loadLabels(ctx context.Context, p part, o Options) (*Field, error) {
	under := p.Under(p.Window)
	var err error
	if s.hard, err = s.loadIDs(ctx, p.Scores, "labels", under, p.blank, o.Cores); err == nil && p.Relabel != nil {
		s.IDs = nil
		s.Labels, err = p.Relabel(s.hard, s.Pins, p.nearest)
	}
	if err != nil || p.direct() {
		return nil, err
	}
	energies := &Field{under.Shape, s.Labels, pool.Get[float32](s.Labels * len(s.hard))}
	s.pooled = append(s.pooled, energies.Data)
	for k := range s.Labels {
		for i, label := range s.hard {
			if energies.Data[k*len(s.hard)+i] = s.unchosen; int(label) == k {
				energies.Data[k*len(s.hard)+i] = s.chosen
			}
		}
	}
	return energies, nil
}

func (s *Scores) fillLabels(block, labels []float32) {
	first := block[:len(labels)]
	for j, label := range labels {
		if first[j] = s.coldness * s.unchosen; label < 0 {
			first[j] = s.coldness * float32(math.Log(float64(s.Labels)))
		}
	}
	for k := 1; k < s.Labels; k++ {
		copy(block[k*BlockSize:], first)
	}
	for j, label := range labels {
		if label >= 0 {
			block[int(label)*BlockSize+j] = s.coldness * s.chosen
		}
	}
}
