package decide

import (
	"cmp"
	"fmt"
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/check"
)

// Predictor is a rule for choosing one labelling from a model: "map", "crf-greedy",
// "crf-enum", "delta-enum", "mass-enum", "c3rf-enum" or "c3rf-greedy". docs/candidates.md
// describes them.
type Predictor string

// The predictors. Below, c runs over the candidates, and Z(c) is the mass of
// the Hamming ball around c.
const (
	MAP        Predictor = "map"         // the labelling of lowest energy
	crfGreedy  Predictor = "crf-greedy"  // a labelling climbed to on EIoEU under the model's marginals
	crfEnum    Predictor = "crf-enum"    // the candidate with the best such EIoEU
	DeltaEnum  Predictor = "delta-enum"  // the candidate y with the best Σ exp(−energy(c)/T)·IoU(y, c)
	massEnum   Predictor = "mass-enum"   // the candidate y with the best Σ Z(c)·IoU(y, c)
	c3rfEnum   Predictor = "c3rf-enum"   // the candidate y with the best Σ Z(c)·EIoEU(marginals in c's ball, y)
	c3rfGreedy Predictor = "c3rf-greedy" // a labelling climbed to on that sum, from c3rfEnum's
)

// Predictors returns all the predictors.
func Predictors() []Predictor {
	return []Predictor{MAP, crfGreedy, crfEnum, DeltaEnum, massEnum, c3rfEnum, c3rfGreedy}
}

func (p Predictor) usesCandidates() bool { return p != MAP && p != crfGreedy }

func (p Predictor) usesBalls() bool { return p == massEnum || p == c3rfEnum || p == c3rfGreedy }

// maxCandidates limits the candidates and their pool: scoring takes time in
// proportion to the square of their number.
const maxCandidates = 1000

// Options holds the settings of one prediction. A field left at 0 takes its default.
type Options struct {
	// Predictor defaults to DeltaEnum.
	Predictor Predictor
	// Objective is what the predictors maximize, over the model's areas.
	Objective Objective

	// Candidates is their number, M. The default is all of Given, or 10.
	Candidates int
	// Pool, if above Candidates, is how many solutions may be searched for
	// distinct ones. If too few are, the first repeats fill the rest.
	Pool int
	// Lambda is the DivMBest penalty: the energy that each solution adds to
	// its own labels before the next is found. The default is 0.1.
	Lambda float64
	// Boundary penalizes only nodes that have a differently labelled neighbour.
	Boundary bool
	// Given, unless empty, stands in for the solutions of DivMBest, and so its
	// first labelling stands in for MAP.
	Given [][]field.Label

	// Temperature is T. The default is 1.
	Temperature float64
	// WeightTemperature weighs each candidate by Z^(T/WeightTemperature), so
	// that weights can be flat while marginals are sharp. The default is T.
	WeightTemperature float64
	// Radius is the share of the nodes that may differ in a ball, from 0 to 1.
	Radius float64
	// Disjoint shrinks each ball to less than half the distance to the nearest
	// other candidate, so that no two overlap.
	Disjoint bool

	// Threads limits how many balls are computed at once. The default is all cores.
	Threads int
}

// Validate returns an error that names the first bad setting, if any.
func (o Options) Validate() error {
	if err := check.Name("predictor", cmp.Or(o.Predictor, DeltaEnum), Predictors()); err != nil {
		return err
	}
	switch {
	case min(o.Candidates, o.Pool) < 0 || max(cmp.Or(o.Candidates, len(o.Given)), o.Pool) > maxCandidates:
		return fmt.Errorf("%d candidates from a pool of %d; expected at most %d of each, and no negative number", cmp.Or(o.Candidates, len(o.Given)), o.Pool, maxCandidates)
	case !(o.Lambda >= 0 && o.Lambda <= math.MaxFloat32):
		return fmt.Errorf("the diversity penalty is %v; expected a finite positive number", o.Lambda)
	case !(o.Radius >= 0 && o.Radius <= 1):
		return fmt.Errorf("the radius is %v; expected a share of the nodes, from 0 to 1", o.Radius)
	}
	for _, t := range []float64{o.Temperature, o.WeightTemperature} {
		if t != 0 && !(t >= 1e-30 && t <= 1e30) {
			return fmt.Errorf("a temperature is %v; expected a positive number, from 1e-30 to 1e30", t)
		}
	}
	return nil
}

// Effective returns the settings that take effect: defaults are filled in, and
// what the predictor does not read is 0. Options with the same effective
// settings give the same labels.
func (o Options) Effective() Options {
	o.Predictor, o.Lambda, o.Temperature = cmp.Or(o.Predictor, DeltaEnum), cmp.Or(o.Lambda, 0.1), cmp.Or(o.Temperature, 1)
	o.Candidates, o.WeightTemperature = cmp.Or(o.Candidates, len(o.Given), 10), cmp.Or(o.WeightTemperature, o.Temperature)
	if !o.Predictor.usesBalls() || o.Radius == 0 {
		o.Radius, o.Disjoint = 0, false
	}
	switch {
	case o.Predictor == MAP:
		o.Temperature, o.WeightTemperature = 0, 0
	case o.Predictor == crfGreedy || o.Predictor == crfEnum:
		o.WeightTemperature = o.Temperature
	case o.Radius == 0:
		o.Temperature = o.WeightTemperature
	}
	if !o.Predictor.usesCandidates() {
		o.Candidates, o.Pool, o.Lambda, o.Boundary = 0, 0, 0, false
	}
	return o
}
