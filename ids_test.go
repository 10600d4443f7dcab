package crfine

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/crfine/crfine/field"
)

// instances returns a picture of boxes of random colours, and a map of their numbers
// that is a pixel off along each axis. name turns a box's number into its id.
func instances(grid field.Shape, side int, name func(box int) int32) (Input, []int32) {
	random, n := rand.New(rand.NewPCG(3, 3)), grid.Pixels()
	boxAt := func(i, shift int) (box int) {
		for _, extent := range slices.Backward(grid) {
			box, i = box*(extent/side)+max(i%extent-shift, 0)/side, i/extent
		}
		return box
	}
	image, colours, ids := field.New(grid, 3), map[[2]int]float32{}, make([]int32, n)
	for i := range image.Data {
		key := [2]int{boxAt(i%n, 0), i / n}
		if colours[key] == 0 {
			colours[key] = float32(1 + random.IntN(255))
		}
		image.Data[i], ids[i%n] = colours[key], name(boxAt(i%n, 1))
	}
	return Input{Image: image.Array(), Scores: field.FromSlice(ids, grid...)}, ids
}

func numbered(box int) int32 { return int32(300 + 2*box) }

// snapping has kernels that are strong enough to move a border between small instances.
func snapping(t *testing.T, pairs ...any) Params {
	t.Helper()
	strong := []any{"kind", "labels", "spatial_sigma", 1, "bilateral_sigma", 4, "bilateral_color_sigma", 10, "bilateral_weight", 20, "iterations", 3}
	return with(t, "deeplab", append(strong, pairs...)...)
}

func TestSharedChannelsAgreeWithOneForEachID(t *testing.T) {
	grid := field.Shape{102, 108}
	flat, _ := instances(grid, 6, numbered)
	volume, _ := instances(field.Shape{12, 36, 44}, 4, numbered)
	onGround, _ := instances(field.Shape{120, 144}, 6, func(box int) int32 { return numbered(box) * int32(min(box%3, 1)) })
	inPieces, _ := instances(field.Shape{144, 144}, 6, func(box int) int32 { return numbered(box % 263) })
	holed, ids := instances(grid, 6, numbered)
	pins, valid := slices.Repeat([]int32{-1}, len(ids)), slices.Repeat([]uint8{1}, len(ids))
	for i := range ids {
		if i%41 < 2 {
			ids[i] = -1
		}
		if i%97 == 0 {
			pins[i] = []int32{7, numbered(5), numbered(200)}[i%3]
		}
		if i%108 > 100 {
			valid[i] = 0
		}
	}
	pinned, masked, coarse := flat, holed, flat
	pinned.Pins, masked.Valid = new(field.FromSlice(pins, grid...)), new(field.FromSlice(valid, grid...))
	coarse.Scores = coarse.Scores.Every([]int{2, 2})
	for name, c := range map[string]struct {
		in Input
		p  Params
	}{
		"flat":         {flat, snapping(t)},
		"volume":       {volume, snapping(t, "spacing", []float64{1, 1, 1}, "bilateral_sigma", 2, "bilateral_weight", 30)},
		"on a ground":  {onGround, snapping(t)},
		"in pieces":    {inPieces, snapping(t)},
		"unknown":      {holed, snapping(t)},
		"without data": {masked, snapping(t, "ignore", 3)},
		"pins":         {pinned, snapping(t)},
		"coarse":       {coarse, snapping(t)},
		"in a box":     {coarse, snapping(t, "score_box", []float64{0, 0, 96, 102})},
		"absent ids":   {flat, snapping(t, "classes", 1000, "temperature", 1.5)},
		"balance":      {flat, snapping(t, "balance", 0.3, "min_peak", 0.6)},
		"default":      {flat, with(t, "default", "kind", "labels", "detail_width", 0, "bilateral_sigma", 4, "bilateral_weight", 40)},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := Inspect(t.Context(), c.in, c.p)
			if err != nil || !plan.SharesChannels(Outputs{}) {
				t.Fatalf("the ids share no channels; error %v", err)
			}
			shared, exact := mustRefine(t, c.in, c.p, Outputs{}), mustRefine(t, c.in, c.p, Outputs{Probs: true})
			if same := agreement(shared.Labels, exact.Labels); same < 0.999 || exact.Changed < len(exact.Labels)/20 {
				t.Errorf("%.3f%% of the pixels agree, and %d changed", 100*same, exact.Changed)
			}
			differ := len(exact.Labels) / 1000
			if !slices.Equal(shared.Before, exact.Before) || len(shared.After) != len(exact.After) || max(shared.Changed-exact.Changed, exact.Changed-shared.Changed) > differ {
				t.Errorf("%d pixels changed, and not %d, or the counts of the ids differ", shared.Changed, exact.Changed)
			}
			for i := 0; c.in.Pins != nil && i < len(pins); i++ {
				if pins[i] >= 0 && int32(shared.Labels[i]) != pins[i] {
					t.Fatalf("pixel %d is pinned to %d, and got %d", i, pins[i], shared.Labels[i])
				}
			}
		})
	}
}

func TestManyIDsFitASmallBudget(t *testing.T) {
	skipIfShort(t)
	in, _ := instances(field.Shape{480, 540}, 6, numbered)
	whole, tiled := mustRefine(t, in, snapping(t), Outputs{}), mustRefine(t, in, snapping(t, "memory", "100MiB"), Outputs{})
	if same := agreement(whole.Labels, tiled.Labels); tiled.Tiles < 2 || same < 0.999 || !slices.Equal(whole.Before, tiled.Before) {
		t.Errorf("%d tiles agree with the whole on %.3f%% of the pixels", tiled.Tiles, 100*same)
	}
	if one := mustRefine(t, in, snapping(t, "threads", 1), Outputs{}); !slices.Equal(one.Labels, whole.Labels) {
		t.Error("the result depends on the number of threads")
	}
	if _, err := Refine(t.Context(), in, snapping(t, "memory", "100MiB"), Outputs{Probs: true}); !errors.Is(err, ErrMemory) {
		t.Errorf("asking for a probability for each id gave error %v; want a refusal", err)
	}
}

func TestDefaultKeepsThousandsOfIDs(t *testing.T) {
	in, ids := instances(field.Shape{200, 300}, 5, numbered)
	r := mustRefine(t, in, Default(), Outputs{})
	if len(r.Vanished) > 0 || r.Changed > len(ids)/2 || len(r.After) != 2400 {
		t.Errorf("%d of %d ids vanished, and %d pixels changed", len(r.Vanished), len(r.After), r.Changed)
	}
}

func TestCrowdedIDsGetMoreChannels(t *testing.T) {
	in, ids := instances(field.Shape{60, 60}, 1, numbered)
	r := mustRefine(t, in, snapping(t, "iterations", 0), Outputs{})
	if !slices.EqualFunc(r.Labels, ids, func(got field.Label, id int32) bool { return int32(got) == id }) {
		t.Error("with no iterations, a map with an id for each pixel did not stay as it was")
	}
	_, err := Refine(t.Context(), in, snapping(t, "memory", "32MiB", "spatial_sigma", 10), Outputs{})
	wantError(t, err, ErrMemory, "lie near one another")
}
