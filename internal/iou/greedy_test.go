package iou

import (
	"cmp"
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/crfine/crfine/field"
)

// randomMap returns probabilities that are the more confident the higher sharpness is.
func randomMap(rng *rand.Rand, pixels, labels int, sharpness float64) *field.Field {
	p := field.New(field.Shape{pixels}, labels)
	row := make([]float64, labels)
	for i := range pixels {
		for k := range row {
			row[k] = math.Exp(sharpness * (rng.NormFloat64() - 0.4*float64(k)))
		}
		for k, share := range Shares(row) {
			p.Plane(k)[i] = float32(share)
		}
	}
	return p
}

func objectMap(p ...float32) *field.Field {
	f := field.New(field.Shape{len(p)}, 2)
	for i, v := range p {
		f.Plane(0)[i], f.Plane(1)[i] = 1-v, v
	}
	return f
}

func likeliestLabels(p *field.Field) []field.Label {
	y := make([]field.Label, p.Shape.Pixels())
	for i := range y {
		for k := range p.Channels {
			if p.Plane(k)[i] > p.Plane(int(y[i]))[i] {
				y[i] = field.Label(k)
			}
		}
	}
	return y
}

func greedyLabels(t *testing.T, o Objective, p *field.Field, threads int) []field.Label {
	t.Helper()
	y := make([]field.Label, p.Shape.Pixels())
	if err := o.Greedy(t.Context(), p, y, threads); err != nil {
		t.Fatal(err)
	}
	return y
}

// bestBySorting tries every number of likeliest pixels.
func bestBySorting(p []float32, m Metric) []field.Label {
	order := make([]int, len(p))
	var mass, shared, best float64
	for i := range order {
		order[i] = i
		mass += float64(p[i])
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(p[b], p[a]) })
	count := 0
	for rank, i := range order {
		shared += float64(p[i])
		score := shared / (float64(rank+1) + mass - shared)
		if m == Dice {
			score = 2 * shared / (float64(rank+1) + mass)
		}
		if score > best {
			best, count = score, rank+1
		}
	}
	mask := make([]field.Label, len(p))
	for _, i := range order[:count] {
		mask[i] = 1
	}
	return mask
}

func TestOneLabelEqualsTheOptimumBySorting(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for trial := range 200 {
		p := make([]float32, 1+rng.IntN(9000))
		// Faint maps put the best threshold below the floor.
		scale, power := []float64{1, 0.3, 0.04}[trial%3], 1+8*rng.Float64()
		for i := range p {
			p[i] = float32(scale * math.Pow(rng.Float64(), power))
		}
		p[0] = 0.6
		o := guarded(Metric(trial % 2))
		o.ObjectOnly = true
		if !slices.Equal(greedyLabels(t, o, objectMap(p...), 0), bestBySorting(p, o.Metric)) {
			t.Fatalf("trial %d: the mask is not the optimum", trial)
		}
	}
}

func TestExpectedAndAgreementByHand(t *testing.T) {
	p, y := objectMap(0.75, 0.5, 0.25), []field.Label{1, 1, 0}
	for name, c := range map[string]struct{ got, want float64 }{
		"iou":       {Objective{}.Expected(p, y), (1.25/2.25 + 0.75/1.75) / 2},
		"dice":      {Objective{Metric: Dice, ObjectOnly: true}.Expected(p, y), 2.5 / 3.5},
		"areas":     {Objective{Areas: []float32{2, 0, 4}, ObjectOnly: true}.Expected(p, y), 1.5 / 3},
		"present":   {Objective{PresentOnly: true}.Agreement(y, []field.Label{1, 0, 0}, 3), 0.5},
		"empty":     {Objective{PresentOnly: true, ObjectOnly: true}.Agreement(y[2:], y[2:], 2), 1},
		"agreement": {Objective{}.Agreement(y, []field.Label{1, 0, 0}, 3), (0.5 + 0.5 + 0) / 3},
	} {
		if math.Abs(c.got-c.want) > 1e-12 {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

func TestNoSweepLowersTheObjective(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for trial := range 40 {
		o := guarded(Metric(trial % 2))
		p := randomMap(rng, 2000, 2+trial%5, 1.5)
		y := make([]field.Label, 2000)
		whole, parts, err := o.survey(t.Context(), p, y, 0)
		if err != nil {
			t.Fatal(err)
		}
		c := climber{Objective: o, weights: []float64{1}, overlaps: whole.overlaps, admitted: slices.Repeat([]bool{true}, p.Channels)}
		for sweep := range 6 {
			before := o.Expected(p, y)
			claimed := c.sweep(parts[0]) / float64(p.Channels)
			parts[0].write(y)
			if gain := o.Expected(p, y) - before; gain < 0 || math.Abs(gain-claimed) > 1e-6 || sweep == 0 && gain == 0 {
				t.Fatalf("trial %d, sweep %d: gained %v, claimed %v", trial, sweep, gain, claimed)
			}
		}
	}
}

func TestGreedyAgainstEnumeration(t *testing.T) {
	const trials, pixels, labels = 200, 7, 3
	rng := rand.New(rand.NewPCG(3, 3))
	optimal, shortfall := 0, 0.0
	for trial := range trials {
		o := Objective{Metric: Metric(trial % 2)}
		p := randomMap(rng, pixels, labels, 1.5)
		best, y := 0.0, make([]field.Label, pixels)
		for code := range int(math.Pow(labels, pixels)) {
			for i := range y {
				y[i], code = field.Label(code%labels), code/labels
			}
			best = max(best, o.Expected(p, y))
		}
		got := o.Expected(p, greedyLabels(t, o, p, 1))
		if got < o.Expected(p, likeliestLabels(p)) || got > best {
			t.Fatalf("trial %d: %v is not between the argmax and the optimum %v", trial, got, best)
		}
		if shortfall += (best - got) / trials; got == best {
			optimal++
		}
	}
	t.Logf("optimal in %d of %d, mean shortfall %.5f", optimal, trials, shortfall)
	if optimal < trials*3/4 || shortfall > 0.005 {
		t.Error("the climb stops too far from the optimum")
	}
}

func TestClimbEndsAtAMaximumOfTheMixture(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for trial := range 30 {
		o := Objective{Metric: Metric(trial % 2), Areas: make([]float32, 20)}
		for i := range o.Areas {
			o.Areas[i] = 1 + 9*rng.Float32()
		}
		a, b := randomMap(rng, 20, 3, 2), randomMap(rng, 20, 3, 2)
		value := func(y []field.Label) float64 { return 0.75*o.Expected(a, y) + 0.25*o.Expected(b, y) }
		y := likeliestLabels(a)
		o.Improve(y, []*field.Field{a, b}, []float64{3, 1})
		for i := range y {
			for k := range field.Label(3) {
				other := slices.Clone(y)
				other[i] = k
				if value(other) > value(y)+1e-6 {
					t.Fatalf("trial %d: node %d gains by label %d", trial, i, k)
				}
			}
		}
	}
}

func TestGreedyWithAreasEqualsClimb(t *testing.T) {
	rng := rand.New(rand.NewPCG(8, 8))
	o, p := Objective{Areas: make([]float32, 500)}, randomMap(rng, 500, 4, 1.5)
	for i := range o.Areas {
		o.Areas[i] = float32(1 + rng.IntN(300))
	}
	y := likeliestLabels(p)
	o.Improve(y, []*field.Field{p}, []float64{1})
	if !slices.Equal(greedyLabels(t, o, p, 0), y) {
		t.Error("the labels differ")
	}
}

func TestRunsScoreAsNodesDo(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 9))
	runs := func() (y []field.Label) {
		for len(y) < 3000 {
			y = append(y, slices.Repeat([]field.Label{field.Label(rng.IntN(3))}, 1+rng.IntN(1<<rng.IntN(9)))...)
		}
		return y[:3000]
	}
	y, c, p := runs(), runs(), randomMap(rng, 3000, 3, 1)
	fast, slow := Objective{}, Objective{Areas: slices.Repeat([]float32{1}, 3000)}
	if got, want := fast.Agreement(y, c, 3), slow.Agreement(y, c, 3); got != want {
		t.Errorf("agreement is %v, want %v", got, want)
	}
	if got, want := fast.Expected(p, y), slow.Expected(p, y); math.Abs(got-want) > 1e-6 {
		t.Errorf("expected score is %v, want %v", got, want)
	}
}

func TestRuleKeepsALabelThatTheTallyMissed(t *testing.T) {
	tally, y := NewTally(2, guarded(IoU)), make([]field.Label, 2)
	if err := cmp.Or(tally.Add(t.Context(), objectMap(0.1, 0.2), 1), tally.Rule().Apply(t.Context(), objectMap(0.8, 0.4), y, 1)); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(y, []field.Label{1, 0}) {
		t.Errorf("got %v", y)
	}
}

func TestAbsentLabelsAreNotInvented(t *testing.T) {
	p := objectMap(0.4, 0.45, 0.1, 0.01, 0.01)
	if y := greedyLabels(t, Objective{}, p, 1); !slices.Contains(y, 1) {
		t.Fatal("without guards the faint label should appear")
	}
	o := guarded(IoU)
	for _, o.ObjectOnly = range []bool{false, true} {
		if y := greedyLabels(t, o, p, 1); slices.Contains(y, 1) {
			t.Errorf("object only %v: got %v, want an empty mask", o.ObjectOnly, y)
		}
	}
	o.Presence = 0.8
	if y := greedyLabels(t, o, objectMap(0.7, 0.1), 1); slices.Contains(y, 1) {
		t.Errorf("got %v, want no label whose peak is under the presence", y)
	}
}

func TestAMapWithoutAConfidentLabelKeepsItsArgmax(t *testing.T) {
	p := randomMap(rand.New(rand.NewPCG(5, 5)), 500, 40, 0.05)
	if !slices.Equal(greedyLabels(t, guarded(IoU), p, 0), likeliestLabels(p)) {
		t.Error("the labels changed")
	}
}

func TestGreedyIgnoresTheThreadCount(t *testing.T) {
	p := randomMap(rand.New(rand.NewPCG(6, 6)), 40000, 4, 3)
	if !slices.Equal(greedyLabels(t, guarded(Dice), p, 1), greedyLabels(t, guarded(Dice), p, 5)) {
		t.Error("the labels differ")
	}
}

func TestTallyByPartsMatchesTheWhole(t *testing.T) {
	for _, partSize := range []int{3000, 150000} { // the larger is sampled
		p := randomMap(rand.New(rand.NewPCG(7, 7)), 3*partSize, 3, 1.5)
		tally, remote, parts := NewTally(3, guarded(IoU)), NewTally(3, guarded(IoU)), make([]*field.Field, 3)
		for i := range parts {
			parts[i] = field.New(field.Shape{partSize}, 3)
			for k := range 3 {
				copy(parts[i].Plane(k), p.Plane(k)[i*partSize:])
			}
			one, received := NewTally(3, guarded(IoU)), new(Tally)
			if err := one.Add(t.Context(), parts[i], 0); err != nil {
				t.Fatal(err)
			}
			text, err := json.Marshal(one)
			if err = cmp.Or(err, json.Unmarshal(text, received), tally.Merge(one), remote.Merge(received)); err != nil || !reflect.DeepEqual(received, one) {
				t.Fatalf("a tally does not survive JSON: %v", err)
			}
		}
		if !reflect.DeepEqual(remote.Rule(), tally.Rule()) {
			t.Errorf("parts of %d: the rule differs by way of JSON", partSize)
		}
		rule, y := new(Rule), make([]field.Label, 3*partSize)
		text, err := json.Marshal(tally.Rule())
		if err = cmp.Or(err, json.Unmarshal(text, rule)); err != nil {
			t.Fatal(err)
		}
		for i, part := range parts {
			if err := rule.Apply(t.Context(), part, y[i*partSize:][:partSize], 0); err != nil {
				t.Fatal(err)
			}
		}
		differing := func(other []field.Label) (count int) {
			for i := range y {
				if y[i] != other[i] {
					count++
				}
			}
			return count
		}
		fromWhole, fromArgmax := differing(greedyLabels(t, guarded(IoU), p, 0)), differing(likeliestLabels(p))
		if fromWhole*50 > fromArgmax || fromArgmax == 0 {
			t.Errorf("parts of %d: %d pixels differ from the whole's decision, %d from the argmax", partSize, fromWhole, fromArgmax)
		}
		if kept := len(tally.sample.nodes); kept > 5*samplesPerStride {
			t.Errorf("parts of %d: kept %d pixels", partSize, kept)
		}
	}
}

func TestMergedSamplesStandForEveryUndecidedPixel(t *testing.T) {
	const pixels = 2*samplesPerStride + 1
	one, merged := NewTally(2, guarded(IoU)), NewTally(2, guarded(IoU))
	if err := cmp.Or(one.Add(t.Context(), objectMap(slices.Repeat([]float32{0.6}, pixels)...), 0), merged.Merge(one), merged.Merge(one)); err != nil {
		t.Fatal(err)
	}
	area := float64(merged.skipped[1])
	for _, node := range merged.sample.nodes {
		area += node.area
	}
	if kept := len(merged.sample.nodes); area != 2*pixels || kept >= 2*len(one.sample.nodes) {
		t.Errorf("%d pixels stand for %v; want %d", kept, area, 2*pixels)
	}
}

func TestGreedyRefusesBadInput(t *testing.T) {
	p, y := objectMap(0.5, 0.5), make([]field.Label, 2)
	for want, err := range map[string]error{
		"sum to NaN": guarded(IoU).Greedy(t.Context(), objectMap(0.5, float32(math.NaN())), y, 1),
		"room for 0": guarded(IoU).Greedy(t.Context(), p, nil, 1),
		"presence":   Objective{Presence: 2}.Greedy(t.Context(), p, y, 1),
		"needs 2":    Objective{ObjectOnly: true}.Greedy(t.Context(), field.New(field.Shape{2}, 3), y, 1),
		"2 labels":   NewTally(3, Objective{}).Merge(NewTally(2, Objective{})),
		"do not fit": json.Unmarshal([]byte(`{"areas": [1], "counts": [2]}`), new(Tally)),
		"expected 3": NewTally(3, Objective{}).Add(t.Context(), p, 1),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestPrudenceDropsDiffuseLabelsOnlyWhereLabelsAreAbsent(t *testing.T) {
	// Label 1 is a faint haze with one pixel above ½, and label 2 is small but sure.
	for labels, wantHaze := range map[int]bool{3: true, 20: false} {
		p := field.New(field.Shape{1000}, labels)
		for i := range 100 {
			p.Plane(1)[i] = 0.2
		}
		p.Plane(1)[0], p.Plane(2)[500] = 0.6, 0.9
		for i := range p.Plane(0) {
			p.Plane(0)[i] = 1 - p.Plane(1)[i] - p.Plane(2)[i]
		}
		o := guarded(IoU)
		o.Prudent = true
		if y := greedyLabels(t, o, p, 1); slices.Contains(y, 1) != wantHaze || y[500] != 2 {
			t.Errorf("%d labels: the haze is kept: %v; the sure pixel has label %d", labels, !wantHaze, y[500])
		}
	}
}

func guarded(m Metric) Objective { return Objective{Metric: m, Presence: 0.5, Floor: 0.05} }
