package compare

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/internal/occurring"
	"github.com/crfine/crfine/internal/report"
	"github.com/crfine/crfine/metric"
	"github.com/crfine/crfine/solver"
)

// Results sums up an experiment. Energies, gaps and times are means over the images.
type Results struct {
	Images     int `json:"images"`
	Iterations int `json:"iterations"`
	// Model describes the kernels in words.
	Model string `json:"model"`
	// Network scores the input's likeliest labels.
	Network Scores `json:"network"`
	// Order lists the keys of Solvers as they were given.
	Order   []string           `json:"order"`
	Solvers map[string]*Solver `json:"solvers"`
	// Lambdas holds, for each solver that has a λ, where each value led.
	Lambdas map[string][]Lambda `json:"lambdas"`

	samples []report.Gallery
}

// Scores are in percent, and nil without a ground truth.
type Scores struct {
	DatasetMIoU *float64 `json:"dataset_miou"`
	ImageMIoU   *float64 `json:"image_miou"`
}

// Solver is one solver's results. Its lists have an element for each iteration, from 0.
type Solver struct {
	DiscreteEnergy []float64 `json:"discrete_energy"`
	RelaxedEnergy  []float64 `json:"relaxed_energy"`
	Gap            []float64 `json:"gap"`
	// Milliseconds leaves out the building of the kernels, which all solvers share.
	Milliseconds []float64 `json:"milliseconds"`
	Scores
	// ReachesMeanField is the first iteration whose discrete energy is no higher
	// than mf's last. It is nil if there is none, or if mf was not run.
	ReachesMeanField *int `json:"reaches_mf"`
	// BeatsMeanField counts the images on which it ends lower than mf.
	BeatsMeanField int `json:"images_below_mf"`
}

// Lambda is where a solver ended with one weight of its regularizer.
type Lambda struct {
	Lambda         float64 `json:"lambda"`
	DiscreteEnergy float64 `json:"discrete_energy"`
	Scores
}

// Summarize averages measurements that this experiment made.
func (e *Experiment) Summarize(images []*Measurement) (*Results, error) {
	if len(images) == 0 {
		return nil, errors.New("there are no images to compare the solvers on")
	}
	r := &Results{Images: len(images), Iterations: e.params.Iterations, Solvers: map[string]*Solver{}, Lambdas: map[string][]Lambda{}}
	for i, m := range images {
		if !e.fits(m) {
			return nil, fmt.Errorf("measurement %d is missing, or comes from another experiment", i)
		}
		if r.Model = cmp.Or(r.Model, m.Model); m.Model != r.Model {
			r.Model = "kernels that depend on the image"
		}
		if m.overlays != nil {
			r.samples = append(r.samples, report.Gallery{Caption: m.Name, Pictures: m.overlays})
		}
	}
	r.Network = scores(images, func(m *Measurement) occurring.Counts { return m.network })
	for i, entry := range e.entries {
		r.Order = append(r.Order, entry.name)
		r.Solvers[entry.name] = summarizeRuns(images, i)
	}
	for i, entry := range e.swept {
		for j, lambda := range e.lambdas {
			r.Lambdas[entry.name] = append(r.Lambdas[entry.name], Lambda{
				Lambda:         lambda,
				DiscreteEnergy: mean(images, func(m *Measurement) float64 { return m.sweeps[i][j].Energy }),
				Scores:         scores(images, func(m *Measurement) occurring.Counts { return m.sweeps[i][j].counts }),
			})
		}
	}
	r.raceMeanField(images)
	return r, nil
}

func (e *Experiment) fits(m *Measurement) bool {
	points := e.params.Iterations + 1
	return m != nil && len(m.runs) == len(e.entries) && len(m.sweeps) == len(e.swept) &&
		!slices.ContainsFunc(m.runs, func(r run) bool { return len(r.Trace) != points || len(r.Seconds) != points }) &&
		!slices.ContainsFunc(m.sweeps, func(row []outcome) bool { return len(row) != len(e.lambdas) })
}

func summarizeRuns(images []*Measurement, place int) *Solver {
	byIteration := func(value func(run run, k int) float64) []float64 {
		means := make([]float64, len(images[0].runs[place].Trace))
		for k := range means {
			means[k] = mean(images, func(m *Measurement) float64 { return value(m.runs[place], k) })
		}
		return means
	}
	return &Solver{
		DiscreteEnergy: byIteration(func(run run, k int) float64 { return run.Trace[k].Discrete }),
		RelaxedEnergy:  byIteration(func(run run, k int) float64 { return run.Trace[k].Energy }),
		Gap:            byIteration(func(run run, k int) float64 { return run.Trace[k].Gap }),
		Milliseconds:   byIteration(func(run run, k int) float64 { return 1000 * run.Seconds[k] }),
		Scores:         scores(images, func(m *Measurement) occurring.Counts { return m.runs[place].counts }),
	}
}

// raceMeanField holds each solver against mean field's last energy.
func (r *Results) raceMeanField(images []*Measurement) {
	meanField := slices.Index(r.Order, string(solver.MeanField))
	if meanField < 0 {
		return
	}
	goal := r.Solvers[r.Order[meanField]].DiscreteEnergy[r.Iterations]
	for i, name := range r.Order {
		s := r.Solvers[name]
		if k := slices.IndexFunc(s.DiscreteEnergy, func(energy float64) bool { return energy <= goal }); k >= 0 {
			s.ReachesMeanField = &k
		}
		for _, m := range images {
			if m.runs[i].Trace[r.Iterations].Discrete < m.runs[meanField].Trace[r.Iterations].Discrete {
				s.BeatsMeanField++
			}
		}
	}
}

func mean(images []*Measurement, value func(*Measurement) float64) (sum float64) {
	for _, m := range images {
		sum += value(m)
	}
	return sum / float64(len(images))
}

func scores(images []*Measurement, counts func(*Measurement) occurring.Counts) Scores {
	all, places := make([]metric.Counts, len(images)), occurring.Places{}
	for i, m := range images {
		all[i] = places.Spread(counts(m))
	}
	percent := func(share float64) *float64 {
		if math.IsNaN(share) {
			return nil
		}
		return new(100 * share)
	}
	return Scores{percent(metric.DatasetMIoU(all)), percent(metric.ImageMIoU(all))}
}
