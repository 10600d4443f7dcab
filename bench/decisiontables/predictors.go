package main

import (
	"context"
	"fmt"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/pipeline"
	"github.com/crfine/crfine/learn"
	"github.com/crfine/crfine/metric"
)

// typicalPixels turns a weight temperature per pixel into one for a whole photo.
const typicalPixels = 500 * 375

func (p photos) dense(ctx context.Context) error {
	grid := learn.Grid{
		Lambdas: []float64{0.2}, Temperatures: []float64{1, 4}, Radii: []float64{0.02},
		WeightTemperatures: []float64{0.003 * typicalPixels, 0.03 * typicalPixels, 0.3 * typicalPixels},
	}
	return p.compare(ctx, grid, func(ctx context.Context, i int) (learn.Problem, error) {
		example, problem, err := p.problem(ctx, i)
		if err != nil {
			return learn.Problem{}, err
		}
		options, _ := problem.Params.SolverOptions() // NewProblem has validated them
		crf := pipeline.CRF{Unary: problem.Unary, Scores: problem.Scores, Model: problem.Model}
		model, err := crf.Plausible(ctx, options, nil)
		if err != nil {
			return learn.Problem{}, err
		}
		return learn.Problem{Name: example.Name, Model: model.Model, Done: problem.Close, Count: func(labels []field.Label) metric.Counts {
			counts, _ := metric.Count(model.Restore(labels), example.Truth, metric.Void) // the lengths agree
			return counts
		}}, nil
	})
}

func (p photos) superpixels(ctx context.Context) error {
	grid := learn.Grid{
		Lambdas: []float64{0.2, 1}, Temperatures: []float64{1, 4}, Radii: []float64{0.02},
		WeightTemperatures: []float64{1, 10, 100},
	}
	return p.compare(ctx, grid, func(ctx context.Context, i int) (learn.Problem, error) {
		example, err := p.read(ctx, i)
		if err != nil {
			return learn.Problem{}, err
		}
		crf, err := crfine.NewSuperpixelCRF(ctx, example.Input, example.Adapt(p.params), crfine.SuperpixelOptions{Superpixels: 1000})
		if err != nil {
			return learn.Problem{}, err
		}
		file := files.Graph{Graph: *crf.Graph}
		if file.TruthCounts, err = crf.TruthCounts(example.Truth, metric.Void); err != nil {
			return learn.Problem{}, err
		}
		model, err := graph.New(crf.Graph)
		return learn.Problem{Name: example.Name, Model: decide.Sparse(model), Count: func(labels []field.Label) metric.Counts {
			return file.Count(labels, false)
		}}, err
	})
}

func (p photos) compare(ctx context.Context, grid learn.Grid, load func(context.Context, int) (learn.Problem, error)) error {
	objective := decide.Guarded(decide.IoU)
	objective.PresentOnly = true
	grid.Base, grid.Scoring, grid.Validation = decide.Options{Objective: objective, Candidates: 10}, learn.ImageMIoU, validation
	c, err := learn.ComparePredictors(ctx, len(p.names), load, grid, 0)
	if err != nil {
		return err
	}
	fmt.Println("| predictor | image mIoU | gain over map | best setting |\n| --- | --- | --- | --- |")
	for _, predictor := range decide.Predictors() {
		o := c.Predictors[predictor]
		fmt.Printf("| %s | %.2f | %+.2f ± %.2f | %+v |\n", predictor, o.Score, o.Gain, o.GainError, o.Best)
	}
	fmt.Printf("| the best candidate | %.2f | | |\n", c.Oracle)
	return nil
}
