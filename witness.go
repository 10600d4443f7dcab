package crfine

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/blockwise"
	"github.com/crfine/crfine/internal/pool"
	"github.com/crfine/crfine/internal/vec"
)

// witness notes each pixel's likeliest label as the solver reads the scores,
// which saves a pass over them.
type witness struct {
	*field.Scores
	// likeliest is noLabel where the first label ties with the last, as it does in uniform scores.
	likeliest []int32
	seen      []atomic.Bool
}

const noLabel = -1

func newWitness(s *field.Scores) *witness {
	n := s.Shape.Pixels()
	return &witness{s, pool.Get[int32](n), make([]atomic.Bool, field.Blocks(n))}
}

func (w *witness) release() { pool.Put(w.likeliest) }

func (w *witness) ReadBlock(dst []float32, block int) {
	w.Scores.ReadBlock(dst, block)
	if w.seen[block].Load() || w.seen[block].Swap(true) {
		return
	}
	start, end := field.BlockRange(block, len(w.likeliest))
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
func (pr *Problem) keepFixed(ctx context.Context, r *Result, input *witness) error {
	n, valid, network := r.Shape.Pixels(), pr.Image.Valid, pr.Scores.Probabilities()
	return blockwise.Each(ctx, pr.Params.Threads, n, r.Meaning.Labels, func(_, block int, scratch []float32) {
		if !input.seen[block].Load() {
			input.ReadBlock(scratch, block)
		}
		start, end := field.BlockRange(block, n)
		for i, read := start, false; i < end && (valid != nil || pr.Scores.HasPins()); i++ {
			if !pr.Scores.Pinned(i) && (valid == nil || valid[i]) {
				continue
			}
			r.Labels[i] = field.Label(max(input.likeliest[i], 0))
			if r.Probs == nil {
				continue
			}
			if !read {
				network.ReadBlock(scratch, block)
				read = true
			}
			for k := range r.Probs.Channels {
				r.Probs.Data[k*n+i] = scratch[k*field.BlockSize+i-start]
			}
		}
	})
}

// count fills in the summary for the pixels of a window.
func (r *Result) count(likeliest []int32, w field.Window) {
	for start, end := range w.Rows(r.Shape) {
		before, after := likeliest[start:end], r.Labels[start:end]
		for i := 0; i < len(before); {
			first, was, is := i, before[i], after[i]
			for i++; i < len(before) && before[i] == was && after[i] == is; {
				i++
			}
			if r.After[is] += i - first; was != noLabel {
				r.Before[was] += i - first
			}
			if max(was, 0) != int32(is) {
				r.Changed += i - first
			}
		}
	}
	r.findVanished()
}

// restoreIDs turns label numbers back into the ids of hard labels.
func (pr *Problem) restoreIDs(r *Result) {
	m, valid := r.Meaning, pr.Image.Valid
	if m.IDs == nil {
		return
	}
	keepUnknown := valid != nil && m.Unknown >= 0 && m.Unknown <= math.MaxUint16
	for i, label := range r.Labels {
		if r.Labels[i] = m.IDs[label]; keepUnknown && !valid[i] && pr.Scores.Unlabelled(i) && !pr.Scores.Pinned(i) {
			r.Labels[i] = field.Label(m.Unknown)
		}
	}
}

// selection is a Source of some of another's pixels, in order.
type selection struct {
	source field.Source
	pixels []int32
}

func selectPixels(source field.Source, chosen []bool) selection {
	s := selection{source, make([]int32, 0, len(chosen))}
	for i, ok := range chosen {
		if ok {
			s.pixels = append(s.pixels, int32(i))
		}
	}
	return s
}

func (s selection) Size() (pixels, channels int) {
	_, channels = s.source.Size()
	return len(s.pixels), channels
}

func (s selection) ReadBlock(dst []float32, block int) {
	_, channels := s.source.Size()
	scratch := pool.Get[float32](channels * field.BlockSize)
	defer pool.Put(scratch)
	clear(dst)
	start, end := field.BlockRange(block, len(s.pixels))
	loaded := -1
	for j, pixel := range s.pixels[start:end] {
		if from := int(pixel) / field.BlockSize; from != loaded {
			s.source.ReadBlock(scratch, from)
			loaded = from
		}
		for k := range channels {
			dst[k*field.BlockSize+j] = scratch[k*field.BlockSize+int(pixel)%field.BlockSize]
		}
	}
}
