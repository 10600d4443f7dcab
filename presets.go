package crfine

import (
	"reflect"
	"strings"

	"github.com/crfine/crfine/field"
)

// PresetNames lists the presets.
func PresetNames() []string {
	return []string{"default", "deeplab", "pydensecrf", "frank-wolfe", "mask"}
}

// Preset returns named settings. The numbers of "default" depend on the input:
// see [Params.For].
func Preset(name string) (Params, error) {
	var p Params
	switch name {
	case "default", "":
		return Default(), nil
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

// Default returns the default preset.
func Default() Params {
	p := defaultParams(typicalTraits())
	p.adaptive = true
	return p
}

// twoKernels returns ten iterations of mean field and an argmax, under a spatial and a bilateral kernel.
func twoKernels(spatialSigma, spatialWeight, bilateralSigma, colorSigma, bilateralWeight float64) Params {
	return Params{
		KernelParams: KernelParams{
			SpatialSigma: []float64{spatialSigma}, SpatialWeight: spatialWeight,
			BilateralSigma: []float64{bilateralSigma}, BilateralColorSigma: []float64{colorSigma}, BilateralWeight: bilateralWeight,
			LocalSigma: []float64{5}, LocalColorSigma: []float64{13},
			Normalization: "symmetric",
		},
		SolverParams:    defaultSolverParams(),
		DecisionParams:  defaultDecisionParams(),
		CandidateParams: defaultCandidateParams(),
		Options:         field.DefaultOptions(),
	}
}

// Traits is what the default preset may know about an input. For a tile or a
// window, they are those of the whole.
type Traits struct {
	Kind field.Kind
	// Labels counts the labels: 2 for scores of one channel.
	Labels int
	// Grid is the image's extent, and Coarse the scores'.
	Grid, Coarse field.Shape
	Bands        int
	// Spacing is nil if widths are in pixels.
	Spacing []float64
}

func typicalTraits() Traits {
	return Traits{Kind: field.Logits, Labels: 21, Grid: field.Shape{375, 500}, Coarse: field.Shape{375, 500}, Bands: 3}
}

// For returns the settings in force for an input. If p comes from the default
// preset, every setting that has been neither changed nor given to
// [Params.Set] takes the value that suits the input. Other Params are returned
// as they are.
func (p Params) For(input Traits) Params {
	if !p.adaptive {
		return p
	}
	suited := defaultParams(input)
	for i, own := range p.overrides() {
		if s := settings()[i]; !own {
			s.in(&p).Set(s.in(&suited))
		}
	}
	return p.Fixed()
}

// Fixed returns p with its present numbers, which will not adapt to any input.
func (p Params) Fixed() Params {
	p.adaptive, p.assigned = false, 0
	return p
}

// overrides says, for each setting, whether p overrides the default preset.
func (p Params) overrides() []bool {
	typical := Default()
	own := make([]bool, len(settings()))
	for i, s := range settings() {
		own[i] = p.assigned&(1<<i) != 0 || !reflect.DeepEqual(s.in(&p).Interface(), s.in(&typical).Interface())
	}
	return own
}
