package vec

import "testing"

// Package solver tests the answers themselves, by their optimality conditions.
func TestRootKernelsEqualPortable(t *testing.T) {
	for name, kernel := range map[string]func(g *guarded, x []float32){
		"PowerSimplex":         func(_ *guarded, x []float32) { PowerSimplex(x, x, -0.4, 2) },
		"steep PowerSimplex":   func(_ *guarded, x []float32) { PowerSimplex(x, x, -0.01, 100) },
		"concave PowerSimplex": func(_ *guarded, x []float32) { PowerSimplex(x, x, -0.2, 0.4) },
		"SigmoidSimplex":       func(_ *guarded, x []float32) { SigmoidSimplex(x, x, -1) },
		"sharp SigmoidSimplex": func(_ *guarded, x []float32) { SigmoidSimplex(x, x, -30) },
		"OmegaSimplex":         func(g *guarded, x []float32) { OmegaSimplex(x, x, g.floats(2*len(x), 0, 1), -1, 3) },
		"stiff OmegaSimplex":   func(g *guarded, x []float32) { OmegaSimplex(x, x, g.floats(2*len(x), 0, 1), -50, 500) },
	} {
		checkSets(t, name, 5e-5, func(g *guarded) []float32 {
			x := g.block(-5, 5)
			kernel(g, x)
			return x
		})
	}
}
