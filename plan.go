package crfine

import (
	"context"
	"encoding/json"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
)

// Plan is everything that is decided once for a whole image, so that its parts
// can be refined apart and still agree. It survives encoding as JSON.
type Plan struct {
	Layout  field.Layout  `json:"layout"`
	Meaning field.Meaning `json:"meaning"`
	Scaling field.Scaling `json:"scaling"`
	// Params are the settings in force, with the default preset's adapted to the input.
	Params Params `json:"params"`
	// Stats is empty unless Params.Balance, MinPeak or ThinWidth needs it.
	Stats LabelStats `json:"stats"`
	// Rule makes the iou or dice decision in tiles. See [Plan.Settle].
	Rule *decide.Rule `json:"rule,omitempty"`
}

// MarshalJSON writes the settings as the text of a parameter file, which can hold NaN.
func (p Params) MarshalJSON() ([]byte, error) {
	text, err := p.TOML("")
	if err != nil {
		return nil, err
	}
	return json.Marshal(string(text))
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (p *Params) UnmarshalJSON(data []byte) (err error) {
	var text string
	if err = json.Unmarshal(data, &text); err == nil {
		*p, err = ParseTOML([]byte(text))
	}
	return err
}

// Inspect makes out an input, at a small part of the cost of refining it.
func Inspect(ctx context.Context, in Input, p Params) (*Plan, error) {
	layout, err := p.Match(in.Image.Shape, in.Scores.Shape, in.Spacing)
	if err != nil {
		return nil, err
	}
	return NewPlan(ctx, layout, in, p)
}

// Match finds how scores of a shape fit an image of a shape. The spacing is
// that of [Input], and may be nil.
func (p Params) Match(image, scores []int, spacing []float64) (field.Layout, error) {
	if err := p.Validate(); err != nil {
		return field.Layout{}, err
	}
	if image == nil || scores == nil {
		return field.Layout{}, badInput("the image or the scores are missing; expected arrays of two or more axes")
	}
	if p.Spacing != nil {
		spacing = p.Spacing
	}
	o := p.Options
	o.Volume, o.Flat = o.Volume || len(spacing) == 3, o.Flat || len(spacing) == 2
	return field.Match(image, scores, o)
}

// NewPlan is [Inspect] for an image that is not at hand. The input may be a
// sample of the whole, with the same axes: the image and its mask at the step
// that [field.SampleStep] gives for [field.SamplePixels], and any of the scores,
// so long as every id of hard labels is among them.
func NewPlan(ctx context.Context, layout field.Layout, in Input, p Params) (plan *Plan, err error) {
	defer fault.Recover(&err)
	if err := p.Validate(); err != nil {
		return nil, err
	}
	v, err := newViews(layout, in)
	if err != nil {
		return nil, err
	}
	plan = &Plan{Layout: layout}
	if plan.Meaning, err = field.Interpret(ctx, v.scores, v.pins, p.reading()); err != nil {
		return nil, err
	}
	if plan.Scaling, err = field.FindScaling(ctx, v.image, v.valid, p.reading()); err != nil {
		return nil, err
	}
	spacing := p.Spacing
	if spacing == nil {
		if spacing = in.Spacing; checkSpacing(spacing) != nil {
			return nil, badInput("the image's %w; set spacing to override it", checkSpacing(spacing))
		}
	}
	plan.Params = p.For(Traits{plan.Meaning.Kind, plan.Meaning.Labels, layout.Grid, layout.Coarse, len(plan.Scaling.Low), spacing})
	plan.Params.Spacing = spacing
	if err := plan.Params.suit(len(layout.Grid), len(plan.Scaling.Low), plan.Meaning.Labels); err != nil {
		return nil, err
	}
	if plan.StatsStep() != nil {
		err = plan.takeStats(ctx, v)
	}
	return plan, err
}

// statsValues bounds the scores that are read to measure the labels.
const statsValues = 6 << 20

// StatsStep returns the step at which the scores are sampled for plan.Stats, or
// nil if the settings need none.
func (plan *Plan) StatsStep() []int {
	if p := plan.Params; p.Balance == 0 && p.MinPeak == 0 && p.ThinWidth == 0 {
		return nil
	}
	return plan.statsStep(plan.Layout.Coarse)
}

func (plan *Plan) statsStep(grid field.Shape) []int {
	return field.SampleStep(grid, statsValues/max(plan.Meaning.Labels, plan.Layout.Bands))
}

// RetakeStats replaces plan.Stats, given the scores at [Plan.StatsStep] and any
// regular sample of the image. Call [Plan.MeasureThinness] afterwards.
func (plan *Plan) RetakeStats(ctx context.Context, sample Input) (err error) {
	defer fault.Recover(&err)
	v, err := newViews(plan.Layout, sample)
	if err != nil {
		return err
	}
	plan.Stats = LabelStats{}
	return plan.takeStats(ctx, v)
}

// takeStats measures the labels on the scores' own grid, or on a regular sample of a large one.
func (plan *Plan) takeStats(ctx context.Context, v views) error {
	o := plan.Params.reading()
	scores, err := plan.onOwnGrid(ctx, v.scores.Every(plan.statsStep(v.scores.Shape[1:])))
	if err != nil {
		return err
	}
	defer scores.Release()
	probs := scores.Probabilities()
	valid, err := field.ValidUnder(ctx, v.image, v.valid, scores.Shape, plan.Scaling, o)
	if err != nil {
		return err
	}
	if valid != nil {
		probs = selectPixels(probs, valid)
	}
	if err := plan.Stats.Add(ctx, probs, o.Cores); err != nil || !plan.Layout.Coarse.Equal(v.scores.Shape[1:]) {
		return err
	}
	var crops []field.Array
	for _, window := range plan.ThinWindows() {
		crops = append(crops, v.scores.Crop(window.Origin, window.Shape))
	}
	return plan.MeasureThinness(ctx, crops)
}

// onOwnGrid returns the energies of some scores, without resampling. Faults are
// left for the refinement to find, which can say where they are.
func (plan *Plan) onOwnGrid(ctx context.Context, scores field.Array) (*field.Scores, error) {
	grid := field.Shape(scores.Shape[1:])
	part := field.Part{Grid: grid, Coarse: grid, Window: grid.All(), Scores: scores, Valid: make([]bool, grid.Pixels())}
	return field.NewScores(ctx, part, plan.Meaning, plan.Params.reading())
}

// reading returns the options for package field.
func (p Params) reading() field.Options {
	o := p.Options
	o.Cores = p.Threads
	return o
}

// suit checks the settings whose length depends on the input.
func (k KernelParams) suit(axes, bands, labels int) error {
	if n := len(k.Spacing); n > 1 && n != axes {
		return badSetting("spacing has %d values; expected one for each of the image's %d axes", n, axes)
	}
	for _, t := range k.activeTerms() {
		switch {
		case len(t.sigma) != 1 && len(t.sigma) != axes:
			return badSetting("%s_sigma has %d values; expected one, or one for each of the image's %d axes", t.name, len(t.sigma), axes)
		case t.seesColor && len(t.colorSigma) != 1 && len(t.colorSigma) != bands:
			return badSetting("%s_color_sigma has %d values; expected one, or one for each of the image's %d bands", t.name, len(t.colorSigma), bands)
		case len(t.compatibility) > 0 && len(t.compatibility[0]) != labels:
			return badSetting("%s_compatibility is for %d labels, and the scores have %d (for hard labels, set classes)", t.name, len(t.compatibility[0]), labels)
		}
	}
	return nil
}

// views holds an input's arrays with the axes (channels, grid…).
type views struct {
	image, scores field.Array
	pins, valid   *field.Array
}

func newViews(layout field.Layout, in Input) (v views, err error) {
	if v.image, v.scores, err = layout.Views(in.Image, in.Scores); err != nil {
		return v, err
	}
	if v.pins, err = onGrid(in.Pins, v.image.Shape[1:], "pins"); err != nil {
		return v, err
	}
	v.valid, err = onGrid(in.Valid, v.image.Shape[1:], "the mask of valid pixels")
	return v, err
}

func onGrid(a *field.Array, grid field.Shape, name string) (*field.Array, error) {
	if a == nil {
		return nil, nil
	}
	view, err := field.OnGrid(*a, grid, name)
	return &view, err
}

// viewsOf returns the views of an input that covers a tile.
func (plan *Plan) viewsOf(in Input, t Tile) (views, error) {
	v, err := newViews(plan.Layout, in)
	if err == nil && (!t.Padded.Shape.Equal(v.image.Shape[1:]) || !t.Scores.Shape.Equal(v.scores.Shape[1:])) {
		err = badInput("the image covers %v and the scores %v; expected %v and %v", field.Shape(v.image.Shape[1:]), field.Shape(v.scores.Shape[1:]), t.Padded.Shape, t.Scores.Shape)
	}
	return v, err
}

// crop returns the part of a whole input that a tile needs.
func (v views) crop(t Tile) views {
	v.image, v.scores = v.image.Crop(t.Padded.Origin, t.Padded.Shape), v.scores.Crop(t.Scores.Origin, t.Scores.Shape)
	for _, a := range []**field.Array{&v.pins, &v.valid} {
		if *a != nil {
			*a = new((*a).Crop(t.Padded.Origin, t.Padded.Shape))
		}
	}
	return v
}
