package pipeline

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/window"
	"github.com/crfine/crfine/solver"
)

// watchedScores notes each pixel's likeliest label as the solver reads the scores,
// which saves a pass over them.
type watchedScores struct {
	*field.Scores
	likeliest []field.Label
	// tied lists, for each block, the pixels where the first label ties with the last, as it does in uniform scores.
	tied [][]uint8
	seen []atomic.Bool
}

func watchLikeliest(s *field.Scores) *watchedScores {
	n := s.Shape.Pixels()
	return &watchedScores{s, pool.Get[field.Label](n), make([][]uint8, vec.Blocks(n)), make([]atomic.Bool, vec.Blocks(n))}
}

func (w *watchedScores) release() { pool.Put(w.likeliest) }

func (w *watchedScores) ReadBlock(dst []float32, block int) {
	w.Scores.ReadBlock(dst, block)
	if w.seen[block].Load() || w.seen[block].Swap(true) {
		return
	}
	start, end := vec.BlockRange(block, len(w.likeliest))
	likeliest := w.likeliest[start:end]
	vec.ArgMin(likeliest, dst[:w.Labels*field.BlockSize])
	var buffer [field.BlockSize]float32
	gaps := buffer[:len(likeliest)]
	vec.Sub(gaps, dst[:len(gaps)], vec.Row(dst, w.Labels-1)[:len(gaps)])
	if vec.Mul(gaps, gaps, gaps); w.Labels == 1 || vec.Min(gaps) > 0 {
		return
	}
	for j, label := range likeliest {
		if label == 0 && gaps[j] == 0 {
			w.tied[block] = append(w.tied[block], uint8(j))
		}
	}
}

// chooseLeast is what mean field and an argmax come to without kernels.
func chooseLeast(ctx context.Context, unary field.Source, o solver.Options) (*solver.Result, error) {
	if o.Progress != nil {
		o.Progress(0)
	}
	return &solver.Result{Labels: o.Labels, Reason: "iteration-limit"}, blockwise.Read(ctx, o.Threads, unary, func(_, block int, energies []float32) {
		start, end := vec.BlockRange(block, len(o.Labels))
		vec.ArgMin(o.Labels[start:end], energies)
	})
}

// keepFixed gives pinned pixels, and those without data, what they came with,
// whatever the solver and the decision made of them.
func (c *CRF) keepFixed(ctx context.Context, input *watchedScores, labels []field.Label, probs *field.Field, threads int) error {
	n, valid, network := len(labels), c.Valid, c.Scores.Probabilities()
	return blockwise.Each(ctx, threads, n, c.Scores.Labels, func(_, block int, scratch []float32) {
		if !input.seen[block].Load() {
			input.ReadBlock(scratch, block)
		}
		start, end := vec.BlockRange(block, n)
		for i, read := start, false; i < end && (valid != nil || c.Scores.Pins != nil); i++ {
			if !c.pinned(i) && (valid == nil || valid[i]) {
				continue
			}
			labels[i] = input.likeliest[i]
			if probs == nil {
				continue
			}
			if !read {
				network.ReadBlock(scratch, block)
				read = true
			}
			for k := range probs.Channels {
				probs.Data[k*n+i] = scratch[k*field.BlockSize+i-start]
			}
		}
	})
}

// restoreIDs turns label numbers back into the ids of hard labels.
func (c *CRF) restoreIDs(m field.Meaning, labels []field.Label) {
	valid := c.Valid
	if m.IDs == nil {
		return
	}
	hard, _ := c.Scores.HardLabels()
	keepUnknown := valid != nil && hard != nil && m.Unknown >= 0 && m.Unknown <= math.MaxUint16
	for i, label := range labels {
		if labels[i] = m.IDs[label]; keepUnknown && !valid[i] && hard[i] < 0 && !c.pinned(i) {
			labels[i] = field.Label(m.Unknown)
		}
	}
}

// count fills in the summary of so many classes for the pixels of a window.
func (o *Outcome) count(input *watchedScores, classes int, labels []field.Label, w field.Window) {
	o.Before, o.After = make([]int, classes), make([]int, classes)
	for start, end := range window.Rows(w, input.Shape) {
		for i := start; i < end; {
			was, is := input.likeliest[i], labels[i]
			run := vec.RunLength(labels[i:min(end, i+field.BlockSize)]) // bounded, as it may be found again
			run = vec.RunLength(input.likeliest[i : i+run])
			o.Before[was] += run
			if o.After[is] += run; was != is {
				o.Changed += run
			}
			i += run
		}
		for block := start / field.BlockSize; block*field.BlockSize < end; block++ {
			for _, j := range input.tied[block] {
				if i := block*field.BlockSize + int(j); i >= start && i < end {
					o.Before[0]--
				}
			}
		}
	}
}

func (c *CRF) pinned(i int) bool { return c.Scores.Pins != nil && c.Scores.Pins[i] >= 0 }
