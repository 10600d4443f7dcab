package vec

import "testing"

func TestDotRowsEqualsPortable(t *testing.T) {
	checkSets(t, "DotRows", 1e-5, func(g *guarded) []float32 {
		x := g.block(-1, 1)
		sums := g.floats(len(x)/Lanes, -1, 1)
		DotRows(sums, x, g.floats(Lanes, -1, 1))
		return sums
	})
}
