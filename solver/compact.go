package solver

import (
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Compact is the last iterate without the labels that the solver found it could
// leave out, whose probabilities are nowhere above 0.03. In a photo that is most
// of them.
type Compact struct {
	// Labels lists the labels that it has, in rising order.
	Labels []int
	// Probs is the iterate and Start is softmax(−u), with a channel for each of Labels.
	Probs, Start field.Source

	probs *blocks
	// unary has a row for each of Labels, and may have one more for all others.
	unary field.Source
	owned *blocks
}

// wantCompact gives the result room for a compact iterate, if the options ask for one.
func (r *Result) wantCompact(o Options, unary field.Source, labels []int) {
	if !o.Compact {
		return
	}
	pixels, count := unary.Size()
	if labels == nil {
		for k := range count {
			labels = append(labels, k)
		}
	}
	r.Compact = &Compact{Labels: labels, probs: newBlocks(pixels, len(labels)), unary: unary}
	r.Compact.Probs, r.Compact.Start = r.Compact.probs, compactStart{r.Compact}
}

// Release recycles the memory of both sources, which must not be used again.
func (c *Compact) Release() {
	if c.probs.release(); c.owned != nil {
		c.owned.release()
	}
}

func (c *Compact) write(block int, x []float32) {
	if c == nil {
		return
	}
	start, end := vec.BlockRange(block, c.probs.pixels)
	copy(c.probs.at(block), x)
	vec.ClearPadding(c.probs.at(block), end-start)
}

type compactStart struct{ *Compact }

func (c compactStart) Size() (pixels, channels int) { return c.probs.Size() }

func (c compactStart) ReadBlock(dst []float32, block int) {
	pixels, rows := c.unary.Size()
	all := pool.Get[float32](rows * field.BlockSize)
	defer pool.Put(all)
	c.unary.ReadBlock(all, block)
	vec.Softmax(all, all, -1)
	start, end := vec.BlockRange(block, pixels)
	vec.ClearPadding(dst[:copy(dst, all[:len(c.Labels)*field.BlockSize])], end-start)
}
