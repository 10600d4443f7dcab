package graphfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/tiling"
)

// Settings is a prediction as the command line and Python ask for it. What is
// left at its zero value depends on the graph; see [File.Options].
type Settings struct {
	Predictor string `json:"predictor"`
	Metric    string `json:"metric"`
	// Object scores label 1 alone, not the mean over the labels.
	Object *bool `json:"object_only"`

	Candidates int      `json:"candidates"`
	Pool       int      `json:"pool"`
	Diversity  *float64 `json:"diversity"`
	Boundary   *bool    `json:"boundary"`
	// Recompute runs DivMBest even if the file holds candidates.
	Recompute bool `json:"recompute"`

	Temperature       *float64 `json:"temperature"`
	WeightTemperature *float64 `json:"weight_temperature"`
	Radius            *float64 `json:"radius"`
	Disjoint          bool     `json:"disjoint"`
	Threads           int      `json:"threads"`
	// Memory is the budget that [Sizes.Fit] keeps. 0 is that of a refinement.
	Memory tiling.Bytes `json:"memory"`
}

func or[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

// Options fills in the settings as Ahmed, Tarlow and Batra do for a graph with
// this many labels, and validates them.
func (f *File) Options(s Settings) (decide.Options, error) {
	binary := f.Labels == 2
	metric, err := decide.ParseMetric(cmp.Or(s.Metric, decide.IoU.String()))
	if err != nil {
		return decide.Options{}, err
	}
	o := decide.Options{
		Predictor: decide.Predictor(s.Predictor), Objective: decide.Guarded(metric),
		Candidates: 10, Pool: 50, Lambda: 0.01, Boundary: or(s.Boundary, binary),
		Temperature: or(s.Temperature, 1), WeightTemperature: or(s.WeightTemperature, or(s.Temperature, 1000)),
		Radius: or(s.Radius, 0.01), Disjoint: s.Disjoint, Threads: s.Threads,
	}
	if o.Objective.ObjectOnly = or(s.Object, binary); o.Objective.ObjectOnly && !binary {
		return o, fmt.Errorf("scoring the object alone needs 2 labels; the graph has %d", f.Labels)
	}
	if binary {
		o.Candidates, o.Pool, o.Lambda = 30, 0, 0.3
	}
	stored := f.Candidates != nil && !s.Recompute
	if stored && f.Lambdas != nil {
		o.Lambda = f.Lambdas[0]
	} else if stored {
		o.Candidates, o.Pool = len(f.Candidates[0]), 0
	}
	o.Candidates, o.Pool, o.Lambda = cmp.Or(s.Candidates, o.Candidates), cmp.Or(s.Pool, o.Pool), or(s.Diversity, o.Lambda)
	if o.Lambda == 0 || o.Temperature == 0 || o.WeightTemperature == 0 {
		return o, errors.New("the diversity or a temperature is 0; expected a positive number")
	}
	if stored {
		o.Given = f.Given(o.Effective().Lambda)
	}
	return o, o.Validate()
}

// Model returns the graph as the predictors see it.
func (f *File) Model() (decide.Model, error) {
	model, err := graph.New(&f.Graph)
	return decide.Sparse(model), err
}

// Prediction is a [decide.Prediction] in the form that is printed as JSON.
type Prediction struct {
	*decide.Prediction `json:"-"`

	Predictor   decide.Predictor `json:"predictor"`
	Energy      float64          `json:"energy"`
	Expected    *float64         `json:"expected"`
	Chosen      *int             `json:"chosen"`
	Unconverged int              `json:"unconverged"`
	Candidates  []candidate      `json:"candidates"`
}

type candidate struct {
	Energy   float64 `json:"energy"`
	Weight   float64 `json:"weight"`
	Expected float64 `json:"expected"`
}

// Predict applies one predictor to the graph.
func (f *File) Predict(ctx context.Context, o decide.Options) (*Prediction, error) {
	model, err := f.Model()
	if err != nil {
		return nil, err
	}
	p, err := decide.Predict(ctx, model, o)
	if err != nil {
		return nil, err
	}
	result := &Prediction{Prediction: p, Predictor: o.Effective().Predictor, Unconverged: p.Unconverged, Candidates: []candidate{}}
	if result.Predictor != decide.MAP {
		result.Expected = &p.Expected
	}
	if p.Chosen >= 0 {
		result.Chosen = &p.Chosen
	}
	for _, c := range p.Candidates {
		result.Candidates = append(result.Candidates, candidate{c.Energy, c.Weight, c.Expected})
	}
	result.Energy, err = model.Energy(ctx, p.Labels)
	return result, err
}
