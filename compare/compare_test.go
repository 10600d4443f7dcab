package compare_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/compare"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/metric"
)

// noisyHalves is a picture with a dark and a bright half, and scores that are
// wrong at about a sixth of its pixels.
func noisyHalves(seed uint64) compare.Case {
	const height, width, pixels = 24, 30, 24 * 30
	random := rand.New(rand.NewPCG(seed, 0))
	image, logits, truth := make([]uint8, pixels), make([]float32, 2*pixels), make([]field.Label, pixels)
	for i := range pixels {
		truth[i] = field.Label(2 * (i % width) / width)
		image[i] = uint8(40 + 150*truth[i])
		logits[int(truth[i])*pixels+i] = float32(1 + random.NormFloat64())
	}
	input := crfine.Input{Image: field.FromSlice(image, height, width), Scores: field.FromSlice(logits, 2, height, width)}
	return compare.Case{Name: fmt.Sprint("<b>", seed), Input: input, Truth: truth, Sample: true}
}

func Example() {
	params, err := crfine.Preset(compare.Preset)
	if err != nil {
		log.Fatal(err)
	}
	experiment, err := compare.NewExperiment(params, compare.Options{Solvers: []string{"mf", "efw:lambda=0.3", "l2fw"}})
	if err != nil {
		log.Fatal(err)
	}
	measurement, err := experiment.Measure(context.Background(), noisyHalves(1))
	if err != nil {
		log.Fatal(err)
	}
	results, err := experiment.Summarize([]*compare.Measurement{measurement})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("l2fw ends lower than mf on", results.Solvers["l2fw"].BeatsMeanField, "of", results.Images)
	// Output: l2fw ends lower than mf on 1 of 1
}

func summarize(t *testing.T, o compare.Options, cases ...compare.Case) (crfine.Params, *compare.Results) {
	t.Helper()
	params, _ := crfine.Preset(compare.Preset)
	params.Iterations = 4
	experiment, err := compare.NewExperiment(params, o)
	if err != nil {
		t.Fatal(err)
	}
	measurements := make([]*compare.Measurement, len(cases))
	for i, c := range cases {
		if measurements[i], err = experiment.Measure(t.Context(), c); err != nil {
			t.Fatal(err)
		}
	}
	results, err := experiment.Summarize(measurements)
	if err != nil {
		t.Fatal(err)
	}
	return params, results
}

func TestResultsAreThoseOfRefine(t *testing.T) {
	cases := []compare.Case{noisyHalves(1), noisyHalves(2)}
	params, results := summarize(t, compare.Options{}, cases...)
	if !slices.Equal(results.Order, compare.DefaultOptions().Solvers) {
		t.Fatalf("ran %v", results.Order)
	}
	for name, s := range results.Solvers {
		params.Solver, params.Lambda = name, 0
		if name == "efw:lambda=0.3" {
			params.Solver, params.Lambda = "efw", 0.3
		}
		var energy float64
		var counts []metric.Counts
		for _, c := range cases {
			refined, err := crfine.Refine(t.Context(), c.Input, params, crfine.Outputs{Energy: true})
			if err != nil {
				t.Fatal(err)
			}
			count, _ := metric.Count(refined.Labels, c.Truth, metric.Void)
			energy, counts = energy+refined.Energy/2, append(counts, count)
		}
		if len(s.DiscreteEnergy) != 5 || math.Abs(s.DiscreteEnergy[4]-energy) > 0.01 || *s.DatasetMIoU != 100*metric.DatasetMIoU(counts) {
			t.Errorf("%s: energies %v and mIoU %g; Refine gives %g and %g", name, s.DiscreteEnergy, *s.DatasetMIoU, energy, 100*metric.DatasetMIoU(counts))
		}
		if *s.DatasetMIoU <= *results.Network.DatasetMIoU {
			t.Errorf("%s is no better than the network", name)
		}
	}
	atOne := results.Lambdas["efw"][slices.Index(compare.DefaultOptions().Lambdas, 1)]
	if want := results.Solvers["mf"].DiscreteEnergy[4]; math.Abs(atOne.DiscreteEnergy-want) > 0.01 {
		t.Errorf("efw at λ = 1 has energy %g, and mf %g", atOne.DiscreteEnergy, want)
	}
}

func TestPageWithAndWithoutTruth(t *testing.T) {
	for _, withTruth := range []bool{true, false} {
		c, plots, overlays := noisyHalves(1), 6, 4
		if !withTruth {
			c.Truth, plots, overlays = nil, 5, 3
		}
		_, results := summarize(t, compare.Options{Solvers: []string{"mf", "l2fw"}}, c)
		var page strings.Builder
		if err := results.WriteHTML(&page); err != nil {
			t.Fatal(err)
		}
		html := page.String()
		if strings.Count(html, "data:image/svg") != plots || strings.Count(html, "data:image/jpeg") != overlays ||
			strings.Contains(html, "mIoU") != withTruth || strings.Contains(html, "<b>") {
			t.Errorf("with truth %t, the page lacks a part, has a wrong one, or took a name for markup", withTruth)
		}
	}
}

func TestBadOptionsAreSettingErrors(t *testing.T) {
	params, _ := crfine.Preset(compare.Preset)
	for _, o := range []compare.Options{
		{Solvers: []string{}},
		{Solvers: []string{""}},
		{Solvers: []string{"sgd"}},
		{Solvers: []string{"mf", "mf"}},
		{Solvers: []string{"mf:iterations=3"}},
		{Solvers: []string{"efw:lambda=-1"}},
		{Solvers: []string{"efw:lambda"}},
		{Lambdas: []float64{0}},
	} {
		if _, err := compare.NewExperiment(params, o); !errors.Is(err, crfine.ErrSetting) {
			t.Errorf("%+v gave %v", o, err)
		}
	}
}
