package field

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Kind says what the numbers in a score array mean.
type Kind string

// The kinds of scores.
const (
	Auto     Kind = "auto"     // told from the values
	Logits   Kind = "logits"   // log-probabilities, up to a constant per pixel
	Probs    Kind = "probs"    // probabilities or activation maps; normalised per pixel
	Energies Kind = "energies" // negated logits
	Labels   Kind = "labels"   // one id per pixel
)

// Options says how to read an image and its scores. The zero value of every
// field asks for the default.
type Options struct {
	Kind        Kind    `toml:"kind" choices:"auto|logits|probs|energies|labels" help:"what the scores are"`
	ScoreScale  float64 `toml:"score_scale" help:"the value that stands for a probability of 1, such as 100 or 255; 0 is told from the values"`
	LabelAxis   string  `toml:"label_axis" choices:"auto|first|last|none" help:"where the scores' label axis is"`
	BandAxis    string  `toml:"band_axis" choices:"auto|first|last|none" help:"where the image's band axis is"`
	Temperature float64 `toml:"temperature" help:"divides the logits; above 1 trusts the scores less"`
	Confidence  float64 `toml:"confidence" help:"probability that a hard label is right"`
	Classes     int     `toml:"classes" help:"number of classes that hard labels are drawn from; 0 is those that occur"`
	Ignore      *int    `toml:"ignore" help:"id that means unknown in hard labels and pins, as negative ids do; if unset, 255, unless it is a mask's white or one of many ids"`

	Background *float64 `toml:"background" help:"the channels are independent, and a pixel where none passes this probability or activation gets label 0; channel k is label k+1"`
	IDs        []int    `toml:"ids" help:"the label of each channel"`
	Multilabel bool     `toml:"multilabel" help:"the channels may overlap, and each gets a mask of its own"`

	Placement    string    `toml:"placement" choices:"auto|stretch|pad|letterbox|crop|extend" help:"where the image lies on the scores' canvas; auto stretches, and stops if the image speaks against that"`
	ScoreBox     []float64 `toml:"score_box" help:"the box that the scores cover, in the image's pixels: top,left,bottom,right; it may overhang"`
	AlignCorners bool      `toml:"align_corners" help:"resize the scores as torch does with align_corners=True"`

	Alpha          string    `toml:"alpha" choices:"auto|last|none" help:"which band of the image is alpha, and left out"`
	NoData         *float64  `toml:"nodata" help:"value that marks missing pixels in the image or its scores, which neither vote nor change; may be nan"`
	IntensityRange []float64 `toml:"intensity_range" help:"image values that become 0 and 255: low,high for all bands or for each; if unset, found from the image"`

	// Volume says that the grid has three axes, and Flat that it has two.
	Volume, Flat bool `toml:"-"`
	// Dataset, if set, is how the dataset that the input belongs to is read.
	Dataset *Dataset `toml:"-"`
	// Trusted says that a Kind that is set is taken at its word: logits and energies
	// are not looked at, and probabilities stay so even if all are 0 or 1.
	Trusted bool `toml:"-"`
	// Cores limits the cores used; 0 is all of them.
	Cores int `toml:"-"`
}

// DefaultOptions returns the defaults, spelled out.
func DefaultOptions() Options { return Options{}.filled() }

const (
	axisAuto  = "auto"
	axisFirst = "first"
	axisLast  = "last"
	axisNone  = "none"
)

func (o Options) filled() Options {
	o.Kind, o.Placement = cmp.Or(o.Kind, Auto), cmp.Or(o.Placement, placeAuto)
	o.LabelAxis, o.BandAxis, o.Alpha = cmp.Or(o.LabelAxis, axisAuto), cmp.Or(o.BandAxis, axisAuto), cmp.Or(o.Alpha, axisAuto)
	o.Temperature, o.Confidence = cmp.Or(o.Temperature, 1), cmp.Or(o.Confidence, 0.7)
	return o
}

// Validate reports the first option that is out of range.
func (o Options) Validate() error {
	o = o.filled()
	axes := []string{axisAuto, axisFirst, axisLast, axisNone}
	switch {
	case !slices.Contains([]Kind{Auto, Logits, Probs, Energies, Labels}, o.Kind):
		return fmt.Errorf("kind is %q; expected logits, probs, energies or labels", o.Kind)
	case !slices.Contains(axes, o.LabelAxis):
		return fmt.Errorf("label_axis is %q; expected first, last or none", o.LabelAxis)
	case !slices.Contains(axes, o.BandAxis):
		return fmt.Errorf("band_axis is %q; expected first, last or none", o.BandAxis)
	case !slices.Contains(axes, o.Alpha) || o.Alpha == axisFirst:
		return fmt.Errorf("alpha is %q; expected last or none", o.Alpha)
	case !(o.ScoreScale == 0 || o.ScoreScale >= 1e-6 && o.ScoreScale <= Impossible):
		return fmt.Errorf("score_scale is %g; expected the value of a probability of 1, such as 100 or 255", o.ScoreScale)
	case o.ScoreScale > 0 && o.Kind != Auto && o.Kind != Probs:
		return fmt.Errorf("score_scale is for probabilities, and kind is %s; to scale logits, set temperature", o.Kind)
	case !(o.Temperature >= 1e-3 && o.Temperature <= 1e3):
		return fmt.Errorf("temperature is %g; expected 0.001 to 1000", o.Temperature)
	case !(o.Confidence > 0 && o.Confidence < 1):
		return fmt.Errorf("confidence is %g; expected a probability above 0 and below 1", o.Confidence)
	case o.Classes < 0 || o.Classes > MaxLabels:
		return fmt.Errorf("classes is %d; expected 0 to %d", o.Classes, MaxLabels)
	case len(o.IntensityRange)%2 != 0:
		return fmt.Errorf("intensity_range is %v; expected pairs of low,high", o.IntensityRange)
	}
	for pair := range slices.Chunk(o.IntensityRange, 2) {
		if width := pair[1] - pair[0]; !(width > 0) || math.IsInf(width, 0) {
			return fmt.Errorf("intensity_range has the pair %v; expected finite numbers, the lower first", pair)
		}
	}
	return cmp.Or(o.validateChannels(), o.validatePlacement())
}
