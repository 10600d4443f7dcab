package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const sentinel = 12345

// guarded hands out random slices at odd alignments, between sentinels.
type guarded struct {
	*rand.Rand
	buffers [][]float32
}

func (g *guarded) floats(n int, low, high float32) []float32 {
	buffer := slices.Repeat([]float32{sentinel}, 2*(1+g.IntN(20))+n)
	margin := (len(buffer) - n) / 2
	x := buffer[margin : margin+n : margin+n]
	for i := range x {
		x[i] = low + (high-low)*g.Float32()
	}
	g.buffers = append(g.buffers, buffer[:margin], buffer[margin+n:])
	return x
}

func (g *guarded) block(low, high float32) []float32 {
	return g.floats(Lanes*(1+g.IntN(24)), low, high)
}

// checkSets runs a kernel on the same random inputs under every instruction set,
// and compares what it returns with the portable version's.
func checkSets(t *testing.T, name string, tolerance float64, run func(g *guarded) []float32) {
	t.Run(name, func(t *testing.T) {
		defer func(set instructionSet) { active = set }(active)
		for seed := range uint64(25) {
			var want []float32
			for _, active = range slices.Backward(available()) {
				g := &guarded{Rand: rand.New(rand.NewPCG(seed, 0))}
				got := run(g)
				if slices.ContainsFunc(slices.Concat(g.buffers...), func(v float32) bool { return v != sentinel }) {
					t.Fatalf("%s wrote outside its slices", active)
				}
				if active == setGo {
					want = got
				}
				if len(got) != len(want) {
					t.Fatalf("%s gave %d values, want %d", active, len(got), len(want))
				}
				for i := range want {
					if got[i] != want[i] && !(math.Abs(float64(got[i]-want[i])) <= tolerance*max(1, math.Abs(float64(want[i])))) {
						t.Fatalf("%s, seed %d: element %d is %v, want %v", active, seed, i, got[i], want[i])
					}
				}
			}
		}
	})
}

func floatsOf[T uint16 | uint32](x []T) (out []float32) {
	for _, v := range x {
		out = append(out, float32(uint32(v)>>16), float32(v&0xffff))
	}
	return out
}

func TestSliceKernelsEqualPortable(t *testing.T) {
	for name, kernel := range map[string]func(dst, x, y []float32){
		"Add": Add, "Sub": Sub, "Mul": Mul, "Div": Div, "Maximum": Maximum,
		"Axpby":    func(dst, x, y []float32) { Axpby(dst, 0.3, x, -2, y) },
		"BlurRow":  func(dst, x, y []float32) { BlurRow(dst, x, y, x) },
		"Affine":   func(dst, x, _ []float32) { Affine(dst, 0.3, x, 7) },
		"Clamp":    func(dst, x, _ []float32) { Clamp(dst, x, -1, 2) },
		"Exp":      func(dst, x, _ []float32) { Scale(dst, 30, x); Exp(dst, dst) },
		"ExpBelow": func(dst, x, y []float32) { ExpBelow(dst, x, y, y) },
		"Log":      func(dst, x, _ []float32) { Log(dst, x) },
		"Sqrt":     func(dst, _, y []float32) { Sqrt(dst, y) },
		"totals":   func(dst, x, y []float32) { copy(dst, []float32{Sum(y), Dot(y, y), XLogX(x), Min(x), Max(x)}) },
	} {
		checkSets(t, name, 2e-6, func(g *guarded) []float32 {
			n := g.IntN(200)
			dst := g.floats(n, 0, 0)
			kernel(dst, g.floats(n, -5, 5), g.floats(n, 0.1, 3))
			return dst
		})
	}
}

func TestBlockKernelsEqualPortable(t *testing.T) {
	for name, kernel := range map[string]func(x []float32){
		"Softmax":        func(x []float32) { Softmax(x, x, -3) },
		"sharp Softmax":  func(x []float32) { Softmax(x, x, 1e4) },
		"ProjectSimplex": func(x []float32) { ProjectSimplex(x, x, -0.3) },
		"Vertex":         func(x []float32) { Clamp(x, x, -4, 4); Vertex(x, x) },
		"SumRows":        func(x []float32) { SumRows(x, x) },
		"Lump": func(x []float32) {
			gap, sums := NewGap(), make([]float32, Lanes)
			for k := range len(x) / Lanes {
				gap.Lump(sums, Row(x, k), x)
			}
			Log(x[:Lanes], sums)
			x[0] = gap.Least()
		},
		"Extremes": func(x []float32) {
			extremes := NewExtremes(len(x) / Lanes)
			extremes.Add(x)
			x[0], x[1] = extremes.Of(len(x)/Lanes - 1)
		},
		"Leads": func(x []float32) {
			Affine(x[:Lanes/2], 1, x, -12) // the first row leads in some cells only
			var leads Leads
			leads.Measure(x)
			copy(x, leads[:])
		},
		"AddCells": func(x []float32) {
			AddCells(x[Cell:], Rows{slices.Repeat(x, 2), len(x) / Lanes, Lanes + 7}, []uint32{24, 27, 35}, 24)
		},
		"MinRows":     func(x []float32) { MinRows(x, x) },
		"MaxRows":     func(x []float32) { MaxRows(x, x) },
		"CombineRows": func(x []float32) { CombineRows(x, x[Lanes:], slices.Repeat([]float32{0.1}, len(x)/Lanes-1)) },
		"ArgMax": func(x []float32) {
			labels := make([]uint16, 90)
			ArgMax(labels, x)
			copy(x, floatsOf(labels))
		},
	} {
		checkSets(t, name, 4e-6, func(g *guarded) []float32 {
			x := g.block(-5, 5)
			kernel(x)
			return x
		})
	}
}

func TestNaNShowsInGapsAndExtremes(t *testing.T) {
	defer func(set instructionSet) { active = set }(active)
	t.Log("instruction sets:", available())
	for _, active = range available() {
		for j := range Lanes {
			x, gap, extremes := make([]float32, Lanes), NewGap(), NewExtremes(1)
			x[j] = float32(math.NaN())
			gap.Lump(make([]float32, Lanes), x, make([]float32, Lanes))
			extremes.Add(x)
			if least, _ := extremes.Of(0); !math.IsNaN(float64(least)) || !math.IsNaN(float64(gap.Least())) {
				t.Fatalf("%s misses a NaN in lane %d", active, j)
			}
		}
	}
}

func TestProjectionIsNearestPointOfSimplex(t *testing.T) {
	g := &guarded{Rand: rand.New(rand.NewPCG(1, 1))}
	for range 20 {
		x := g.block(-1, 1)
		p := make([]float32, len(x))
		ProjectSimplex(p, x, 1)
		for j := range Lanes {
			// p is optimal if x − p is the same wherever p > 0, and no greater elsewhere.
			row, best := top(x, j, 1)
			threshold, total := best-p[row*Lanes+j], float32(0)
			for i := j; i < len(x); i += Lanes {
				total += p[i]
				if want := max(0, x[i]-threshold); math.Abs(float64(p[i]-want)) > 1e-6 {
					t.Fatalf("p = %v, want %v", p[i], want)
				}
			}
			if math.Abs(float64(total-1)) > 1e-5 {
				t.Fatalf("a column sums to %v", total)
			}
		}
	}
}

func TestSoftmaxMatchesFloat64(t *testing.T) {
	x := (&guarded{Rand: rand.New(rand.NewPCG(2, 2))}).floats(2*Lanes, -20, 20)
	p := make([]float32, len(x))
	Softmax(p, x, -1)
	for j := range Lanes {
		if want := 1 / (1 + math.Exp(float64(x[j]-x[Lanes+j]))); math.Abs(float64(p[j])/want-1) > 1e-5 {
			t.Fatalf("p = %v, want %v", p[j], want)
		}
	}
}
