package learn

import (
	"fmt"
	"strings"

	"github.com/crfine/crfine"
)

// Tuned is the outcome of [Tune]. Scores are in percent.
type Tuned struct {
	// Params are the recommended settings.
	Params  crfine.Params `json:"-"`
	Scoring Scoring       `json:"metric"`
	// UsesCRF is false if the recommendation has every kernel and the colour evidence turned off.
	UsesCRF bool `json:"uses_crf"`
	// KeptStart says that the search scored below its start on held-out images.
	// The start is then recommended, and CrossValidated is its score.
	KeptStart bool `json:"kept_start"`

	// Baseline scores the argmax of the scores, and Start the settings that the search began with.
	Baseline float64 `json:"baseline"`
	Start    float64 `json:"start"`
	// CrossValidated scores each image with settings that were found without it.
	CrossValidated float64 `json:"cross_validated"`
	// StandardError is that of CrossValidated − Baseline, over the choice of images.
	StandardError float64 `json:"standard_error"`
	// InSample scores Params on the images that they were chosen on, so it is optimistic.
	InSample float64 `json:"in_sample"`
	// WithoutFit and WithFit are the cross-validated scores before and after
	// fitting by gradient, if that was asked for. The better is recommended.
	WithoutFit *float64 `json:"without_fit,omitempty"`
	WithFit    *float64 `json:"with_fit,omitempty"`

	// Images counts those used: a random sample, if the budget allows no more.
	Images int `json:"images"`
	Folds  int `json:"folds"`
	// Trials counts the distinct settings tried, and Refinements their runs on single images.
	Trials      int `json:"trials"`
	Refinements int `json:"refinements"`
	// OutOfTime says that the budget cut the work short.
	OutOfTime bool `json:"out_of_time"`
}

// Summary describes the outcome in a few lines.
func (r *Tuned) Summary() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s on %d images, in percent:\n", r.Scoring, r.Images)
	row := func(name string, score float64, remark string) {
		fmt.Fprintln(&text, strings.TrimRight(fmt.Sprintf("  %-26s %6.2f  %s", name, score, remark), " "))
	}
	row("the scores alone", r.Baseline, "")
	row("the starting settings", r.Start, "")
	if r.WithFit != nil {
		row("searched, not fitted", *r.WithoutFit, "cross-validated")
		row("searched and fitted", *r.WithFit, "cross-validated")
	}
	row("tuned, cross-validated", r.CrossValidated, fmt.Sprintf("%+.2f ± %.2f (standard error, %d folds)", r.CrossValidated-r.Baseline, r.StandardError, r.Folds))
	row("recommended, in sample", r.InSample, "optimistic: chosen on these images")
	switch {
	case r.KeptStart:
		text.WriteString("The starting settings are recommended: the search did worse on held-out images.\n")
	case !r.UsesCRF && r.Params.Decide != "argmax":
		fmt.Fprintf(&text, "No CRF is recommended: none clearly beats the %s decision alone.\n", r.Params.Decide)
	case !r.UsesCRF && r.Params.Prune > 0:
		text.WriteString("No CRF is recommended: none clearly beats pruning doubtful labels alone.\n")
	case !r.UsesCRF:
		text.WriteString("No CRF is recommended: none clearly beats the scores' own argmax.\n")
	}
	if r.OutOfTime {
		text.WriteString("The time budget cut the work short; more time may find better settings.\n")
	}
	return text.String()
}

// TOML returns the recommended settings as a parameter file, headed by the summary.
func (r *Tuned) TOML() ([]byte, error) {
	return r.Params.TOML("Written by crfine tune.\n" + r.Summary())
}
