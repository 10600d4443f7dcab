package crfine

import (
	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/window"
	"github.com/crfine/crfine/solver"
)

// Result is a refined mask.
type Result struct {
	Shape field.Shape
	// Labels holds each pixel's label, which for hard labels is an id of the input.
	// With multilabel it holds a mask of 0 and 1 for each channel, one after another.
	Labels []field.Label
	// Probs has one channel per label. For hard labels, channel k is id Meaning.IDs[k].
	Probs *field.Field
	// Reading says how the input was understood, and Meaning is its part about the scores.
	Reading field.Reading
	Meaning field.Meaning

	// Candidates holds Params.Candidates diverse masks. The first is Labels,
	// unless a predictor has chosen those.
	Candidates []decide.Candidate

	// Before and After count each label's pixels in the input and in Labels, by channel.
	Before, After []int
	// Changed counts the pixels whose label is not the likeliest of the input.
	Changed int
	// Vanished lists the labels that had pixels in the input and have none left.
	Vanished []field.Label

	// Energy is the CRF's energy of Labels.
	Energy     float64
	Trace      []solver.Iterate
	Bounds     *solver.Bounds
	Iterations int
	Reason     solver.Reason
	// Tiles is 1 unless the work was cut up to fit the memory budget.
	Tiles int
}

// allocate gives the result its labels and, if wanted, its probabilities.
func (r *Result) allocate(want Outputs) error {
	n, labels, masks := r.Shape.Pixels(), r.Meaning.Labels, input.Masks(r.Meaning)
	switch {
	case want.LabelBuffer != nil && len(want.LabelBuffer) != n*masks:
		return badSetting("LabelBuffer has room for %d labels; expected %d, for a grid of %v", len(want.LabelBuffer), n*masks, r.Shape)
	case want.ProbBuffer != nil && len(want.ProbBuffer) != n*labels:
		return badSetting("ProbBuffer has room for %d values; expected %d, for %d labels on a grid of %v", len(want.ProbBuffer), n*labels, labels, r.Shape)
	}
	if r.Labels = want.LabelBuffer; r.Labels == nil && want.Sink == nil {
		r.Labels = make([]field.Label, n*masks)
	}
	if want.ProbBuffer != nil {
		r.Probs = &field.Field{Shape: r.Shape, Channels: labels, Data: want.ProbBuffer}
	} else if want.Probs && want.Sink == nil {
		r.Probs = field.New(r.Shape, labels)
	}
	r.Before, r.After = make([]int, labels), make([]int, labels)
	return nil
}

func (r *Result) findVanished() {
	r.Vanished = nil
	settled := map[field.Label]bool{} // several channels may have one id
	for k, after := range r.After {
		if after > 0 {
			settled[r.Meaning.ID(k)] = true
		}
	}
	for k, before := range r.Before {
		if id := r.Meaning.ID(k); before > 0 && !settled[id] {
			r.Vanished, settled[id] = append(r.Vanished, id), true
		}
	}
}

// trim cuts a result down to a window, in place.
func (r *Result) trim(w field.Window) {
	r.Labels = keepWindow(r.Labels[:0], r.Labels, r.Shape, w)
	if r.Probs != nil {
		kept := r.Probs.Data[:0]
		for k := range r.Probs.Channels {
			kept = keepWindow(kept, r.Probs.Plane(k), r.Shape, w)
		}
		r.Probs = &field.Field{Shape: w.Shape, Channels: r.Probs.Channels, Data: kept}
	}
	r.Shape = w.Shape
}

func keepWindow[T any](kept, plane []T, grid field.Shape, w field.Window) []T {
	for start, end := range window.Rows(w, grid) {
		kept = append(kept, plane[start:end]...)
	}
	return kept
}

// add takes in the result for one window.
func (r *Result) add(part *Result, w field.Window) {
	for k := 0; r.Labels != nil && k < input.Masks(r.Meaning); k++ {
		paste(r.Labels[k*r.Shape.Pixels():], part.Labels[k*w.Shape.Pixels():], r.Shape, w)
	}
	for k := range r.Before {
		if r.Probs != nil {
			paste(r.Probs.Plane(k), part.Probs.Plane(k), r.Shape, w)
		}
		r.Before[k] += part.Before[k]
		r.After[k] += part.After[k]
	}
	r.Changed, r.Tiles = r.Changed+part.Changed, r.Tiles+part.Tiles
	if part.Iterations >= r.Iterations {
		r.Iterations, r.Reason = part.Iterations, part.Reason
	}
	r.Energy, r.Trace, r.Bounds, r.Candidates = part.Energy, part.Trace, part.Bounds, part.Candidates // set only if there is one tile
	r.findVanished()
}

func paste[T any](plane, part []T, grid field.Shape, w field.Window) {
	for start, end := range window.Rows(w, grid) {
		part = part[copy(plane[start:end], part):]
	}
}
