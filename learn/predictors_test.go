package learn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/metric"
)

func TestPartitionsHoldEachExampleOutOnce(t *testing.T) {
	v := Validation{Folds: 4, Repeats: 3, Seed: 5}
	partitions, err := v.split(10)
	if err != nil || len(partitions) != 3 || reflect.DeepEqual(partitions[0], partitions[1]) {
		t.Fatalf("got %v, %v; want three different shuffles", partitions, err)
	}
	for _, partition := range partitions {
		for fold, held := range partition {
			all := slices.Sorted(slices.Values(slices.Concat(held, partition.training(fold))))
			if len(held) < 2 || len(held) > 3 || !slices.Equal(all, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) {
				t.Errorf("fold %d of %v", fold, partition)
			}
		}
	}
	if again, _ := v.split(10); !reflect.DeepEqual(again, partitions) {
		t.Error("the same seed gave other folds")
	}
	if single, _ := v.split(3); !reflect.DeepEqual(single, []partition{{{0}, {1}, {2}}}) {
		t.Errorf("more folds than examples gave %v", single)
	}
	if _, err := (Validation{Folds: 1}).split(10); err == nil {
		t.Error("one fold was accepted")
	}
}

// noisyChain is a chain whose middle third is the object, seen through noise.
func noisyChain(_ context.Context, seed int) (Problem, error) {
	const nodes = 24
	r := rand.New(rand.NewPCG(uint64(seed), 2))
	g, truth := &graph.Graph{Labels: 2}, make([]field.Label, nodes)
	for i := range int32(nodes) {
		truth[i] = field.Label(i / 8 % 2)
		g.Unary = append(g.Unary, float32(truth[i]), 0.6+0.6*float32(r.NormFloat64()))
		if i > 0 {
			g.Edges, g.Weights = append(g.Edges, [2]int32{i - 1, i}), append(g.Weights, 0.5)
		}
	}
	model, err := graph.New(g)
	return Problem{Model: decide.Sparse(model), Count: func(labels []field.Label) metric.Counts {
		counts, _ := metric.Count(labels, truth, metric.Void)
		return counts
	}}, err
}

func smallGrid(scoring Scoring) Grid {
	return Grid{
		Base: decide.Options{Candidates: 4}, Lambdas: []float64{0.1, 0.4}, Temperatures: []float64{0.5, 20}, Radii: []float64{0, 0.1, 0.3},
		Scoring: scoring, Validation: Validation{Folds: 3, Repeats: 2, Seed: 1},
	}
}

// plainCrossValidation makes every prediction from scratch, and scores every fold anew.
func plainCrossValidation(t *testing.T, g Grid, predictor decide.Predictor, problems int) (score float64) {
	t.Helper()
	var bySetting [][]metric.Counts
	for _, temperature := range g.Temperatures {
		for _, radius := range g.Radii {
			for _, lambda := range g.Lambdas {
				counts := make([]metric.Counts, problems)
				for i := range counts {
					problem, _ := noisyChain(t.Context(), i)
					p, err := decide.Predict(t.Context(), problem.Model, decide.Options{Predictor: predictor, Candidates: 4, Lambda: lambda, Temperature: temperature, Radius: radius})
					if err != nil {
						t.Fatal(err)
					}
					counts[i] = problem.Count(p.Labels)
				}
				bySetting = append(bySetting, counts)
			}
		}
	}
	pick := func(counts []metric.Counts, examples []int) (picked []metric.Counts) {
		for _, i := range examples {
			picked = append(picked, counts[i])
		}
		return picked
	}
	partitions, _ := g.Validation.split(problems)
	for _, partition := range partitions {
		var held []metric.Counts
		for fold, examples := range partition {
			best := argmax(len(bySetting), func(i int) float64 { return g.Scoring.of(pick(bySetting[i], partition.training(fold))) })
			held = append(held, pick(bySetting[best], examples)...)
		}
		score += 100 * g.Scoring.of(held) / float64(len(partitions))
	}
	return score
}

func TestComparisonEqualsPlainCrossValidation(t *testing.T) {
	for _, scoring := range []Scoring{DatasetMIoU, ObjectIoU, ImageDice} {
		g := smallGrid(scoring)
		c, err := ComparePredictors(t.Context(), 7, noisyChain, g, 3)
		if err != nil {
			t.Fatal(err)
		}
		for _, predictor := range decide.Predictors() {
			got, want := c.Predictors[predictor], plainCrossValidation(t, g, predictor, 7)
			if math.Abs(got.Score-want) > 1e-9 || got.Curve[len(got.Curve)-1].Score != got.Score || got.StandardError <= 0 {
				t.Errorf("%s by %s: got %+v, want a score of %v", predictor, scoring, got, want)
			}
		}
		if first := c.OracleCurve[0].Score; math.Abs(first-c.Predictors[decide.MAP].Score) > 1e-9 || c.Oracle <= first {
			t.Errorf("%s: the oracle goes from %v to %v, and map has %v", scoring, first, c.Oracle, c.Predictors[decide.MAP].Score)
		}
	}
}

// repeatDetector fails if it is asked for the same ball twice.
type repeatDetector struct {
	decide.Model
	seen *sync.Map
}

func (d repeatDetector) Ball(ctx context.Context, center []field.Label, radius int, temperature float64) (decide.Ball, error) {
	if _, repeated := d.seen.LoadOrStore(fmt.Sprint(center, radius, temperature), true); repeated {
		return decide.Ball{}, errors.New("a ball was computed twice")
	}
	return d.Model.Ball(ctx, center, radius, temperature)
}

func TestNoBallIsComputedTwice(t *testing.T) {
	g := smallGrid(ObjectIoU)
	g.WeightTemperatures = []float64{1, 100}
	_, err := ComparePredictors(t.Context(), 2, func(ctx context.Context, i int) (Problem, error) {
		problem, err := noisyChain(ctx, i)
		problem.Model = repeatDetector{problem.Model, new(sync.Map)}
		return problem, err
	}, g, 0)
	if err != nil {
		t.Fatal(err)
	}
}

func TestAProblemsErrorEndsTheComparison(t *testing.T) {
	broken := errors.New("broken")
	_, err := ComparePredictors(t.Context(), 6, func(ctx context.Context, i int) (Problem, error) {
		if i == 3 {
			return Problem{}, broken
		}
		return noisyChain(ctx, i)
	}, smallGrid(ObjectIoU), 2)
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
