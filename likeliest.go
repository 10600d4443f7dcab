package crfine

import (
	"sync/atomic"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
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
	return &watchedScores{s, pool.Get[int32](n), make([]atomic.Bool, field.Blocks(n))}
}

func (w *watchedScores) release() { pool.Put(w.likeliest) }

func (w *watchedScores) ReadBlock(dst []float32, block int) {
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
