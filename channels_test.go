package crfine

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/input"
)

// sigmoids returns a scene whose logits are each an object's own, and pass 0 where it lies.
func sigmoids(grid field.Shape, channels int) scene {
	s := newScene(grid, 3, channels+1)
	s.logits = mapped(&field.Field{Shape: grid, Channels: channels, Data: s.logits.Data[grid.Pixels():]}, func(z float64) float64 { return 2*z - 2 })
	return s
}

func mapped(f *field.Field, by func(float64) float64) *field.Field {
	out := field.New(f.Shape, f.Channels)
	for i, v := range f.Data {
		out.Data[i] = float32(by(float64(v)))
	}
	return out
}

func sigmoid(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

func threshold(z float64) float64 { return max(0, math.Copysign(1, z)) }

func TestEachMultilabelMaskIsThatOfItsChannelAlone(t *testing.T) {
	s := sigmoids(field.Shape{60, 77}, 5)
	copy(s.logits.Plane(3), mapped(s.logits, func(float64) float64 { return -9 }).Data) // a channel that finds nothing
	cases := map[string]Params{
		"line search":   with(t, "deeplab", "solver", "efw", "step_rule", "line-search"),
		"stops early":   with(t, "deeplab", "tolerance", 1e-3, "iterations", 30),
		"pgm":           with(t, "frank-wolfe", "solver", "pgm"),
		"admm":          with(t, "frank-wolfe", "solver", "admm"),
		"dice":          with(t, "default", "decide", "dice"),
		"a matrix":      with(t, "deeplab", "spatial_compatibility", "-1,0.2;0.2,-2"),
		"no iterations": with(t, "default", "iterations", 0),
	}
	for _, name := range PresetNames() {
		cases[name] = with(t, name)
	}
	for name, p := range cases {
		forms := map[field.Kind]*field.Field{field.Logits: s.logits}
		if name == "default" || name == "mask" {
			forms[field.Probs], forms[field.Labels] = mapped(s.logits, sigmoid), mapped(s.logits, threshold)
		}
		for kind, scores := range forms {
			p.Kind, p.Multilabel, p.Classes = field.Auto, true, 0
			all := mustRefine(t, Input{Image: s.image.Array(), Scores: scores.Array()}, p, Outputs{Probs: true})
			if p.Kind, p.Multilabel, p.Classes = kind, false, 2; all.Meaning.Kind != kind {
				t.Errorf("%s were read as %s", kind, all.Meaning.Kind)
			}
			for k, mask := range slices.Collect(slices.Chunk(all.Labels, 60*77)) {
				alone := mustRefine(t, Input{Image: s.image.Array(), Scores: field.FromSlice(scores.Plane(k), 60, 77)}, p, Outputs{Probs: true})
				var apart float64
				for i, q := range alone.Probs.Plane(1) {
					apart += math.Abs(float64(q-all.Probs.Plane(k)[i])) / (60 * 77)
				}
				if same := agreement(mask, alone.Labels); same < 0.999 || apart > 1e-3 || all.Before[k] != alone.Before[1] {
					t.Errorf("%s on %s, channel %d: %.4f of the pixels agree, and probabilities differ by %.2g", name, kind, k, same, apart)
				}
			}
		}
	}
}

func TestMultilabelInTilesAndInGroups(t *testing.T) {
	skipIfShort(t)
	for _, c := range []struct {
		scene  scene
		decide string
	}{{sigmoids(field.Shape{300, 400}, 3), "dice"}, {sigmoids(field.Shape{30, 60, 70}, 2), "argmax"}, {sigmoids(field.Shape{200, 260}, mostInLockstep+2), "argmax"}} {
		p := narrow(t, "multilabel", true, "decide", c.decide, "bilateral_sigma", 2, "label_axis", "first", "band_axis", "first")
		whole := mustRefine(t, c.scene.input(), p, Outputs{})
		plan, err := Inspect(t.Context(), c.scene.input(), p)
		if err != nil {
			t.Fatal(err)
		}
		n, last := len(c.scene.truth), len(plan.Channels)-1
		all, err := plan.tiler(c.scene.input(), whole.Shape.All(), Outputs{})
		if err != nil {
			t.Fatal(err)
		}
		if alone, err := all.channel(last).whole(t.Context(), nil, Outputs{}); err != nil || agreement(alone.Labels, whole.Labels[last*n:]) < 0.999 {
			t.Errorf("%v: the last channel differs from its own plan's: %v", whole.Shape, err)
		}
		tiled := whole
		for p.Memory = plan.Memory(Outputs{Probs: true}); tiled.Tiles == 1; {
			p.Memory = p.Memory * 3 / 4
			tiled = mustRefine(t, c.scene.input(), p, Outputs{Probs: true})
		}
		if same := agreement(tiled.Labels, whole.Labels); same < 0.999 || !slices.Equal(tiled.Before, whole.Before) {
			t.Errorf("%v in %d tiles: %.4f of the pixels agree, and the input's areas are %v, not %v", whole.Shape, tiled.Tiles, same, tiled.Before, whole.Before)
		}
	}
}

func TestBackgroundIsWhereNoChannelPasses(t *testing.T) {
	s := sigmoids(field.Shape{50, 72}, 3)
	planes := func(level float32) scene { // the same scores, with a channel for the background
		return scene{s.image, &field.Field{Shape: s.logits.Shape, Channels: 4, Data: append(slices.Repeat([]float32{level}, 50*72), s.logits.Data...)}, s.truth}
	}
	for name, c := range map[string]struct {
		scores     *field.Field
		background float64
		like       scene
	}{
		"logits":          {s.logits, 0.5, planes(0)},
		"logits, from 0":  {s.logits, 0, planes(0)},
		"logits, warily":  {s.logits, sigmoid(1), planes(1)},
		"sigmoids":        {mapped(s.logits, sigmoid), sigmoid(-1), planes(-1)},
		"activation maps": {mapped(s.logits, math.Exp), math.E, planes(1)},
	} {
		in, p := Input{Image: s.image.Array(), Scores: c.scores.Array()}, with(t, "default", "background", c.background)
		if same := agreement(mustRefine(t, in, p, Outputs{}).Labels, mustRefine(t, c.like.input(), Default(), Outputs{}).Labels); same < 0.999 {
			t.Errorf("%s: %.4f of the pixels are as with a channel for the background", name, same)
		}
		if same := agreement(mustRefine(t, in, with(t, "deeplab", "background", c.background, "iterations", 0), Outputs{}).Labels, c.like.argmax()); same < 1 {
			t.Errorf("%s: without a CRF, %.4f of the pixels have the strongest channel that passes", name, same)
		}
	}

	ids, stack := planes(0).argmax(), make([]uint8, 3*50*72)
	for i, id := range ids {
		if id > 0 {
			stack[int(id-1)*len(ids)+i] = 255
		}
	}
	want := mustRefine(t, Input{Image: s.image.Array(), Scores: field.FromSlice(ids, 50, 72)}, with(t, "mask"), Outputs{})
	got := mustRefine(t, Input{Image: s.image.Array(), Scores: field.FromSlice(stack, 3, 50, 72)}, with(t, "mask", "background", 0.5), Outputs{})
	if same := agreement(got.Labels, want.Labels); same < 0.999 || got.Changed == 0 {
		t.Errorf("a stack of masks: %.4f of the pixels are as for the map of their ids, and %d changed", same, got.Changed)
	}
}

func TestIDsNameTheChannels(t *testing.T) {
	s := sigmoids(field.Shape{50, 72}, 3)
	in := s.input()
	pins := slices.Repeat([]int16{-1}, 50*72)
	pins[0] = 7
	plain := mustRefine(t, in, with(t, "deeplab", "background", 0.5), Outputs{})
	in.Pins = new(field.FromSlice(pins, 50, 72))
	named := mustRefine(t, in, with(t, "deeplab", "background", 0.5, "ids", "255,7,255"), Outputs{})
	for i, label := range plain.Labels {
		plain.Labels[i] = []field.Label{0, 255, 7, 255}[label]
	}
	if same := agreement(named.Labels, plain.Labels); same < 0.999 || named.Labels[0] != 7 || input.HighestID(named.Meaning) != 255 {
		t.Errorf("%.4f of the pixels have their channel's id, and the one pinned to 7 has %d", same, named.Labels[0])
	}
	competing := mustRefine(t, s.input(), with(t, "deeplab", "ids", []int{9, 4, 300}), Outputs{})
	if found := slices.Compact(slices.Sorted(slices.Values(competing.Labels))); !slices.Equal(found, []field.Label{4, 9, 300}) {
		t.Errorf("without a background the labels are %v", found)
	}
}

func TestMistakesWithIndependentChannels(t *testing.T) {
	s := sigmoids(field.Shape{30, 40}, 3)
	probs, maps := mapped(s.logits, sigmoid).Array(), mapped(s.logits, math.Exp).Array()
	for _, c := range []struct {
		scores   field.Array
		settings []any
		class    error
		phrase   string
	}{
		{probs, nil, field.ErrInput, "background"},
		{probs, nil, field.ErrInput, "multilabel"},
		{probs, []any{"background", -1}, ErrSetting, "background is -1"},
		{probs, []any{"background", 0.5, "ids", "0,1,2,3"}, field.ErrInput, "ids lists 4 labels"},
		{probs, []any{"background", 0.5, "kind", "labels"}, field.ErrInput, "to be masks"},
		{probs, []any{"multilabel", true, "candidates", 3}, ErrSetting, "a channel alone"},
		{maps, []any{"multilabel", true}, field.ErrInput, "set background"},
		{s.logits.Array(), []any{"background", 50}, field.ErrInput, "a probability below 1"},
		{s.logits.Array(), []any{"background", 0.5, "kind", "probs"}, field.ErrInput, "are they logits?"},
		{field.FromSlice(s.truth, 30, 40), []any{"ids", 3}, field.ErrInput, "has its own ids"},
	} {
		_, err := Refine(t.Context(), Input{Image: s.image.Array(), Scores: c.scores}, with(t, "default", c.settings...), Outputs{})
		wantError(t, err, c.class, c.phrase)
	}
}

func BenchmarkMultilabel(b *testing.B) {
	s := sigmoids(field.Shape{375, 500}, 8)
	for _, channels := range []int{1, 8} {
		b.Run(fmt.Sprint(channels, " channels"), func(b *testing.B) {
			in := Input{Image: s.image.Array(), Scores: field.FromSlice(s.logits.Data[:channels*375*500], channels, 375, 500)}
			for b.Loop() {
				mustRefine(b, in, with(b, "default", "multilabel", channels > 1), Outputs{})
			}
		})
	}
}
