package adapt

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/pipeline"
)

// Options says how scores are weighed before the solver sees them.
type Options struct {
	// Strength scales all of it.
	Strength float64
	// Prune is the expected IoU, against the best label's, under which a label is penalised.
	Prune float64
	// DetailWidth is the most pixels across a structure that is protected.
	DetailWidth int
	Evidence    Evidence
	Limits      pipeline.Limits
}

// Reach returns about how many pixels away, along each of so many axes, scores bear on a pixel.
func (o Options) Reach(axes int) []float64 {
	reach := slices.Repeat([]float64{2 * float64(o.DetailWidth)}, axes)
	for axis, sigma := range o.Evidence.Sigma {
		reach[axis] = max(reach[axis], 1.5*sigma)
	}
	return reach
}

// Footprint returns the bytes for each pixel that a [Weighing] holds while the solver runs.
// What it takes while it is made is less than the solver's, and is free again by then.
func (o Options) Footprint(labels, axes int) int {
	if o.Evidence.Weight == 0 {
		return 2
	}
	return 2 + 4*labels/int(math.Pow(float64(o.Evidence.Step), float64(axes-1)))
}

// Weighing turns the energies of scores into a CRF's unary energies. It scales
// them, penalises doubtful labels, adds colour evidence and protects fine detail.
type Weighing struct {
	gain      float32
	penalties []float32
	// evidence has a row for each of the labels in live.
	evidence        field.Source
	releaseEvidence func()
	live            []int
	// blank marks the blocks that were found to have no evidence.
	blank  []atomic.Bool
	detail *detail
}

// Weigh prepares the weighing of a window's scores, given the whole image's statistics.
// It returns nil if the scores are to stay as they are.
func Weigh(ctx context.Context, scores *field.Scores, image *field.Image, origin []int, s Stats, o Options) (_ *Weighing, err error) {
	if o.Strength == 0 || scores.Labels < 2 || s.Mass == nil || s.Gain == 1 && o.Prune == 0 && o.DetailWidth == 0 && o.Evidence.Weight == 0 {
		return nil, nil
	}
	w := &Weighing{gain: float32(1 + min(o.Strength, 1)*(s.Gain-1)), penalties: s.penalties(o.Prune, o.Strength)}
	var c *cells
	if o.Evidence.Weight != 0 {
		if w.live = s.contenders(); len(w.live) > 1 {
			c = newCells(field.Window{Origin: origin, Shape: scores.Shape}, o.Evidence.Step, len(w.live))
			defer c.release()
		}
	}
	var m *leaders
	if o.DetailWidth > 0 {
		m = newLeaders(scores.Shape, image.Valid)
		defer m.release()
	}
	if c == nil && m == nil {
		return w, nil
	}
	err = blockwise.Read(ctx, o.Limits.Threads, scores, func(_, block int, energies []float32) {
		if w.gain != 1 { // detail is found before pruning, so that a crisp small object outlasts it
			vec.Scale(energies, w.gain, energies)
		}
		if c != nil {
			c.take(energies, block, w.live)
		}
		if m != nil {
			m.take(energies, block)
		}
	})
	if c != nil && err == nil {
		for i, k := range w.live {
			vec.Affine(c.Plane(i), 1, c.Plane(i), w.penalties[k])
		}
		o.Evidence.Weight *= o.Strength
		o.Evidence.Vote *= o.Strength
		g := gathering{Evidence: o.Evidence, ctx: ctx, cells: c, limits: o.Limits, stats: s}
		w.evidence, w.releaseEvidence, err = g.gather(image)
		w.blank = make([]atomic.Bool, vec.Blocks(scores.Shape.Pixels()))
	}
	if m != nil && err == nil {
		w.detail, err = m.findDetail(ctx, origin, o.DetailWidth, float32(o.Strength), w.penalties)
	}
	if err != nil {
		w.Release()
		return nil, err
	}
	return w, nil
}

// Gain returns the factor on the scores. All else that is done to them is a sum.
func (w *Weighing) Gain() float32 { return w.gain }

// Adjust weighs a block of energies in place.
func (w *Weighing) Adjust(energies []float32, block int) {
	for k, penalty := range w.penalties {
		if row := vec.Row(energies, k); penalty != 0 || w.gain != 1 {
			vec.Affine(row, w.gain, row, penalty)
		}
	}
	if w.evidence != nil && !w.blank[block].Load() {
		w.addEvidence(energies, block)
	}
	if w.detail != nil {
		w.detail.protect(energies, block)
	}
}

func (w *Weighing) addEvidence(energies []float32, block int) {
	rows := pool.Get[float32](len(w.live) * field.BlockSize)
	defer pool.Put(rows)
	if w.evidence.ReadBlock(rows, block); vec.Dot(rows, rows) < 1e-10 {
		w.blank[block].Store(true)
		return
	}
	for i, k := range w.live {
		vec.Axpy(vec.Row(energies, k), -1, vec.Row(rows, i))
	}
}

// Release recycles the weighing's memory.
func (w *Weighing) Release() {
	if w.evidence != nil {
		w.releaseEvidence()
	}
	w.evidence, w.detail = nil, nil
}
