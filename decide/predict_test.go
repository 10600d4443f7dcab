package decide_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/iou"
)

// chain returns a random chain with areas, whose weights go up to coupling.
func chain(t *testing.T, seed uint64, nodes, labels int, coupling float32) decide.Model {
	t.Helper()
	r := rand.New(rand.NewPCG(seed, 1))
	g := &graph.Graph{Labels: labels}
	for i := range int32(nodes) {
		for range labels {
			g.Unary = append(g.Unary, r.Float32())
		}
		if g.Areas = append(g.Areas, float32(1+r.IntN(9))); i > 0 {
			g.Edges, g.Weights = append(g.Edges, [2]int32{i - 1, i}), append(g.Weights, coupling*r.Float32())
		}
	}
	model, err := graph.New(g)
	if err != nil {
		t.Fatal(err)
	}
	return decide.Sparse(model)
}

func predicted(t *testing.T, m decide.Model, predictor decide.Predictor, o decide.Options) *decide.Prediction {
	t.Helper()
	o.Predictor = predictor
	p, err := decide.Predict(t.Context(), m, o)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func differences(a, b []field.Label) (count int) {
	for i := range a {
		if a[i] != b[i] {
			count++
		}
	}
	return count
}

// enumeratedBall returns the mass and the marginals of a ball.
func enumeratedBall(m decide.Model, center []field.Label, radius int, temperature float64) (mass float64, marginals *field.Field) {
	nodes, labels := m.Size()
	marginals = field.New(field.Shape{nodes}, labels)
	y := make([]field.Label, nodes)
	for code := range int(math.Pow(float64(labels), float64(nodes))) {
		for i := range y {
			y[i], code = field.Label(code%labels), code/labels
		}
		if differences(y, center) > radius {
			continue
		}
		energy, _ := m.Energy(context.Background(), y)
		mass += math.Exp(-energy / temperature)
		for i, label := range y {
			marginals.Plane(int(label))[i] += float32(math.Exp(-energy / temperature))
		}
	}
	for i := range marginals.Data {
		marginals.Data[i] /= float32(mass)
	}
	return mass, marginals
}

func TestPredictorsFollowTheirDefinitions(t *testing.T) {
	const nodes, temperature = 5, 0.7
	for seed := range uint64(12) {
		labels := 2 + int(seed%2)
		m := chain(t, seed, nodes, labels, 0) // without couplings the balls are exact
		objective := decide.Objective{Metric: decide.Metric(seed / 6)}
		o := decide.Options{Objective: objective, Candidates: 4, Lambda: 0.2, Temperature: temperature, Radius: 0.4}
		for predictor, radius := range map[decide.Predictor]int{"crf-enum": nodes, decide.DeltaEnum: 0, "mass-enum": 2, "c3rf-enum": 2} {
			p := predicted(t, m, predictor, o)
			for _, y := range p.Candidates {
				var sum, total float64
				for _, c := range p.Candidates {
					mass, marginals := enumeratedBall(m, c.Labels, radius, temperature)
					if total += mass; predictor == "mass-enum" {
						marginals = field.OneHot(c.Labels, labels)
					}
					sum += mass * iou.Objective{Metric: iou.Metric(objective.Metric), Areas: m.Areas()}.Expected(marginals, y.Labels)
				}
				if math.Abs(y.Expected-sum/total) > 1e-5 || y.Expected > p.Expected+1e-9 {
					t.Fatalf("seed %d, %s: a candidate scores %v, want %v; the choice scores %v", seed, predictor, y.Expected, sum/total, p.Expected)
				}
			}
		}
	}
}

func TestIdentitiesAtRadiusZeroAndOne(t *testing.T) {
	for seed := range uint64(10) {
		m := chain(t, seed, 30, 2+int(seed%3), 0.5)
		o := decide.Options{Lambda: 0.15, Temperature: 2}
		same := func(a, b decide.Predictor) {
			p, q := predicted(t, m, a, o), predicted(t, m, b, o)
			if !slices.Equal(p.Labels, q.Labels) || math.Abs(p.Expected-q.Expected) > 1e-12 {
				t.Errorf("seed %d, radius %v: %s scores %v and %s %v", seed, o.Radius, a, p.Expected, b, q.Expected)
			}
		}
		same("mass-enum", decide.DeltaEnum)
		same("c3rf-enum", decide.DeltaEnum)
		o.Radius = 1
		same("c3rf-enum", "crf-enum")
	}
}

func TestClimbingNeverLowersTheObjective(t *testing.T) {
	improved := 0
	for seed := range uint64(12) {
		m := chain(t, seed, 30, 2+int(seed%3), 0.5)
		o := decide.Options{Lambda: 0.15, Temperature: 0.5, WeightTemperature: 50, Radius: 0.1 * float64(seed%2)}
		start, end := predicted(t, m, "c3rf-enum", o), predicted(t, m, "c3rf-greedy", o)
		if end.Expected < start.Expected {
			t.Errorf("seed %d: from %v to %v", seed, start.Expected, end.Expected)
		}
		if end.Chosen < 0 {
			improved++
		}
		whole, _ := m.Ball(t.Context(), nil, 0, o.Temperature)
		p := predicted(t, m, "crf-greedy", o)
		if baseline := (iou.Objective{Areas: m.Areas()}).Expected(whole.Marginals, predicted(t, m, decide.MAP, o).Labels); p.Expected < baseline {
			t.Errorf("seed %d: crf-greedy scores %v, and map %v", seed, p.Expected, baseline)
		}
	}
	if improved == 0 {
		t.Error("no climb left its candidate")
	}
}

func TestDistinctCandidatesComeFirstAndRepeatsFill(t *testing.T) {
	a, b, c := []field.Label{0, 0}, []field.Label{0, 1}, []field.Label{1, 1}
	m := chain(t, 0, 2, 2, 1)
	for _, test := range []struct {
		candidates, pool int
		want             [][]field.Label
	}{{0, 0, [][]field.Label{b, b, a, a, c}}, {3, 0, [][]field.Label{b, b, a}}, {3, 5, [][]field.Label{b, a, c}}, {3, 4, [][]field.Label{b, a, b}}, {4, 9, [][]field.Label{b, a, c, b}}} {
		o := decide.Options{Candidates: test.candidates, Pool: test.pool, Given: [][]field.Label{b, b, a, a, c}}
		var got [][]field.Label
		for _, candidate := range predicted(t, m, decide.DeltaEnum, o).Candidates {
			got = append(got, candidate.Labels)
		}
		if !reflect.DeepEqual(got, test.want) || !slices.Equal(predicted(t, m, decide.MAP, o).Labels, b) {
			t.Errorf("%d of %d: got %v, want %v", test.candidates, test.pool, got, test.want)
		}
	}
}

// watched counts a model's balls, and keeps the latest radius.
type watched struct {
	decide.Model
	balls  atomic.Int64
	radius atomic.Int64
	err    error
}

func (w *watched) Ball(ctx context.Context, center []field.Label, radius int, temperature float64) (decide.Ball, error) {
	w.balls.Add(1)
	w.radius.Store(int64(radius))
	ball, err := w.Model.Ball(ctx, center, radius, temperature)
	return ball, errors.Join(err, w.err)
}

func TestDisjointBallsShareNoLabelling(t *testing.T) {
	for distance, want := range map[int]int64{5: 2, 6: 2, 7: 3, 20: 8} {
		far := make([]field.Label, 20)
		for i := range distance {
			far[i] = 1
		}
		m := &watched{Model: chain(t, 0, 20, 2, 1)}
		predicted(t, m, "mass-enum", decide.Options{Given: [][]field.Label{make([]field.Label, 20), far, far}, Radius: 0.4, Disjoint: true})
		if m.radius.Load() != want || m.balls.Load() != 2 {
			t.Errorf("distance %d: %d balls of radius %d, want 2 of %d", distance, m.balls.Load(), m.radius.Load(), want)
		}
	}
}

func TestASessionGivesWhatAFreshStartDoes(t *testing.T) {
	m := &watched{Model: chain(t, 3, 40, 2, 0.5)}
	session, r := decide.NewSession(m), rand.New(rand.NewPCG(1, 1))
	for range 150 {
		o := decide.Options{
			Predictor: decide.Predictors()[r.IntN(7)], Objective: decide.Objective{Metric: decide.Metric(r.IntN(2)), ObjectOnly: r.IntN(2) == 0},
			Candidates: 1 + r.IntN(6), Lambda: 0.1 * float64(1+r.IntN(2)), Boundary: r.IntN(2) == 0,
			Temperature: float64(1 + r.IntN(2)), Radius: 0.1 * float64(r.IntN(3)), Disjoint: r.IntN(2) == 0, Threads: 3,
		}
		if r.IntN(5) == 0 {
			m.err = errors.New("broken")
			_, _ = session.Predict(t.Context(), o) // a failure must leave nothing half made
			m.err = nil
		}
		got, err := session.Predict(t.Context(), o)
		if err != nil {
			t.Fatal(err)
		}
		o.Threads = 1
		want := predicted(t, m, o.Predictor, o)
		if got.Cost, want.Cost = 0, 0; !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v: got %+v, want %+v", o, got, want)
		}
	}
}

func TestBadPredictionSettingsAreNamed(t *testing.T) {
	m := chain(t, 0, 3, 2, 1)
	for want, o := range map[string]decide.Options{
		"unknown predictor": {Predictor: "best"}, "at most 1000": {Candidates: 1001}, "negative": {Pool: -1}, "radius is 2": {Radius: 2},
		"temperature is -1": {Temperature: -1}, "temperature is NaN": {WeightTemperature: math.NaN()}, "penalty is -1": {Lambda: -1},
		"has 2 nodes": {Given: [][]field.Label{{0, 0}}}, "label 2": {Given: [][]field.Label{{0, 2, 0}}},
	} {
		if _, err := decide.Predict(t.Context(), m, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// The object is slightly less likely than not at each of its nodes, so MAP
// misses it, which is sure to score 0.
func ExamplePredict() {
	model, err := graph.New(&graph.Graph{
		Labels:  2,
		Unary:   []float32{0, 9, 0, 0.1, 0, 0.1, 0, 9},
		Edges:   [][2]int32{{1, 2}},
		Weights: []float32{1},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, predictor := range []decide.Predictor{decide.MAP, decide.DeltaEnum} {
		p, err := decide.Predict(context.Background(), decide.Sparse(model), decide.Options{
			Predictor: predictor, Objective: decide.Objective{ObjectOnly: true}, Candidates: 2, Lambda: 0.3,
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(predictor, p.Labels)
	}
	// Output:
	// map [0 0 0 0]
	// delta-enum [0 1 1 0]
}
