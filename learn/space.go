package learn

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/solver"
)

// knob is a setting that the optimiser turns.
type knob struct {
	name string
	// turn moves a value by x units. A unit is a change worth trying.
	turn func(value, x float64) float64
}

// scaled multiplies by factor for each unit, within bounds.
func scaled(factor, low, high float64) func(value, x float64) float64 {
	return func(value, x float64) float64 { return min(max(value*math.Pow(factor, x), low), high) }
}

// shifted adds step for each unit, from 0 to high.
func shifted(step, high float64) func(value, x float64) float64 {
	return func(value, x float64) float64 { return min(max(value+step*x, 0), high) }
}

var (
	// strengths leave the lattices as they are, so the cached ones serve.
	strengths = []knob{
		{"spatial_weight", scaled(1.6, -100, 100)},
		{"bilateral_weight", scaled(1.4, -100, 100)},
		{"local_weight", scaled(1.6, -100, 100)},
		{"evidence_weight", scaled(1.4, -100, 100)},
		{"temperature", scaled(1.3, 0.01, 100)},
		{"balance", shifted(0.06, 1)},
		{"prune", shifted(0.05, 0.9)},
	}
	widths = []knob{
		{"spatial_sigma", scaled(1.5, 1e-6, 1e4)},
		{"bilateral_sigma", scaled(1.5, 1e-6, 1e4)},
		{"bilateral_color_sigma", scaled(1.4, 1, 200)},
		{"evidence_sigma", scaled(1.5, 1e-6, 1e4)},
		{"evidence_color_sigma", scaled(1.4, 1, 200)},
		{"local_sigma", scaled(1.5, 1e-6, 1e4)},
		{"local_color_sigma", scaled(1.4, 1, 200)},
	}
)

// change is a set of new values for settings, by name.
type change map[string]any

// apply returns p with those changes that are not to settings that are kept.
func (c change) apply(p crfine.Params, keep []string) crfine.Params {
	for name, value := range c {
		if !slices.Contains(keep, name) {
			_ = p.Set(name, value) // the names and types are this file's own
		}
	}
	return p
}

// turned moves each knob by its element of x.
func turned(p crfine.Params, knobs []knob, x []float64) change {
	c := change{}
	for i, k := range knobs {
		if x[i] == 0 {
			continue
		}
		var values []float64
		switch value := p.Get(k.name).(type) {
		case float64:
			c[k.name] = twoDigits(k.turn(value, x[i]))
		case []float64:
			for _, v := range value {
				values = append(values, twoDigits(k.turn(v, x[i])))
			}
			c[k.name] = values
		}
	}
	return c
}

// twoDigits keeps parameter files readable, and lets nearby trials share results.
func twoDigits(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 2, 64), 64)
	return rounded
}

// movable returns the knobs that are not kept, and not of a kernel that is off.
func movable(p crfine.Params, knobs []knob, keep []string) []knob {
	return slices.DeleteFunc(slices.Clone(knobs), func(k knob) bool {
		kernel, _, _ := strings.Cut(k.name, "_")
		return slices.Contains(keep, k.name) || p.Get(kernel+"_weight") == 0.0
	})
}

// probe proposes a long jump from the best settings so far. Probes come before
// the optimiser, which only looks nearby.
type probe func(best crfine.Params) change

func to(c change) probe { return func(crfine.Params) change { return c } }

// times multiplies some knobs by a factor.
func times(factor float64, names ...string) probe {
	var knobs []knob
	for _, name := range names {
		knobs = append(knobs, knob{name, scaled(factor, -1e4, 1e4)})
	}
	return func(p crfine.Params) change { return turned(p, knobs, slices.Repeat([]float64{1}, len(knobs))) }
}

// probes returns groups of alternatives. One that helps is tried again.
func probes(decision string) [][]probe {
	weights, usual := []string{"spatial_weight", "bilateral_weight", "local_weight"}, crfine.Default().Fixed()
	onOrOff := func(name string) []probe { return []probe{to(change{name: usual.Get(name)}), to(change{name: 0})} }
	bothWays := func(factor float64, names ...string) []probe {
		return []probe{times(1/factor, names...), times(factor, names...)}
	}
	withSolver := func(method solver.Method, lambda float64) probe {
		return to(change{"solver": string(method), "lambda": lambda})
	}
	return [][]probe{
		onOrOff("evidence_weight"),
		onOrOff("prune"),
		onOrOff("detail_width"),
		onOrOff("sharpness"),
		// A network that draws too little gains from letting rare labels grow.
		{to(change{"min_peak": 0.6, "balance": 0.2}), to(change{"min_peak": 0, "balance": 0, "thin_width": 0})},
		bothWays(2, "evidence_weight"),
		{to(change{"evidence_rounds": 1}), to(change{"evidence_rounds": 3})},
		bothWays(2, weights...),
		bothWays(3, "bilateral_sigma"),
		bothWays(2.5, "bilateral_color_sigma"),
		bothWays(2.5, "spatial_sigma"),
		{to(change{"spatial_weight": 0}), to(change{"bilateral_weight": 0})},
		bothWays(2, "temperature"),
		{withSolver(solver.MeanField, 0), withSolver(solver.EuclideanFW, 1), withSolver(solver.EntropicFW, 2)},
		{to(change{"iterations": 5}), to(change{"iterations": 10})},
		{to(change{"decide": "argmax"}), to(change{"decide": decision})},
	}
}

// withoutCRF returns the settings under which labels are the scores' own argmax.
func withoutCRF(p crfine.Params) crfine.Params {
	return change{
		"spatial_weight": 0, "bilateral_weight": 0, "local_weight": 0, "balance": 0, "min_peak": 0, "thin_width": 0,
		"evidence_weight": 0, "detail_width": 0, "prune": 0, "sharpness": 0,
		"solver": string(solver.MeanField), "iterations": 1, "temperature": 1, "decide": "argmax", "mix": nil,
	}.apply(p, nil)
}

// plainProbes returns what is worth trying without a CRF.
func plainProbes() [][]probe {
	return [][]probe{
		{to(change{"decide": "iou"})},
		{to(change{"decide": "dice"})},
		{to(change{"prune": crfine.Default().Fixed().Prune})},
	}
}

// usesCRF reports whether the image has any say.
func usesCRF(p crfine.Params) bool {
	return len(p.Kernels()) > 0 || p.Strength > 0 && p.EvidenceWeight != 0
}
