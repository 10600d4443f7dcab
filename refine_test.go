package crfine

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/crfine/crfine/field"
)

func TestEveryPresetMendsAScene(t *testing.T) {
	s := newScene(field.Shape{70, 90}, 3, 4)
	for _, name := range PresetNames() {
		r := mustRefine(t, s.input(), with(t, name), Outputs{})
		before, after := agreement(s.argmax(), s.truth), agreement(r.Labels, s.truth)
		if after < before+0.05 {
			t.Errorf("%s: accuracy went from %.3f to %.3f", name, before, after)
		}
		if changed := math.Round((1 - agreement(r.Labels, s.argmax())) * 70 * 90); r.Changed != int(changed) {
			t.Errorf("%s: %d pixels are said to have changed, and %v did", name, r.Changed, changed)
		}
	}
}

func TestVolumesAndAnyBands(t *testing.T) {
	for _, grid := range []field.Shape{{60, 70}, {26, 30, 34}} {
		for _, bands := range []int{1, 2, 5, 16} {
			s := newScene(grid, bands, 3)
			in := s.input()
			in.Spacing = slices.Repeat([]float64{1}, len(grid))
			if got := agreement(mustRefine(t, in, with(t, "pydensecrf"), Outputs{}).Labels, s.truth); got < 0.99 {
				t.Errorf("%v with %d bands: accuracy %.3f", grid, bands, got)
			}
		}
	}
}

func TestWidthsAreInUnitsOfSpacing(t *testing.T) {
	in := newScene(field.Shape{12, 30, 30}, 1, 3).input()
	want := mustRefine(t, in, with(t, "deeplab", "spatial_sigma", "0.5,4,2", "bilateral_sigma", "2,16,8"), Outputs{Probs: true})
	in.Spacing = []float64{4, 0.5, 1}
	fromHeader := mustRefine(t, in, with(t, "deeplab", "spatial_sigma", 2, "bilateral_sigma", 8), Outputs{Probs: true})
	in.Spacing = []float64{0, 0, 0}
	overridden := mustRefine(t, in, with(t, "deeplab", "spatial_sigma", 2, "bilateral_sigma", 8, "spacing", "4,0.5,1"), Outputs{Probs: true})
	if !slices.Equal(fromHeader.Probs.Data, want.Probs.Data) || !slices.Equal(overridden.Probs.Data, want.Probs.Data) {
		t.Error("spacing did not divide the widths")
	}
	_, err := Refine(t.Context(), in, with(t, "deeplab"), Outputs{})
	wantError(t, err, field.ErrInput, "set spacing")
}

func TestThreadsDoNotChangeTheResult(t *testing.T) {
	in := newScene(field.Shape{200, 300}, 3, 5).input()
	for _, name := range []string{"default", "deeplab"} {
		want := mustRefine(t, in, with(t, name, "threads", 1), Outputs{Probs: true, Energy: true})
		got := mustRefine(t, in, with(t, name, "threads", 5), Outputs{Probs: true, Energy: true})
		if !slices.Equal(got.Probs.Data, want.Probs.Data) || !slices.Equal(got.Labels, want.Labels) || got.Energy != want.Energy {
			t.Errorf("%s differs on 1 and 5 threads", name)
		}
	}
}

func TestDegenerateInputsGiveTheObviousResult(t *testing.T) {
	s := newScene(field.Shape{30, 40}, 3, 4)
	for _, p := range []Params{with(t, "deeplab", "iterations", 0), with(t, "deeplab", "spatial_weight", 0, "bilateral_weight", 0)} {
		if r := mustRefine(t, s.input(), p, Outputs{}); !slices.Equal(r.Labels, s.argmax()) || r.Changed != 0 {
			t.Error("without a CRF the result is not the argmax")
		}
	}
	for _, name := range PresetNames() {
		for _, c := range []struct {
			in   Input
			want []field.Label
		}{
			{Input{Image: field.FromSlice([]uint8{1, 2, 3}, 1, 1, 3), Scores: field.FromSlice([]float32{-1, 3, 0}, 3, 1, 1)}, []field.Label{1}},
			{Input{Image: field.FromSlice([]uint8{0, 0, 0, 200, 200}, 1, 5), Scores: field.FromSlice([]float32{-9, -9, -9, 9, 9}, 1, 5)}, []field.Label{0, 0, 0, 1, 1}},
			{Input{Image: field.FromSlice([]uint8{0, 9, 200, 50}, 2, 2), Scores: field.FromSlice([]uint8{7, 7, 255, 7}, 2, 2)}, []field.Label{7, 7, 7, 7}},
		} {
			if r := mustRefine(t, c.in, with(t, name), Outputs{Probs: true}); !slices.Equal(r.Labels, c.want) {
				t.Errorf("%s: got %v, want %v", name, r.Labels, c.want)
			}
		}
	}
}

func TestExtremeScoresGiveFiniteResults(t *testing.T) {
	s := newScene(field.Shape{30, 40}, 3, 3)
	for _, worst := range []float32{-1e4, float32(math.Inf(-1))} {
		for i := range s.logits.Data {
			if s.logits.Data[i] = worst; int(s.truth[i%1200]) == i/1200 {
				s.logits.Data[i] = 1e4
			}
		}
		for _, name := range PresetNames() {
			r := mustRefine(t, s.input(), with(t, name), Outputs{Probs: true, Energy: true})
			if !slices.Equal(r.Labels, s.truth) || math.IsNaN(r.Energy) || slices.ContainsFunc(r.Probs.Data, func(p float32) bool { return !(p >= 0 && p <= 1.0001) }) {
				t.Errorf("%s went wrong on logits of %v", name, worst)
			}
		}
	}
}

func TestHardLabelsKeepTheirIDs(t *testing.T) {
	s := newScene(field.Shape{70, 90}, 3, 3)
	ids, given, want := []field.Label{0, 15, 1000}, s.argmax(), slices.Clone(s.truth)
	for i := range given {
		if given[i], want[i] = ids[given[i]], ids[want[i]]; i%7 == 0 {
			given[i] = 9999
		}
	}
	r := mustRefine(t, Input{Image: s.image.Array(), Scores: field.FromSlice(given, 70, 90)}, with(t, "mask", "ignore", 9999), Outputs{Probs: true})
	if agreement(r.Labels, want) < 0.99 || !slices.Equal(r.Meaning.IDs, ids) || r.Probs.Channels != 3 {
		t.Errorf("accuracy %.3f with ids %v", agreement(r.Labels, want), r.Meaning.IDs)
	}
}

func TestOver256Labels(t *testing.T) {
	s := newScene(field.Shape{20, 20}, 3, 300)
	for i := range 400 {
		s.logits.Plane(299)[i] = 20
	}
	if r := mustRefine(t, s.input(), Default(), Outputs{}); r.Labels[17] != 299 || r.After[299] != 400 {
		t.Errorf("got label %d", r.Labels[17])
	}
}

func TestVanishedClassesAreReportedAndPinsKeepThem(t *testing.T) {
	given, pins := make([]uint8, 400), slices.Repeat([]int8{-1}, 400)
	given[210], pins[210] = 9, 9
	in := Input{Image: field.FromSlice(make([]uint8, 400), 20, 20), Scores: field.FromSlice(given, 20, 20)}
	if r := mustRefine(t, in, with(t, "mask"), Outputs{}); !slices.Equal(r.Vanished, []field.Label{9}) || !slices.Equal(r.Before, []int{399, 1}) {
		t.Errorf("vanished: %v, of %v", r.Vanished, r.Before)
	}
	in.Pins = new(field.FromSlice(pins, 20, 20))
	for _, p := range []Params{with(t, "mask"), with(t, "mask", "decide", "iou"), with(t, "mask", "solver", "admm")} {
		if r := mustRefine(t, in, p, Outputs{}); r.Labels[210] != 9 || r.Vanished != nil {
			t.Errorf("%s, %s: the pinned pixel is %d", p.Solver, p.Decide, r.Labels[210])
		}
	}
}

func TestNoDataNeitherVotesNorChanges(t *testing.T) {
	for _, p := range []Params{with(t, "pydensecrf"), with(t, "frank-wolfe"), with(t, "deeplab", "decide", "iou", "balance", 0.3)} {
		p.NoData = new(-1.0)
		s := newScene(field.Shape{60, 60}, 3, 3)
		const missing = 20 * 60
		for band := range 3 {
			copy(s.image.Plane(band), slices.Repeat([]float32{-1}, missing))
		}
		r := mustRefine(t, s.input(), p, Outputs{})
		if !slices.Equal(r.Labels[:missing], s.argmax()[:missing]) {
			t.Errorf("%s, %s: pixels without data changed", p.Solver, p.Decide)
		}
		copy(s.logits.Plane(2), slices.Repeat([]float32{50}, missing))
		s.logits.Data[5] = float32(math.NaN())
		in, valid := s.input(), slices.Concat(make([]bool, missing), slices.Repeat([]bool{true}, 3600-missing))
		in.Valid, p.NoData = new(field.FromSlice(valid, 60, 60)), nil
		if other := mustRefine(t, in, p, Outputs{}); !slices.Equal(other.Labels[missing:], r.Labels[missing:]) {
			t.Errorf("%s, %s: pixels without data voted", p.Solver, p.Decide)
		}
	}
}

func TestCompatibilityFormsAgree(t *testing.T) {
	in := newScene(field.Shape{40, 50}, 3, 2).input()
	for _, balance := range []float64{0, 0.5} {
		want := mustRefine(t, in, with(t, "deeplab", "balance", balance), Outputs{Probs: true})
		for _, form := range []string{"-2,-2", "[[-2,0],[0,-2]]"} {
			got := mustRefine(t, in, with(t, "deeplab", "balance", balance, "bilateral_weight", 2, "bilateral_compatibility", form), Outputs{Probs: true})
			if d := largestDifference(got.Probs, want.Probs); !(d < 2e-3) {
				t.Errorf("%s differs from Potts by %v", form, d)
			}
		}
	}
}

func TestSettingsMustSuitTheInput(t *testing.T) {
	in := newScene(field.Shape{10, 12}, 3, 4).input()
	for name, value := range map[string]string{"spatial_sigma": "1,2,3", "bilateral_color_sigma": "1,2", "spatial_compatibility": "1,2"} {
		_, err := Refine(t.Context(), in, with(t, "deeplab", name, value), Outputs{})
		wantError(t, err, ErrSetting, name)
	}
	_, err := Refine(t.Context(), in, Params{}, Outputs{})
	wantError(t, err, ErrSetting, "Preset")
	_, err = Refine(t.Context(), Input{}, Default(), Outputs{})
	wantError(t, err, field.ErrInput, "missing")
	_, err = Refine(t.Context(), in, Default(), Outputs{LabelBuffer: make([]field.Label, 5)})
	wantError(t, err, ErrSetting, "expected 120")
}

func TestOutputsGoWhereTheyAreAskedFor(t *testing.T) {
	in, p := newScene(field.Shape{30, 40}, 3, 4).input(), with(t, "deeplab")
	labels, probs := make([]field.Label, 1200), make([]float32, 4800)
	r := mustRefine(t, in, p, Outputs{LabelBuffer: labels, ProbBuffer: probs, Energy: true, Trace: true})
	if &r.Labels[0] != &labels[0] || &r.Probs.Data[0] != &probs[0] || len(r.Trace) != 11 {
		t.Fatal("the buffers were not used, or the trace is missing")
	}
	if last := r.Trace[10].Discrete; math.Abs(r.Energy-last) > 1e-3*math.Abs(last) {
		t.Errorf("energy is %v, and the trace ends at %v", r.Energy, last)
	}
	if plain := mustRefine(t, in, p, Outputs{}); plain.Probs != nil || agreement(plain.Labels, labels) < 0.999 {
		t.Error("labels alone differ")
	}
}

func TestPreparedEqualsRefineAndKeepsKernels(t *testing.T) {
	s := newScene(field.Shape{50, 60}, 3, 4)
	settings := []Params{with(t, "deeplab"), with(t, "deeplab", "bilateral_weight", 9, "temperature", 2), with(t, "deeplab", "bilateral_sigma", 10)}
	var wanted []*Result
	for _, p := range settings {
		wanted = append(wanted, mustRefine(t, s.input(), p, Outputs{Probs: true}))
	}
	prepared := Prepare(s.input())
	defer prepared.Close()
	clear(s.image.Data)
	var group sync.WaitGroup
	for i, p := range settings {
		group.Go(func() {
			got, err := prepared.Refine(t.Context(), s.logits.Array(), nil, p, Outputs{Probs: true})
			if err != nil || !slices.Equal(got.Probs.Data, wanted[i].Probs.Data) {
				t.Errorf("settings %d differ; error %v", i, err)
			}
		})
	}
	group.Wait()
	// Only a kernel that was kept still knows the image's edges.
	copy(prepared.in.Image.Data, field.FromSlice(slices.Repeat([]float32{100}, len(s.image.Data))).Data)
	if got, err := prepared.Refine(t.Context(), s.logits.Array(), nil, settings[2], Outputs{Probs: true}); err != nil || !slices.Equal(got.Probs.Data, wanted[2].Probs.Data) {
		t.Errorf("the kernels were built again; error %v", err)
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Refine(ctx, newScene(field.Shape{30, 40}, 3, 4).input(), Default(), Outputs{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheDefaultMendsHardLabelsHoweverManyThereAre(t *testing.T) {
	for _, grid := range []field.Shape{{48, 48}, {12, 48, 48}} {
		for _, classes := range []int{4, 150} {
			s := newScene(grid, 1, 4)
			labels := slices.Clone(s.truth)
			for i := 0; i < len(labels); i += 11 {
				labels[i] = (labels[i] + 1) % 4
			}
			in := Input{Image: s.image.Array(), Scores: field.FromSlice(labels, append([]int{1}, grid...)...)}
			r := mustRefine(t, in, with(t, "default", "classes", classes, "kind", "labels", "label_axis", "first"), Outputs{})
			if share := agreement(r.Labels, s.truth); share < 0.99 {
				t.Errorf("%v with %d classes: %.3f of the pixels are right", grid, classes, share)
			}
		}
	}
}

func TestTheDefaultIsTheSameInAnyUnitOfSpacing(t *testing.T) {
	in := newScene(field.Shape{40, 40}, 3, 3).input()
	want := mustRefine(t, in, Default(), Outputs{})
	got := mustRefine(t, in, with(t, "default", "spacing", 1.0/8192), Outputs{})
	if !slices.Equal(got.Labels, want.Labels) {
		t.Errorf("only %.3f of the pixels agree", agreement(got.Labels, want.Labels))
	}
}

func TestStrengthAndNoIterationsLeaveTheScoresAsTheyAre(t *testing.T) {
	s := newScene(field.Shape{70, 90}, 3, 4)
	for _, name := range PresetNames() {
		changed := func(pairs ...any) int { return mustRefine(t, s.input(), with(t, name, pairs...), Outputs{}).Changed }
		if off, unsolved := changed("strength", 0), changed("iterations", 0); off+unsolved > 0 {
			t.Errorf("%s: %d pixels change at a strength of 0, and %d without iterations", name, off, unsolved)
		}
		if weak, full := changed("strength", 0.1), changed(); weak == 0 || weak >= full {
			t.Errorf("%s: %d pixels change at a strength of 0.1, and %d at 1", name, weak, full)
		}
	}
	if r := mustRefine(t, s.input(), with(t, "default", "spatial_weight", 0, "bilateral_weight", 0), Outputs{}); r.Changed > 0 {
		t.Errorf("without its kernels the default changes %d pixels", r.Changed)
	}
}

func TestAFileOfVersion1KeepsTheDefaultOfItsTime(t *testing.T) {
	for _, text := range []string{"version = 1\niterations = 7", "version = 1\npreset = 'default'\niterations = 7"} {
		p, err := ParseTOML([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		rewritten, _ := p.TOML("")
		reread, _ := ParseTOML(rewritten)
		want := with(t, "deeplab", "spatial_sigma", 2.5, "spatial_weight", 1.6, "bilateral_sigma", 70, "bilateral_color_sigma", 4,
			"bilateral_weight", 2.6, "balance", 0.26, "min_peak", 0.6, "thin_width", 4, "iterations", 7)
		if !reflect.DeepEqual(p.Fixed(), want) || !reflect.DeepEqual(reread, p) {
			t.Errorf("%q gives %+v, and once rewritten %+v", text, p.Fixed(), reread)
		}
	}
}
