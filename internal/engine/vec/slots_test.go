package vec

import (
	"fmt"
	"slices"
	"testing"
)

const vertices = 40

func (g *guarded) places(n int) []Place {
	places := make([]Place, n)
	for i := range places {
		places[i] = PlacesPerSlot * g.Uint32N(vertices)
	}
	return places
}

func (g *guarded) corners() *Corners {
	const blocks = 3
	c := &Corners{Count: 1 + g.IntN(12), Format: NewFormat(vertices)}
	c.Words = g.places(blocks * c.Count * Lanes)
	for i := range c.Words {
		c.Words[i] |= g.Uint32N(uint32(c.Format.One())/uint32(c.Count)) << c.Format[0]
	}
	if g.IntN(3) > 0 {
		c.Norms = g.floats(blocks*Lanes, 0, 1)
	}
	return c
}

func (g *guarded) cells() (list []uint32) {
	for cell := g.Uint32N(3 * CellsPerRow); cell < 3*CellsPerRow; cell += 1 + g.Uint32N(2) {
		list = append(list, cell)
	}
	return list
}

func TestEmbedEqualsPortable(t *testing.T) {
	checkSets(t, "Embed", 0, func(g *guarded) []float32 {
		points := g.block(-3, 300)
		copy(points[len(points)-Lanes:], points[:20]) // ties
		clear(points[30:40])
		words, keys := make([]uint32, len(points)+Lanes), make([]uint32, len(points)+Lanes)
		NewEmbedding(g.Uint32(), g.places(len(points)/Lanes), NewFormat(g.IntN(1<<18))).Embed(words, keys, points)
		return slices.Concat(floatsOf(words), floatsOf(keys))
	})
}

func TestSlotKernelsEqualPortable(t *testing.T) {
	const rows = 6
	for labels := 1; labels <= Quad; labels++ {
		panel := NewPanel([]int{4, 0, 5, 2}[:labels]...)
		slot, size, name := panel.Slot, int(panel.Slot), fmt.Sprint(" of ", labels)
		checkSets(t, "Gather and Scatter"+name, 0, func(g *guarded) []float32 {
			n, values := g.IntN(vertices), g.floats(size*2*vertices, -1, 1)
			slot.Gather(values[size*vertices:], values, g.places(n))
			slot.Scatter(values, values[size*vertices:], g.places(n))
			return values
		})
		checkSets(t, "Pack and Splat"+name, 1e-5, func(g *guarded) []float32 {
			var packed Packed
			var peaks Peaks
			packed.Pack(g.floats(rows*Lanes, -1, 1), &panel, 0.97, &peaks)
			values, c := g.floats(size*vertices, 0, 0), g.corners()
			slot.Splat(values, g.floats(Cell*c.Count, 0, 0), &packed, c, g.cells())
			Scale(values, 1/c.Format.One(), values)
			return append(values, peaks.Of(0), peaks.Of(size-1))
		})
		checkSets(t, "Slice"+name, 1e-5, func(g *guarded) []float32 {
			block, c, scaled := g.floats(rows*Lanes, 0, 1), g.corners(), panel
			for channel := range labels {
				scaled.Scales[channel] = (float32(channel) - 1.5) / c.Format.One()
			}
			scaled.Slice(block, g.floats(size*(vertices+1), -1, 1), c, g.cells())
			return block
		})
		checkSets(t, "Blur"+name, 1e-6, func(g *guarded) []float32 {
			n := g.IntN(vertices)
			dst, values := g.floats(size*n, 0, 0), g.floats(size*(vertices+1), -1, 1)
			slot.Blur(dst, values[size:], values, g.places(n), g.places(n))
			return dst
		})
	}
}
