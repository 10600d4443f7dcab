package compare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/occurring"
	"github.com/crfine/crfine/internal/report"
	"github.com/crfine/crfine/metric"
	"github.com/crfine/crfine/solver"
)

// Case is one image of the experiment.
type Case struct {
	Name  string
	Input crfine.Input
	// Reading, if set, replaces the experiment's settings for reading Input.
	Reading *field.Options
	// Truth, if set, has a label for each pixel. Those that are [metric.Void]
	// are left out of the scores.
	Truth []field.Label
	// Sample asks for this image's overlays on the page.
	Sample bool
}

// Measurement is what one image gave.
type Measurement struct {
	Name string
	// Model describes the kernels in words.
	Model string
	// runs has an element for each solver, and sweeps a row for each that is
	// tried at several λ.
	runs   []run
	sweeps [][]outcome

	network  occurring.Counts // of the input's likeliest labels
	overlays []report.Picture
}

// outcome is where a solver ended on one image.
type outcome struct {
	Energy float64
	counts occurring.Counts
}

// run is a solver's path on one image.
type run struct {
	Trace []solver.Iterate
	// Seconds is when each iterate was reached, in the faster of two runs without a trace.
	Seconds []float64
	counts  occurring.Counts
}

// Measure runs every solver on one image. The times are only worth reading if
// nothing else runs meanwhile.
func (e *Experiment) Measure(ctx context.Context, c Case) (*Measurement, error) {
	params := e.params
	if c.Reading != nil {
		params.Options = *c.Reading
	}
	problem, err := crfine.NewProblem(ctx, c.Input, params)
	if err != nil {
		return nil, err
	}
	defer problem.Close()
	if pixels := problem.Scores.Shape.Pixels(); c.Truth != nil && len(c.Truth) != pixels {
		return nil, fmt.Errorf("the truth has %d pixels, but the image has %d: %v", len(c.Truth), pixels, problem.Scores.Shape)
	}
	t := trial{ctx: ctx, Case: c, Problem: problem, result: &Measurement{Name: c.Name, Model: describe(problem.Params)}}
	t.labels = make([]field.Label, problem.Scores.Shape.Pixels())
	if err := t.baseline(e.entries[0].settings); err != nil {
		return nil, err
	}
	for _, entry := range e.entries {
		if err := t.follow(entry); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.name, err)
		}
	}
	for _, entry := range e.swept {
		if err := t.sweep(entry.settings, e.lambdas); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.name, err)
		}
	}
	return t.result, nil
}

func describe(p crfine.Params) string {
	var terms []string
	for _, t := range p.Kernels() {
		sigmas := strings.Trim(fmt.Sprint(slices.Concat(*t.Sigma, *cmp.Or(t.ColorSigma, new([]float64)))), "[]")
		terms = append(terms, fmt.Sprintf("%s kernel (σ %s) with weight %g", t.Name, strings.ReplaceAll(sigmas, " ", ", "), *t.Weight))
	}
	return cmp.Or(strings.Join(terms, "; "), "no kernels")
}

// trial is the work on one image.
type trial struct {
	Case
	*crfine.Problem
	ctx    context.Context
	result *Measurement
	labels []field.Label
}

// solve runs a solver, ends in a plain argmax, and counts the labels against the truth.
func (t trial) solve(s crfine.SolverParams, want crfine.Outputs) (r *crfine.Result, counts occurring.Counts, err error) {
	t.Params.SolverParams, want.LabelBuffer = s, t.labels
	if r, err = t.Solve(t.ctx, want); err == nil && t.Truth != nil {
		all, _ := metric.Count(t.labels, t.Truth, metric.Void) // the lengths were compared
		counts = occurring.In(all)
	}
	return r, counts, err
}

func (t trial) baseline(s crfine.SolverParams) (err error) {
	s.Iterations = 0
	if _, t.result.network, err = t.solve(s, crfine.Outputs{}); err != nil {
		return err
	}
	if t.Truth != nil {
		t.draw("truth", t.Truth)
	}
	t.draw("network", t.labels)
	return nil
}

// follow times a solver apart from tracing it, as a trace costs more than the run that it describes.
func (t trial) follow(e entry) error {
	traced, _, err := t.solve(e.settings, crfine.Outputs{Trace: true})
	if err != nil {
		return err
	}
	run := run{Trace: traced.Trace, Seconds: slices.Repeat([]float64{math.Inf(1)}, len(traced.Trace))}
	for range 2 { // the first may pay for fresh memory
		start := time.Now()
		note := func(k int) { run.Seconds[k] = min(run.Seconds[k], time.Since(start).Seconds()) }
		if _, run.counts, err = t.solve(e.settings, crfine.Outputs{Iterated: note}); err != nil {
			return err
		}
	}
	t.result.runs = append(t.result.runs, run)
	t.draw(e.name, t.labels)
	return nil
}

func (t trial) sweep(s crfine.SolverParams, lambdas []float64) error {
	var outcomes []outcome
	for _, s.Lambda = range lambdas {
		r, counts, err := t.solve(s, crfine.Outputs{Energy: true})
		if err != nil {
			return err
		}
		outcomes = append(outcomes, outcome{r.Energy, counts})
	}
	t.result.sweeps = append(t.result.sweeps, outcomes)
	return nil
}
