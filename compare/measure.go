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
	// Network scores the input's likeliest labels. It is nil without a truth.
	Network metric.Counts
	// Runs has an element for each solver, and Sweeps a row for each that is
	// tried at several λ.
	Runs   []Run
	Sweeps [][]Outcome

	overlays []report.Picture
}

// Outcome is where a solver ended on one image.
type Outcome struct {
	Energy float64
	Counts metric.Counts
}

// Run is a solver's path on one image.
type Run struct {
	Trace []solver.Iterate
	// Seconds is when each iterate was reached, in the faster of two runs without a trace.
	Seconds []float64
	Counts  metric.Counts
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
	t := trial{ctx: ctx, Case: c, Problem: problem, result: &Measurement{Name: c.Name, Model: describe(problem.Params.KernelParams)}}
	if err := t.baseline(); err != nil {
		return nil, err
	}
	for _, entry := range e.entries {
		if err := t.follow(entry); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.name, err)
		}
	}
	for _, entry := range e.swept {
		if err := t.sweep(entry.options, e.lambdas); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.name, err)
		}
	}
	return t.result, nil
}

func describe(k crfine.KernelParams) string {
	var terms []string
	add := func(name string, weight float64, widths ...[]float64) {
		if weight != 0 {
			sigmas := strings.Trim(fmt.Sprint(slices.Concat(widths...)), "[]")
			terms = append(terms, fmt.Sprintf("%s kernel (σ %s) with weight %g", name, strings.ReplaceAll(sigmas, " ", ", "), weight))
		}
	}
	add("spatial", k.SpatialWeight, k.SpatialSigma)
	add("bilateral", k.BilateralWeight, k.BilateralSigma, k.BilateralColorSigma)
	add("local", k.LocalWeight, k.LocalSigma, k.LocalColorSigma)
	return cmp.Or(strings.Join(terms, "; "), "no kernels")
}

// trial is the work on one image.
type trial struct {
	Case
	*crfine.Problem
	ctx    context.Context
	result *Measurement
}

func (t trial) solve(options solver.Options) (*solver.Result, error) {
	return solver.Solve(t.ctx, t.Model, t.Scores, options)
}

// score changes labels into the input's ids, and counts them against the truth.
func (t trial) score(labels []field.Label) (metric.Counts, error) {
	if ids := t.Scores.IDs; ids != nil {
		for i, label := range labels {
			labels[i] = ids[label]
		}
	}
	if t.Truth == nil {
		return nil, nil
	}
	return metric.Count(labels, t.Truth, metric.Void)
}

func (t trial) baseline() error {
	start, err := t.solve(solver.Options{Want: solver.WantLabels, Threads: t.Params.Threads})
	if err != nil {
		return err
	}
	if t.result.Network, err = t.score(start.Labels); err != nil {
		return err
	}
	if t.Truth != nil {
		t.draw("truth", t.Truth)
	}
	t.draw("network", start.Labels)
	return nil
}

// follow times a solver apart from tracing it, as a trace costs more than the run that it describes.
func (t trial) follow(e entry) error {
	options := e.options
	options.Trace = true
	traced, err := t.solve(options)
	if err != nil {
		return err
	}
	run := Run{Trace: traced.Trace, Seconds: slices.Repeat([]float64{math.Inf(1)}, len(traced.Trace))}
	options.Trace, options.Labels = false, traced.Labels
	for range 2 { // the first may pay for fresh memory
		start := time.Now()
		options.Progress = func(k int) { run.Seconds[k] = min(run.Seconds[k], time.Since(start).Seconds()) }
		if _, err := t.solve(options); err != nil {
			return err
		}
	}
	if run.Counts, err = t.score(options.Labels); err != nil {
		return err
	}
	t.result.Runs = append(t.result.Runs, run)
	t.draw(e.name, options.Labels)
	return nil
}

func (t trial) sweep(options solver.Options, lambdas []float64) (err error) {
	outcomes := make([]Outcome, len(lambdas))
	options.Labels = make([]field.Label, t.Scores.Shape.Pixels())
	for i, lambda := range lambdas {
		options.Lambda = lambda
		if _, err := t.solve(options); err != nil {
			return err
		}
		if outcomes[i].Energy, err = solver.Energy(t.ctx, t.Model, t.Scores, options.Labels, options.Threads); err != nil {
			return err
		}
		if outcomes[i].Counts, err = t.score(options.Labels); err != nil {
			return err
		}
	}
	t.result.Sweeps = append(t.result.Sweeps, outcomes)
	return nil
}
