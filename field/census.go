package field

import (
	"context"
	"math"

	"github.com/crfine/crfine/internal/engine/parallel"
)

// census is what values occur in an array. Once there are fractions, seen is incomplete.
type census struct {
	bounds
	fractions bool
	seen      [MaxLabels]bool
}

func takeCensus(ctx context.Context, a Array, threads int) (*census, error) {
	parts := make([]census, parallel.Workers(threads, 1+Shape(a.Shape).Pixels()/taskElements))
	for i := range parts {
		parts[i].bounds = noBounds()
	}
	err := a.scan(ctx, len(parts), func(worker int, values []float32) { parts[worker].count(values) })
	for i := range parts[1:] {
		parts[0].join(&parts[i+1])
	}
	return &parts[0], err
}

func (c *census) count(values []float32) {
	c.bounds = c.bounds.join(boundsOf(values))
	if c.fractions {
		return
	}
	for _, v := range values {
		if id := Label(int32(v)); float32(id) == v {
			c.seen[id] = true
		} else if !isNaN(v) && (!isFinite(v) || float64(v) != math.Trunc(float64(v))) {
			c.fractions = true
			return
		}
	}
}

func (c *census) join(other *census) *census {
	c.bounds, c.fractions = c.bounds.join(other.bounds), c.fractions || other.fractions
	for id, seen := range other.seen {
		c.seen[id] = c.seen[id] || seen
	}
	return c
}

func (c *census) ids() (ids []Label) {
	for id, seen := range c.seen {
		if seen {
			ids = append(ids, Label(id))
		}
	}
	return ids
}
