package crfine

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

// WeighingParams says what is done to the scores before the solver sees them.
// All of it is off in the presets that reproduce published settings.
type WeighingParams struct {
	Strength float64 `toml:"strength" help:"how much the scores are changed, under any preset: 0 leaves them as they are, 1 is the preset, 2 is twice as bold"`

	EvidenceWeight     float64   `toml:"evidence_weight" help:"weight of the colour evidence, which favours the label that has a pixel's colour nearby; 0 turns it off"`
	EvidenceSigma      []float64 `toml:"evidence_sigma" help:"how far around a pixel each label's colours are learned; one value or one per axis"`
	EvidenceColorSigma []float64 `toml:"evidence_color_sigma" help:"how far apart colours count as alike, on a scale of 0-255; one value or one per band"`
	EvidenceStep       int       `toml:"evidence_step" help:"the colour evidence is taken at pixels this far apart; a longer step is faster, and places borders less well"`
	EvidenceRounds     int       `toml:"evidence_rounds" help:"how often the colours are learned, each time from the last result"`

	DetailWidth int     `toml:"detail_width" help:"lines and objects up to this many pixels across keep the shape that the scores give them; 0 turns it off"`
	Prune       float64 `toml:"prune" help:"a label that the scores expect to have an IoU below about this share of the best label's is penalised; 0 turns it off"`
	Sharpness   float64 `toml:"sharpness" help:"logits whose surer pixels lead by less than this are scaled up, by 2 at most; 0 turns it off"`
}

const maxRounds, leastStep, maxStep, maxDetailWidth = 20, 2, 16, 1000

func (w WeighingParams) validate() error {
	switch {
	case !(w.Strength >= 0 && w.Strength <= 100):
		return fmt.Errorf("strength is %g; expected 0 to 100, where 1 is the preset", w.Strength)
	case w.EvidenceWeight != 0 && (w.EvidenceRounds < 1 || w.EvidenceRounds > maxRounds):
		return fmt.Errorf("evidence_rounds is %d; expected 1 to %d (to turn the evidence off, set evidence_weight to 0)", w.EvidenceRounds, maxRounds)
	case w.EvidenceWeight != 0 && (w.EvidenceStep < leastStep || w.EvidenceStep > maxStep):
		return fmt.Errorf("evidence_step is %d; expected %d to %d pixels", w.EvidenceStep, leastStep, maxStep)
	case w.DetailWidth < 0 || w.DetailWidth > maxDetailWidth:
		return fmt.Errorf("detail_width is %d; expected up to %d pixels, or 0 to turn it off", w.DetailWidth, maxDetailWidth)
	case !(w.Prune >= 0 && w.Prune <= 1):
		return fmt.Errorf("prune is %g; expected a share from 0 to 1", w.Prune)
	case !(w.Sharpness == 0 || w.Sharpness >= 1 && w.Sharpness <= 100):
		return fmt.Errorf("sharpness is %g; expected a lead of 1 to 100 logits, or 0 to turn it off", w.Sharpness)
	}
	return w.evidence().validate()
}

// evidence returns the settings of the evidence, which has the widths and the weight of a kernel.
func (w WeighingParams) evidence() Kernel {
	return Kernel{"evidence", &w.EvidenceSigma, &w.EvidenceColorSigma, &w.EvidenceWeight, new(Compatibility)}
}

// weighs reports whether anything is done to the scores.
func (w WeighingParams) weighs() bool {
	return w.Strength > 0 && (w.EvidenceWeight != 0 || w.DetailWidth > 0 || w.Prune > 0 || w.Sharpness > 0)
}

// KernelParams describes the pairwise terms. Each is a Gaussian kernel times a
// weight times a compatibility between labels, and a weight of 0 turns it off.
//
// A σ has one value, or one for each axis (slowest first) or band. Widths in
// space are in pixels, or in the units of Spacing if there is one.
type KernelParams struct {
	SpatialSigma         []float64     `toml:"spatial_sigma" help:"width of the spatial kernel, in pixels or units of spacing; one value or one per axis"`
	SpatialWeight        float64       `toml:"spatial_weight" help:"weight of the spatial kernel, which removes specks; 0 turns it off"`
	SpatialCompatibility Compatibility `toml:"spatial_compatibility" help:"K numbers or K×K, multiplied by spatial_weight; negative entries attract; if unset, Potts (-I)"`

	BilateralSigma         []float64     `toml:"bilateral_sigma" help:"width of the bilateral kernel in space; one value or one per axis"`
	BilateralColorSigma    []float64     `toml:"bilateral_color_sigma" help:"its width in colour, on a scale of 0-255; one value or one per band"`
	BilateralWeight        float64       `toml:"bilateral_weight" help:"weight of the bilateral kernel, which moves borders to edges; 0 turns it off"`
	BilateralCompatibility Compatibility `toml:"bilateral_compatibility" help:"as spatial_compatibility, for the bilateral kernel"`

	LocalSigma         []float64     `toml:"local_sigma" help:"width in space of a second bilateral kernel"`
	LocalColorSigma    []float64     `toml:"local_color_sigma" help:"its width in colour"`
	LocalWeight        float64       `toml:"local_weight" help:"weight of the second bilateral kernel; 0 turns it off"`
	LocalCompatibility Compatibility `toml:"local_compatibility" help:"as spatial_compatibility, for the second bilateral kernel"`

	Balance   float64 `toml:"balance" help:"from 0 to 1, how much the votes of rare labels are strengthened, so that small and thin objects are not eroded"`
	MinPeak   float64 `toml:"min_peak" help:"a label whose highest probability is below about this share of the best label's gets no support from the kernels; 0 turns it off"`
	ThinWidth float64 `toml:"thin_width" help:"if the scores draw a label mostly in lines thinner than this many pixels, the kernels are weakened to spare them; 0 turns it off"`

	Normalization string    `toml:"normalization" choices:"symmetric|before|after|none" help:"how each kernel is normalised"`
	Spacing       []float64 `toml:"spacing" help:"size of a pixel or voxel along each axis, slowest first; if unset, the file's, or 1"`
}

// Compatibility is the cost of each pair of labels: K rows of K, or one row of
// K for a diagonal matrix. Nil is the Potts model, −I.
type Compatibility [][]float64

// attraction returns the mean reward for agreeing on a label.
func (c Compatibility) attraction() (mean float64) {
	if len(c) == 0 {
		return 1
	}
	for k := range c[0] {
		mean -= c[k%len(c)][k] / float64(len(c[0]))
	}
	return mean
}

// Limits on the settings of a kernel.
const (
	minSigma  = 1e-6 // a microscope's voxels are small in millimetres
	maxSigma  = 1e9
	maxWeight = 1e4
)

// Kernel points to the settings of one pairwise term.
type Kernel struct {
	// Name begins the names of its settings.
	Name string
	// ColorSigma is nil for the spatial kernel.
	Sigma, ColorSigma *[]float64
	Weight            *float64
	Compatibility     *Compatibility
}

func (k *KernelParams) all() []Kernel {
	return []Kernel{
		{"spatial", &k.SpatialSigma, nil, &k.SpatialWeight, &k.SpatialCompatibility},
		{"bilateral", &k.BilateralSigma, &k.BilateralColorSigma, &k.BilateralWeight, &k.BilateralCompatibility},
		{"local", &k.LocalSigma, &k.LocalColorSigma, &k.LocalWeight, &k.LocalCompatibility},
	}
}

// active returns the terms that have a weight.
func (k *KernelParams) active() []Kernel {
	return slices.DeleteFunc(k.all(), func(t Kernel) bool { return *t.Weight == 0 })
}

// Kernels returns the terms that are turned on, in the order of a [Problem]'s model.
// There are none at a strength of 0.
func (p *Params) Kernels() []Kernel {
	if p.Strength == 0 {
		return nil
	}
	return p.active()
}

// normalizations is in the order of the constants of package dense.
var normalizations = []string{"symmetric", "before", "after", "none"}

func (k KernelParams) validate() error {
	if !slices.Contains(normalizations, k.Normalization) {
		return fmt.Errorf("normalization is %q; expected symmetric, before, after or none (in Go, start from a Preset)", k.Normalization)
	}
	if !(k.ThinWidth >= 0 && k.ThinWidth <= maxSigma) {
		return fmt.Errorf("thin_width is %g; expected a number of pixels, or 0 to turn it off", k.ThinWidth)
	}
	if !(k.Balance >= 0 && k.Balance <= 1 && k.MinPeak >= 0 && k.MinPeak <= 1) {
		return fmt.Errorf("balance is %g and min_peak is %g; expected both from 0 to 1", k.Balance, k.MinPeak)
	}
	for _, t := range k.all() {
		if err := t.validate(); err != nil {
			return err
		}
	}
	return checkSpacing(k.Spacing)
}

func checkSpacing(spacing []float64) error {
	if len(spacing) > 3 || slices.ContainsFunc(spacing, func(s float64) bool { return !(s > 0) || math.IsInf(s, 0) }) {
		return fmt.Errorf("spacing is %v; expected a size above 0 for each of 2 or 3 axes", spacing)
	}
	return nil
}

func (t Kernel) validate() error {
	if !(math.Abs(*t.Weight) <= maxWeight) {
		return fmt.Errorf("%s_weight is %g; expected a number within ±%g", t.Name, *t.Weight, maxWeight)
	}
	err := t.checkSigma("_sigma", *t.Sigma, 3)
	if t.ColorSigma != nil {
		err = cmp.Or(err, t.checkSigma("_color_sigma", *t.ColorSigma, field.MaxBands))
	}
	if err != nil {
		return err
	}
	for _, row := range *t.Compatibility {
		if len(row) == 0 || (len(*t.Compatibility) > 1 && len(row) != len(*t.Compatibility)) {
			return fmt.Errorf("%s_compatibility has %d rows, one of %d numbers; expected K numbers, or K rows of K", t.Name, len(*t.Compatibility), len(row))
		}
		if i := slices.IndexFunc(row, func(v float64) bool { return !(math.Abs(v) <= maxWeight) }); i >= 0 {
			return fmt.Errorf("%s_compatibility holds %g; expected numbers within ±%g", t.Name, row[i], maxWeight)
		}
	}
	return nil
}

func (t Kernel) checkSigma(suffix string, sigmas []float64, most int) error {
	if len(sigmas) > most || (len(sigmas) == 0 && *t.Weight != 0) {
		return fmt.Errorf("%s%s has %d values; expected 1 to %d", t.Name, suffix, len(sigmas), most)
	}
	for _, sigma := range sigmas {
		if !(sigma >= minSigma && sigma <= maxSigma) {
			return fmt.Errorf("%s%s is %g; expected a width from %g to %g (to turn the kernel off, set %s_weight to 0)", t.Name, suffix, sigma, minSigma, maxSigma, t.Name)
		}
	}
	return nil
}

// suit checks the settings whose length depends on the input.
func (p Params) suit(axes, bands, labels int) error {
	if n := len(p.Spacing); n > 1 && n != axes {
		return badSetting("spacing has %d values; expected one for each of the image's %d axes", n, axes)
	}
	for _, t := range append(p.Kernels(), p.evidence()) {
		switch {
		case *t.Weight == 0:
		case len(*t.Sigma) != 1 && len(*t.Sigma) != axes:
			return badSetting("%s_sigma has %d values; expected one, or one for each of the image's %d axes", t.Name, len(*t.Sigma), axes)
		case t.ColorSigma != nil && len(*t.ColorSigma) != 1 && len(*t.ColorSigma) != bands:
			return badSetting("%s_color_sigma has %d values; expected one, or one for each of the image's %d bands", t.Name, len(*t.ColorSigma), bands)
		case len(*t.Compatibility) > 0 && len((*t.Compatibility)[0]) != labels:
			return badSetting("%s_compatibility is for %d labels, and the scores have %d (for hard labels, set classes)", t.Name, len((*t.Compatibility)[0]), labels)
		}
	}
	return nil
}

// inPixels returns a kernel's width along each of so many axes.
func (k KernelParams) inPixels(sigma []float64, axes int) []float64 {
	widths := make([]float64, axes)
	for axis := range widths {
		if widths[axis] = sigma[axis%len(sigma)]; len(k.Spacing) > 0 {
			widths[axis] /= k.Spacing[axis%len(k.Spacing)]
		}
	}
	return widths
}

// weighted returns the term's compatibility times its weight, and times each
// label's weight unless those are nil.
func (t Kernel) weighted(labelWeights []float64) dense.Compatibility {
	rows, values := len(*t.Compatibility), slices.Concat(*t.Compatibility...)
	if rows == 0 {
		if labelWeights == nil {
			return dense.Potts(*t.Weight)
		}
		values = slices.Repeat([]float64{-1}, len(labelWeights))
	}
	for i := range values {
		switch values[i] *= *t.Weight; {
		case labelWeights == nil:
		case rows <= 1:
			values[i] *= labelWeights[i]
		default:
			values[i] *= math.Sqrt(labelWeights[i/rows] * labelWeights[i%rows])
		}
	}
	if rows <= 1 {
		return dense.Diagonal(values)
	}
	return dense.Matrix(values)
}
