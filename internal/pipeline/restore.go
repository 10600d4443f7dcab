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
)

// watchedScores notes each pixel's likeliest label as the solver reads the scores,
// which saves a pass over them.
type watchedScores struct {
	*field.Scores
	// likeliest is noLabel where the first label ties with the last, as it does in uniform scores.
	likeliest []int32
	seen      []atomic.Bool
}

const noLabel = -1

func watchLikeliest(s *field.Scores) *watchedScores {
	n := s.Shape.Pixels()
	return &watchedScores{s, pool.Get[int32](n), make([]atomic.Bool, vec.Blocks(n))}
}

func (w *watchedScores) release() { pool.Put(w.likeliest) }

func (w *watchedScores) ReadBlock(dst []float32, block int) {
	w.Scores.ReadBlock(dst, block)
	if w.seen[block].Load() || w.seen[block].Swap(true) {
		return
	}
	start, end := vec.BlockRange(block, len(w.likeliest))
	var least [field.BlockSize]field.Label
	vec.ArgMin(least[:], dst[:w.Labels*field.BlockSize])
	last := dst[(w.Labels-1)*field.BlockSize:]
	for j, label := range least[:end-start] {
		if w.likeliest[start+j] = int32(label); label == 0 && dst[j] == last[j] && w.Labels > 1 {
			w.likeliest[start+j] = noLabel
		}
	}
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
			labels[i] = field.Label(max(input.likeliest[i], 0))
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
		before, after := input.likeliest[start:end], labels[start:end]
		for i := 0; i < len(before); {
			first, was, is := i, before[i], after[i]
			for i++; i < len(before) && before[i] == was && after[i] == is; {
				i++
			}
			if o.After[is] += i - first; was != noLabel {
				o.Before[was] += i - first
			}
			if max(was, 0) != int32(is) {
				o.Changed += i - first
			}
		}
	}
}

func (c *CRF) pinned(i int) bool { return c.Scores.Pins != nil && c.Scores.Pins[i] >= 0 }
