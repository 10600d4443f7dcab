package pipeline

import (
	"context"
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/solver"
)

// nearSteps is how many cells farther than the nearest id another may lie, and still be given
// to a pixel. Votes from beyond that are as likely those of some other id of the channel.
const nearSteps = 8

// solveShared is [CRF.Solve] for hard labels that share channels, by mean field and an argmax.
func (c *CRF) solveShared(ctx context.Context, r Request) (out Outcome, err error) {
	sharing, labels, threads := c.Sharing, r.Solver.Labels, r.Solver.Threads
	input := watchLikeliest(c.Scores)
	defer input.release()
	// Beside all the others together, an id may look too faint to keep even where it wins.
	r.Solver.Labels, r.Solver.Compact, r.Solver.KeepLabels = nil, true, true
	others := max(1, sharing.Labels-(input.Labels-1))
	if out.Result, err = solver.Solve(ctx, c.Model, withOthers{c.weighed(input), float32(math.Log(float64(others)))}, r.Solver); err != nil {
		return out, err
	}
	defer out.Compact.Release()
	if err := chooseNear(ctx, labels, out.Compact.Probs, sharing, threads); err != nil {
		return out, err
	}
	if err := c.keepFixed(ctx, input, labels, nil, threads); err != nil {
		return out, err
	}
	err = blockwise.Each(ctx, threads, len(labels), 0, func(_, block int, _ []float32) {
		start, end := vec.BlockRange(block, len(labels))
		var cells [field.BlockSize]int
		sharing.Cells(cells[:end-start], start)
		tied := input.tied[block]
		for j, cell := range cells[:end-start] {
			i := start + j
			if len(tied) == 0 || int(tied[0]) != j {
				input.likeliest[i], _ = sharing.Nearest(int(input.likeliest[i]), cell)
			} else if tied = tied[1:]; c.Valid != nil && !c.Valid[i] {
				continue // it has the first label, as it would with a channel for each
			}
			labels[i], _ = sharing.Nearest(int(labels[i]), cell)
		}
	})
	out.count(input, sharing.Labels, labels, r.Core)
	c.restoreIDs(sharing.Meaning, labels)
	return out, err
}

// withOthers lets the last channel take the probability of so many labels, as a logarithm.
// They get no votes, and a softmax treats them together as it would apart.
type withOthers struct {
	field.Source
	logCount float32
}

func (w withOthers) ReadBlock(dst []float32, block int) {
	w.Source.ReadBlock(dst, block)
	pixels, channels := w.Size()
	start, end := vec.BlockRange(block, pixels)
	others := vec.Row(dst, channels-1)[:end-start]
	vec.Affine(others, 1, others, -w.logCount)
}

// chooseNear gives each pixel the likeliest channel that has an id near it.
func chooseNear(ctx context.Context, labels []field.Label, marginals field.Source, sharing *input.Sharing, threads int) error {
	return blockwise.Read(ctx, threads, marginals, func(_, block int, probs []float32) {
		start, end := vec.BlockRange(block, len(labels))
		channels, cells := len(probs)/field.BlockSize-1, [field.BlockSize]int{}
		sharing.Cells(cells[:end-start], start)
		vec.ArgMax(labels[start:end], probs[:channels*field.BlockSize])
		for j, cell := range cells[:end-start] {
			_, least := sharing.Nearest(int(labels[start+j]), cell)
			if least <= nearSteps {
				continue
			}
			for channel := range channels {
				_, steps := sharing.Nearest(channel, cell)
				least = min(least, steps)
			}
			best := float32(-1)
			for channel := range channels {
				if _, steps := sharing.Nearest(channel, cell); steps <= least+nearSteps && probs[channel*field.BlockSize+j] > best {
					labels[start+j], best = field.Label(channel), probs[channel*field.BlockSize+j]
				}
			}
		}
	})
}
