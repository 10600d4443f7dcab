package solver

import (
	"fmt"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Rounding says how probabilities become labels: "nearest" or "descent".
type Rounding string

const (
	// Nearest takes each pixel's likeliest label.
	Nearest Rounding = "nearest"
	// descent finds labels whose energy is at most that of the probabilities.
	// On a concave model all pixels take their cheapest label at once, for one
	// more product. On a stored matrix, or a model with pixels × labels ≤ 2048, they
	// do so in turn (block coordinate descent); the promise then needs the
	// energy to be linear or concave in each single pixel. Other models are refused.
	descent Rounding = "descent"
)

// rounder fills labels from the run's solution.
type rounder func(labels []field.Label) error

// chooseRounding returns nil for Nearest, which the emitter does itself.
func (r *run) chooseRounding() (rounder, error) {
	switch {
	case r.Rounding == Nearest:
		return nil, nil
	case isConcave(r.model):
		return r.roundInParallel, nil
	case r.hasEntries():
		return r.roundInTurn, nil
	}
	return nil, fmt.Errorf("%s rounding needs a concave model (Potts weights of 0 or more), a stored matrix, or pixels × labels ≤ %d, "+
		"and this is none of them; use %s", descent, maxProbedRows, Nearest)
}

// finish emits the solution, unless the last sweep has.
func (r *run) finish(round rounder) error {
	if r.solution == nil {
		return nil
	}
	if round == nil {
		return r.each(func(w *worker) { r.emit(w.block, r.solution.at(w.block), nil) })
	}
	labels := make([]field.Label, r.pixels)
	if err := round(labels); err != nil {
		return err
	}
	return r.each(func(w *worker) {
		r.emit(w.block, r.solution.at(w.block), labels[w.block*field.BlockSize:][:w.pixels])
	})
}

// roundInParallel is a whole Frank-Wolfe step: a concave E lies below its tangent.
func (r *run) roundInParallel(labels []field.Label) error {
	read := func(w *worker) []float32 { return r.solution.at(w.block) }
	return r.multiply(r.operator, read, func(w *worker, product []float32) {
		vec.ArgMin(labels[w.block*field.BlockSize:][:w.pixels], r.gradient(w, product))
	})
}

// roundInTurn gives each pixel its best label, given the others as they stand.
func (r *run) roundInTurn(labels []field.Label) error {
	m, err := r.entries()
	if err != nil {
		return err
	}
	x := field.New(field.Shape{r.pixels}, r.labels)
	costs := make([]float64, r.labels)
	for block := range vec.Blocks(r.pixels) {
		x.WriteBlock(r.solution.at(block), block)
	}
	for block := range vec.Blocks(r.pixels) {
		w := r.enter(0, block)
		for j := range w.pixels {
			pixel := block*field.BlockSize + j
			for k := range costs {
				costs[k] = float64(r.unaryOf(w)[k*field.BlockSize+j]) + m.costOf(pixel, k, x.Data)
				x.Data[k*r.pixels+pixel] = 0
			}
			best := slices.Index(costs, slices.Min(costs))
			labels[pixel], x.Data[best*r.pixels+pixel] = field.Label(best), 1
		}
		if err := r.ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// costOf returns the pairwise energy that a pixel would have with one label.
func (m *matrix) costOf(pixel, label int, x []float32) (cost float64) {
	row := label*m.pixels + pixel
	for _, c := range m.rows[row] {
		if c.column == row {
			cost += c.value / 2
		} else if c.column%m.pixels != pixel {
			cost += c.value * float64(x[c.column])
		}
	}
	return cost
}
