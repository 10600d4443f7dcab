package solver

import (
	"github.com/crfine/crfine/internal/engine/vec"
)

func init() {
	methods[mirrorDescent] = definition{algorithm: func(r *run) algorithm { return &emd{r, r.newBlocks()} }}
}

// emd is x ← x·exp(−α∇E(x)), normalised. It keeps log x, since a probability
// that had underflowed to 0 could never grow again.
type emd struct {
	*run
	logits *blocks
}

func (e *emd) start(w *worker, x []float32) {
	if e.Start == nil {
		vec.Scale(e.logits.at(w.block), -1, e.unaryOf(w))
	} else {
		vec.Log(e.logits.at(w.block), x)
	}
}

func (e *emd) update(w *worker, product []float32) []float32 {
	logits, c := e.logits.at(w.block), e.gradient(w, product)
	if e.monitor != nil {
		e.monitor.observeUnregularized(w, e.normalize(w, w.a, logits), c)
	}
	vec.Axpy(logits, -float32(e.stepAt(e.iteration)), c)
	return e.deliver(w, e.normalize(w, c, logits))
}

func (e *emd) normalize(w *worker, dst, logits []float32) []float32 {
	vec.Softmax(dst, logits, 1)
	vec.ClearPadding(dst, w.pixels)
	return dst
}

func (e *emd) complete() (float64, error) { return e.stepAt(e.iteration), nil }
