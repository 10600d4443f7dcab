package crfine

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/iou"
)

// discScene returns a disc of label 7 beside a doubtful square of label 3, among 12 labels.
func discScene() Input {
	const height, width, labels = 40, 60, 12
	rng := rand.New(rand.NewPCG(1, 2))
	image, logits := field.New(field.Shape{height, width}, 3), field.New(field.Shape{height, width}, labels)
	for i := range height * width {
		y, x := float64(i/width), float64(i%width)
		disc, square := 12-math.Hypot(y-20, x-18), 8-max(math.Abs(y-20), math.Abs(x-48))
		for c := range 3 {
			image.Plane(c)[i] = float32(100 + 4*rng.NormFloat64())
		}
		if disc > 0 || square > 0 {
			image.Plane(0)[i] += 80
		}
		for k := range labels {
			logits.Plane(k)[i] = -12
		}
		logits.Plane(0)[i], logits.Plane(7)[i], logits.Plane(3)[i] = 0, float32(disc/2+rng.NormFloat64()/4), float32(min(square, 0.4))
	}
	return Input{Image: image.Array(), Scores: logits.Array()}
}

func decisionParams(t *testing.T, settings map[string]any) Params {
	t.Helper()
	p, _ := Preset("deeplab")
	for name, value := range settings {
		if err := p.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

func refineWith(t *testing.T, in Input, settings map[string]any, want Outputs) *Result {
	t.Helper()
	r, err := Refine(t.Context(), in, decisionParams(t, settings), want)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestDecisionOnFewLabelsEqualsThatOnAll(t *testing.T) {
	for _, metric := range []decide.Metric{decide.IoU, decide.Dice} {
		settings := map[string]any{"decide": metric.String()}
		r := refineWith(t, discScene(), settings, Outputs{Probs: true})
		all, err := Decide(t.Context(), r.Probs.Array(), DecideOptions{Metric: metric})
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(r.Labels, all.Labels) || !slices.Equal(r.Labels, refineWith(t, discScene(), settings, Outputs{}).Labels) {
			t.Errorf("%v: the labels are not the decision on the result's probabilities", metric)
		}
	}
}

func TestPresenceDropsADoubtfulLabel(t *testing.T) {
	for presence, want := range map[float64]bool{0.5: true, 0.9: false} {
		r := refineWith(t, discScene(), map[string]any{"decide": "iou", "presence": presence}, Outputs{})
		if slices.Contains(r.Labels, 3) != want || !slices.Contains(r.Labels, 7) {
			t.Errorf("presence %v: counts are %v", presence, r.After)
		}
	}
}

func TestCandidatesAreDiverseAndWeighted(t *testing.T) {
	in := discScene()
	pins := slices.Repeat([]int32{-1}, 40*60)
	pins[20*60+48] = 9
	in.Pins = new(field.FromSlice(pins, 40, 60))
	r := refineWith(t, in, map[string]any{"candidates": 6, "diversity": 0.5}, Outputs{Energy: true})
	if len(r.Candidates) != 6 || !slices.Equal(r.Candidates[0].Labels, r.Labels) || !slices.Equal(r.Labels, refineWith(t, in, nil, Outputs{}).Labels) {
		t.Fatalf("got %d candidates; want 6, of which the first is the usual result", len(r.Candidates))
	}
	if got := r.Candidates[0].Energy; math.Abs(got-r.Energy) > 1e-4*math.Abs(r.Energy) {
		t.Errorf("the first candidate's energy is %v, and the result's %v", got, r.Energy)
	}
	total, withoutSquare := 0.0, 0
	for i, c := range r.Candidates {
		total += c.Weight
		if !slices.Contains(c.Labels, 3) {
			withoutSquare++
		}
		expected := 0.0
		for j, other := range r.Candidates {
			expected += other.Weight * iou.Objective{PresentOnly: true}.Agreement(c.Labels, other.Labels, 12)
			if j < i && slices.Equal(c.Labels, other.Labels) {
				t.Errorf("candidates %d and %d are the same", j, i)
			}
		}
		if math.Abs(expected-c.Expected) > 1e-9 || c.Labels[20*60+48] != 9 {
			t.Errorf("candidate %d: expected IoU %v, want %v; the pin has label %d", i, c.Expected, expected, c.Labels[20*60+48])
		}
	}
	if math.Abs(total-1) > 1e-9 || withoutSquare == 0 || withoutSquare == 6 {
		t.Errorf("the weights sum to %v, and %d candidates lack the doubtful square", total, withoutSquare)
	}
}

func TestEveryPredictorRunsOnTheDenseModel(t *testing.T) {
	in := discScene()
	valid := slices.Repeat([]bool{true}, 40*60)
	valid[20*60+48] = false
	in.Valid = new(field.FromSlice(valid, 40, 60))
	for _, predictor := range decide.Predictors() {
		r := refineWith(t, in, map[string]any{"predictor": string(predictor), "candidates": 4}, Outputs{})
		if area := r.After[7]; area < 420 || area > 490 || r.Labels[20*60+48] != 3 || len(r.Candidates) != 4 {
			t.Errorf("%s: the disc has %d pixels of about 450, the pixel without data label %d, and there are %d candidates", predictor, area, r.Labels[20*60+48], len(r.Candidates))
		}
	}
}

func TestDecisionSettingsAreChecked(t *testing.T) {
	for name, value := range map[string]any{"decide": "f1", "mix": 2, "presence": -1, "candidates": 101, "diversity": 0, "predictor": "best", "ball_radius": 2, "ball_temperature": 0, "weight_temperature": 0} {
		p := Default()
		if err := errors.Join(p.Set(name, value), p.Validate()); !errors.Is(err, ErrSetting) {
			t.Errorf("%s = %v: got %v", name, value, err)
		}
	}
}
