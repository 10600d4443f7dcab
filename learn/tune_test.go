package learn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/settings"
	"github.com/crfine/crfine/metric"
)

const (
	side       = 20
	testLabels = 3
)

// scenes returns grey images and their logits. For each pixel, draw gives its
// true label, its grey level and the logit that favours the true label.
func scenes(count int, noise float64, draw func(random *rand.Rand, row, column int) (label int, grey, lead float64)) []Example {
	examples := make([]Example, count)
	for i := range examples {
		random := rand.New(rand.NewPCG(uint64(i), 7))
		image, logits, truth := make([]uint8, side*side), make([]float32, testLabels*side*side), make([]field.Label, side*side)
		for j := range logits {
			logits[j] = float32(noise * random.NormFloat64())
		}
		for j := range truth {
			label, grey, lead := draw(random, j/side+i, j%side)
			truth[j], image[j] = field.Label(label), uint8(grey)
			logits[label*side*side+j] += float32(lead)
		}
		in := crfine.Input{Image: field.FromSlice(image, side, side), Scores: field.FromSlice(logits, testLabels, side, side)}
		examples[i] = Example{Name: fmt.Sprint("scene ", i), Input: in, Truth: truth}
	}
	return examples
}

// noisyStripes have scores so noisy that only strong smoothing recovers them.
func noisyStripes(count int) []Example {
	return scenes(count, 4, func(random *rand.Rand, row, column int) (int, float64, float64) {
		label := (row + column) / 10 % testLabels
		return label, 40 + 70*float64(label) + 10*random.Float64(), 3
	})
}

// confetti has labels that owe nothing to their neighbours or colours.
func confetti(count int) []Example {
	return scenes(count, 1, func(random *rand.Rand, _, _ int) (int, float64, float64) {
		return random.IntN(testLabels), 100 + 10*random.Float64(), 2
	})
}

func mustTune(t *testing.T, examples []Example, start crfine.Params, options TuneOptions) *Tuned {
	t.Helper()
	if testing.Short() && len(examples) > 4 {
		t.Skip("a whole search is slow under the race detector or an emulator")
	}
	options.Budget = 1000 * time.Hour
	tuned, err := Tune(t.Context(), InMemory(examples...), start, options)
	if err != nil {
		t.Fatal(err)
	}
	return tuned
}

// scoreOfFile refines the examples with the parameter file that Tune wrote.
func scoreOfFile(t *testing.T, tuned *Tuned, examples []Example) float64 {
	t.Helper()
	text, err := tuned.TOML()
	p, errParse := crfine.ParseTOML(text)
	if err != nil || errParse != nil {
		t.Fatal(err, errParse)
	}
	var all []metric.Counts
	for _, e := range examples {
		result, err := crfine.Refine(t.Context(), e.Input, p, crfine.Outputs{})
		if err != nil {
			t.Fatal(err)
		}
		counts, _ := metric.Count(result.Labels, e.Truth, metric.Void)
		all = append(all, counts)
	}
	return 100 * tuned.Scoring.of(all)
}

func TestTuneFindsSettingsThatCarryOver(t *testing.T) {
	examples := noisyStripes(18)
	tuned := mustTune(t, examples[:6], crfine.Default(), TuneOptions{})
	if !tuned.UsesCRF || tuned.CrossValidated < tuned.Start+20 {
		t.Fatalf("little gain:\n%s", tuned.Summary())
	}
	if got := scoreOfFile(t, tuned, examples[:6]); math.Abs(got-tuned.InSample) > 1e-9 {
		t.Errorf("the file scores %g, and Tune reported %g", got, tuned.InSample)
	}
	if fresh := scoreOfFile(t, tuned, examples[6:]); fresh < tuned.CrossValidated-3 {
		t.Errorf("new images score %g, and Tune promised %g", fresh, tuned.CrossValidated)
	}
}

func TestTuneRecommendsNoCRFWhenSmoothingHurts(t *testing.T) {
	for _, scoring := range []Scoring{DatasetMIoU, ImageMIoU, "dice"} {
		examples := confetti(9)
		tuned := mustTune(t, examples, crfine.Default(), TuneOptions{Scoring: scoring})
		if tuned.UsesCRF || tuned.Start >= tuned.Baseline || !strings.Contains(tuned.Summary(), "No CRF") {
			t.Errorf("a CRF is recommended:\n%s", tuned.Summary())
		}
		if got := scoreOfFile(t, tuned, examples); got < tuned.Baseline {
			t.Errorf("%s: the file scores %g, below the baseline's %g", scoring, got, tuned.Baseline)
		}
	}
}

func TestTuneKeepsSettingsAndIgnoresResources(t *testing.T) {
	start, options := crfine.Default(), TuneOptions{Keep: []string{"solver", "lambda", "bilateral_weight"}, Folds: 2}
	start.Solver, start.BilateralWeight = "l2fw", 1.234
	want := mustTune(t, noisyStripes(4), start, options)
	if want.Params.Solver != "l2fw" || want.Params.BilateralWeight != 1.234 {
		t.Errorf("kept settings moved: %+v", want.Params)
	}
	start.Threads = 1
	if got := mustTune(t, noisyStripes(4), start, options); !reflect.DeepEqual(got, want) {
		t.Errorf("on one thread:\n%s\non all:\n%s", got.Summary(), want.Summary())
	}
}

// tableOfScores is an evaluator whose accuracy peaks at one bilateral weight.
type tableOfScores struct{ asked map[int]int }

func (e tableOfScores) counts(_ context.Context, p crfine.Params, images []int) (all []metric.Counts, _ error) {
	for _, i := range images {
		e.asked[i]++
		correct := 90 - 10*math.Abs(math.Log((p.BilateralWeight+0.1)/12)) + math.Sin(float64(i)*p.BilateralWeight)
		all = append(all, metric.Counts{{Correct: correct, Predicted: 100, True: 100}})
	}
	return all, nil
}

func TestSearchSeesOnlyItsImagesAndRejectsEarly(t *testing.T) {
	table, images := tableOfScores{map[int]int{}}, rand.New(rand.NewPCG(1, 1)).Perm(200)[:128]
	s := search{evaluator: table, images: images, scoring: ImageMIoU, proceed: func() bool { return true }}
	best, err := s.run(t.Context(), crfine.Default().Fixed())
	if err != nil || math.Abs(best.BilateralWeight-12) > 2 {
		t.Errorf("found the weight %g and %v, want about 12", best.BilateralWeight, err)
	}
	for image := range table.asked {
		if !slices.Contains(images, image) {
			t.Errorf("the search looked at image %d, which is held out", image)
		}
	}
	poor := best
	poor.BilateralWeight = 1
	clear(table.asked)
	if _, better, _ := s.race(t.Context(), poor); better || len(table.asked) != firstRung {
		t.Errorf("poor settings ran on %d images, want %d", len(table.asked), firstRung)
	}
}

func TestFitLearnsWhatPottsCannot(t *testing.T) {
	// The network underrates label 2, which only a weight of its own can make up for.
	examples := scenes(6, 2, func(_ *rand.Rand, row, column int) (int, float64, float64) {
		label := (row + column) / 10 % testLabels
		return label, 100, []float64{3, 3, 0.5}[label]
	})
	start, _ := crfine.Preset("frank-wolfe")
	start.SpatialSigma, start.SpatialWeight, start.Iterations = []float64{1.5}, 3, 5
	var keep []string
	for _, setting := range settings.Of[crfine.Params]() {
		keep = append(keep, setting.Name)
	}
	for fit, loss := range map[string]string{fitClassWeights: iouLoss, fitCompatibility: crossEntropyLoss} {
		tuned := mustTune(t, examples, start, TuneOptions{Fit: fit, Loss: loss, Keep: keep, Folds: 2})
		if *tuned.WithFit < *tuned.WithoutFit+3 || tuned.CrossValidated != *tuned.WithFit {
			t.Errorf("fitting the %s gained little:\n%s", fit, tuned.Summary())
		}
		if got := scoreOfFile(t, tuned, examples); math.Abs(got-tuned.InSample) > 1e-9 {
			t.Errorf("the file scores %g, and Tune reported %g", got, tuned.InSample)
		}
	}
}

func TestSettingsGradientsMatchFiniteDifferences(t *testing.T) {
	e := noisyStripes(1)[0]
	e.Truth[5] = metric.Void
	for _, loss := range []string{crossEntropyLoss, iouLoss} {
		p := crfine.Default().Fixed()
		p.EvidenceWeight = 0 // it follows the bilateral weight, and counts as a constant
		p.Temperature, p.Balance, p.Iterations, p.LocalWeight = 4, 0.9, 3, 0.5
		p.SpatialCompatibility = crfine.Compatibility{{-1, -0.5, -0.2}}
		p.LocalCompatibility = crfine.Compatibility{{-1, 0.3, 0}, {0.1, -1, 0.5}, {0, 0.2, -0.4}}
		run := func() (float64, Gradient) {
			problem, err := crfine.NewProblem(t.Context(), e.Input, p)
			if err != nil {
				t.Fatal(err)
			}
			defer problem.Close()
			values := field.New(field.Shape{side, side}, testLabels)
			pass, err := Forward(t.Context(), problem, values)
			if err != nil {
				t.Fatal(err)
			}
			defer pass.Release()
			value := differentiate(loss, values, e.Truth)
			gradient, _ := pass.Backward(t.Context(), values, nil, true)
			return value, gradient
		}
		_, g := run()
		for number, got := range map[*float64]float64{
			&p.SpatialWeight: g["spatial_weight"][0], &p.BilateralWeight: g["bilateral_weight"][0], &p.LocalWeight: g["local_weight"][0],
			&p.SpatialCompatibility[0][1]: g["spatial_compatibility"][1], &p.LocalCompatibility[1][2]: g["local_compatibility"][5],
		} {
			const h = 0.01
			*number += h
			above, _ := run()
			*number -= 2 * h
			below, _ := run()
			*number += h
			if want := (above - below) / (2 * h); math.Abs(got-want) > 0.01*math.Abs(want) {
				t.Errorf("%s, at %g: got %g, want %g", loss, *number, got, want)
			}
		}
	}
}

func TestTuneWithoutTimeStillAnswers(t *testing.T) {
	tuned, err := Tune(t.Context(), InMemory(noisyStripes(9)...), crfine.Default(), TuneOptions{Budget: time.Nanosecond})
	if err != nil || !tuned.OutOfTime || tuned.Images != 2 || tuned.CrossValidated != tuned.Start {
		t.Errorf("got %+v and %v, want the start scored on 2 images", tuned, err)
	}
}

func TestTuneNamesWhatIsWrong(t *testing.T) {
	spoil := func(change func(*Example)) Dataset {
		examples := confetti(3)
		change(&examples[1])
		return InMemory(examples...)
	}
	for want, data := range map[string]Dataset{
		"2 or more":                         InMemory(confetti(1)...),
		"scene 1: the truth has 5 pixels":   spoil(func(e *Example) { e.Truth = e.Truth[:5] }),
		"scene 1: the truth holds label 40": spoil(func(e *Example) { e.Truth[3] = 40 }),
	} {
		if _, err := Tune(t.Context(), data, crfine.Default(), TuneOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	_, err := Tune(ctx, InMemory(confetti(3)...), crfine.Default(), TuneOptions{Progress: func(float64) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
}

func ExampleTune() {
	examples := noisyStripes(3) // each has an Input and its true labels
	tuned, err := Tune(context.Background(), InMemory(examples...), crfine.Default(), TuneOptions{Scoring: ImageMIoU})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(tuned.UsesCRF, tuned.CrossValidated > tuned.Baseline)
	// Output: true true
}
