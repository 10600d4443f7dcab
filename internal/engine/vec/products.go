package vec

// DotRows adds to sums[k] the dot product of row k of x with the row y.
func DotRows(sums, x, y []float32) {
	var first [1]uint32
	inPanels := len(sums) / Quad * Quad
	dotRows(sums[:inPanels], x[:inPanels*Lanes], y[:Lanes], first[:])
	for k := inPanels; k < len(sums); k++ {
		sums[k] += Dot(Row(x, k), y)
	}
}

func dotRowsGo(sums, x, y []float32, _ []uint32) {
	for k := range sums {
		sums[k] += dotGo(Row(x, k), y)
	}
}
