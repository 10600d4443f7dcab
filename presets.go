package crfine

import (
	"maps"
	"strings"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/adapt"
	"github.com/crfine/crfine/solver"
)

// PresetNames lists the presets.
func PresetNames() []string {
	return []string{"default", "fast", "deeplab", "pydensecrf", "frank-wolfe", "mask"}
}

// Preset returns named settings. All but "default" and "fast" are the same for every input.
func Preset(name string) (Params, error) {
	var p Params
	switch name {
	case "default", "":
		return Default(), nil
	case "fast":
		p = Default()
		chosen := p.Fixed().WeighingParams
		p.SpatialWeight, p.BilateralWeight, p.Iterations = 0, 0, 1
		p.EvidenceWeight, p.EvidenceStep, p.EvidenceRounds = 3, 6, 1
		p.DetailWidth, p.Prune, p.Sharpness = chosen.DetailWidth, chosen.Prune, chosen.Sharpness
	case "deeplab":
		p = twoKernels(1, 3, 67, 3, 4)
	case "pydensecrf":
		p = twoKernels(3, 3, 80, 13, 10)
		p.Iterations = 5
	case "frank-wolfe":
		p = twoKernels(3, 1, 80, 13, 1)
		p.Solver = "l2fw"
	case "mask":
		p = twoKernels(3, 3, 50, 5, 10)
	default:
		return p, badSetting("there is no preset %q; the presets are %s", name, strings.Join(PresetNames(), ", "))
	}
	return p, nil
}

// Auto, as the value of a setting in [Default], leaves it to follow the input.
// Any other value that is put in its place is used as it is given.
const Auto = -1 << 31

// Default returns the default preset. The numbers that depend on the input are [Auto].
func Default() Params {
	p := twoKernels(Auto, 3, Auto, Auto, 2.6)
	p.EvidenceSigma, p.EvidenceColorSigma, p.EvidenceRounds = []float64{Auto}, []float64{Auto}, 2
	p.EvidenceWeight, p.DetailWidth, p.Prune, p.Sharpness, p.Iterations = Auto, Auto, Auto, Auto, 5
	return p
}

// firstDefault returns what "default" means in parameter files of version 1.
func firstDefault() Params {
	p := twoKernels(Auto, Auto, Auto, Auto, Auto)
	p.Iterations, p.Balance, p.MinPeak, p.ThinWidth = Auto, 0.26, 0.6, 4
	return p
}

// twoKernels returns ten iterations of mean field and an argmax, under a spatial and a bilateral kernel.
func twoKernels(spatialSigma, spatialWeight, bilateralSigma, colorSigma, bilateralWeight float64) Params {
	return Params{
		WeighingParams: WeighingParams{Strength: 1, EvidenceSigma: []float64{110}, EvidenceColorSigma: []float64{7}, EvidenceStep: 3, EvidenceRounds: 1},
		KernelParams: KernelParams{
			SpatialSigma: []float64{spatialSigma}, SpatialWeight: spatialWeight,
			BilateralSigma: []float64{bilateralSigma}, BilateralColorSigma: []float64{colorSigma}, BilateralWeight: bilateralWeight,
			LocalSigma: []float64{5}, LocalColorSigma: []float64{13},
			Normalization: "symmetric",
		},
		SolverParams:    SolverParams{Solver: string(solver.MeanField), Iterations: 10, StepRule: autoStepRule, Rounding: string(solver.Nearest)},
		DecisionParams:  DecisionParams{Decide: "argmax", Presence: decide.Guarded(decide.IoU).Presence},
		CandidateParams: CandidateParams{Diversity: 0.2, WeightTemperature: 0.03, Predictor: noPredictor, BallRadius: 0.02, BallTemperature: 4},
		Options:         field.DefaultOptions(),
	}
}

// Fixed returns p with the numbers for a colour photo in place of any that are [Auto].
func (p Params) Fixed() Params { return p.suited(adapt.Photo) }

// suited returns p with the default's choice for an input in place of each [Auto].
func (p Params) suited(input adapt.Traits) Params {
	input.Bare, input.Step = len(p.active()) == 0, p.EvidenceStep
	chosen := adapt.Settings(input)
	if given := p.BilateralSigma; len(given) > 0 && !isAuto(given) {
		// Whoever narrows that kernel, as for smaller tiles, wants nothing to reach further.
		chosen["evidence_sigma"] = given
	}
	maps.DeleteFunc(chosen, func(name string, _ any) bool { return !isAuto(table.Get(&p, name)) })
	_ = table.Set(&p, chosen) // the names and types are the default's own
	return p
}

func isAuto(value any) bool {
	if list, ok := value.([]float64); ok {
		return len(list) > 0 && list[0] == Auto
	}
	return value == Auto || value == float64(Auto)
}
