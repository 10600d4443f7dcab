package crfine

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/crfine/crfine/field"
)

func narrow(t *testing.T, pairs ...any) Params {
	t.Helper()
	return with(t, "deeplab", append([]any{"bilateral_sigma", 6, "bilateral_weight", 3, "iterations", 3}, pairs...)...)
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs images that are large enough to tile")
	}
}

func TestTilesAgreeWithTheWhole(t *testing.T) {
	skipIfShort(t)
	flat, volume := newScene(field.Shape{400, 500}, 3, 4), newScene(field.Shape{40, 70, 80}, 1, 2)
	for i := range flat.image.Data { // a range that is stretched, and differs from tile to tile
		flat.image.Data[i] = 9*flat.image.Data[i] + float32(i%500) - 700
	}
	coarse, hard, filed := flat.input(), flat.input(), flat.input()
	coarse.Scores = coarse.Scores.Every([]int{4, 4})
	labels := flat.argmax()
	copy(labels, slices.Repeat([]field.Label{77}, 10000)) // an id that most tiles lack
	hard.Scores = field.FromSlice(labels, 400, 500)
	noisy := flat.input()
	noisy.Scores = field.FromSlice(slices.Clone(flat.logits.Plane(1)), 400, 500)
	noisy.Scores.Slope, noisy.Scores.Intercept = 1, -1
	filed.Scores.File, filed.Scores.Data = bytes.NewReader(filed.Scores.Data), nil
	for name, c := range map[string]struct {
		in Input
		p  Params
	}{
		"in a file":               {filed, narrow(t)},
		"coarse":                  {coarse, narrow(t)},
		"hard labels":             {hard, narrow(t)},
		"iou":                     {flat.input(), narrow(t, "decide", "iou", "balance", 0.3)},
		"dice, one noisy channel": {noisy, narrow(t, "decide", "dice")},
		"volume":                  {volume.input(), narrow(t, "bilateral_sigma", 2)},
	} {
		t.Run(name, func(t *testing.T) {
			whole := mustRefine(t, c.in, c.p, Outputs{Probs: true})
			c.p.Memory = map[int]Bytes{2: 52 << 20, 3: 72 << 20}[len(whole.Shape)]
			tiled := mustRefine(t, c.in, c.p, Outputs{Probs: true})
			if got := agreement(tiled.Labels, whole.Labels); got < 0.999 || tiled.Tiles < 2 || whole.Tiles != 1 || !slices.Equal(tiled.Before, whole.Before) {
				t.Errorf("%d tiles agree on %.4f", tiled.Tiles, got)
			}
			if d := largestDifference(tiled.Probs, whole.Probs); !(d < 0.1) {
				t.Errorf("probabilities differ by %v", d)
			}
		})
	}
}

func TestASinkSeesEveryPixelOnce(t *testing.T) {
	in := newScene(field.Shape{200, 250}, 3, 4).input()
	for _, memory := range []string{"35MiB", "1GiB"} {
		p := narrow(t, "memory", memory)
		want, got := mustRefine(t, in, p, Outputs{LabelBuffer: make([]field.Label, 50000)}), make([]field.Label, 50000)
		pixels, seen, reported := 0, 0, 0
		summary := mustRefine(t, in, p, Outputs{
			Progress: func(done, _ int) { reported = done },
			Sink: func(tile Tile, r *Result) error {
				paste(got, r.Labels, want.Shape, tile.Core)
				pixels, seen = pixels+len(r.Labels), seen+1
				return nil
			},
		})
		if !slices.Equal(got, want.Labels) || pixels != len(got) || summary.Labels != nil || summary.Changed != want.Changed || summary.Tiles != want.Tiles || reported != seen || (want.Tiles > 1) != (memory != "1GiB") {
			t.Errorf("within %s the sink saw %d pixels in %d tiles, and %d were reported", memory, pixels, seen, reported)
		}
	}
}

func TestAPlanTravelsAsJSON(t *testing.T) {
	skipIfShort(t)
	s := newScene(field.Shape{300, 320}, 3, 4)
	in, p := s.input(), narrow(t, "decide", "iou", "nodata", "nan", "memory", "64MiB")
	in.Scores = in.Scores.Every([]int{2, 2})
	layout, err := p.Match(in.Image.Shape, in.Scores.Shape, nil)
	if err != nil {
		t.Fatal(err)
	}
	step := field.SampleStep(layout.Grid, field.SamplePixels)
	sample := Input{Image: in.Image.Every(step), Scores: in.Scores.Every(step)}
	made, err := NewPlan(t.Context(), layout, sample, p)
	if err != nil {
		t.Fatal(err)
	}
	tiles, err := made.Tiles(t.Context(), Input{}, Outputs{})
	if err != nil || len(tiles) < 2 {
		t.Fatal(len(tiles), err)
	}
	_, err = made.RefineTile(t.Context(), tiles[0], in, Outputs{})
	wantError(t, err, ErrSetting, "Settle")
	if err := made.Settle(t.Context(), sample); err != nil {
		t.Fatal(err)
	}
	var plan Plan
	if text, err := json.Marshal(made); err != nil || json.Unmarshal(text, &plan) != nil {
		t.Fatal(err)
	}
	got := make([]field.Label, 300*320)
	for _, tile := range tiles {
		crops := Input{Image: in.Image.Crop(tile.Padded.Origin, tile.Padded.Shape), Scores: in.Scores.Crop(tile.Scores.Origin, tile.Scores.Shape)}
		r, err := plan.RefineTile(t.Context(), tile, crops, Outputs{})
		if err != nil {
			t.Fatal(err)
		}
		paste(got, r.Labels, layout.Grid, tile.Core)
	}
	p.Memory = 0
	if same := agreement(got, mustRefine(t, in, p, Outputs{}).Labels); same < 0.995 {
		t.Errorf("the windows agree with the whole on %.4f", same)
	}
	_, err = plan.RefineTile(t.Context(), tiles[0], in, Outputs{})
	wantError(t, err, field.ErrInput, "expected")
	_, err = plan.Tile(field.Window{Origin: []int{290, 0}, Shape: field.Shape{20, 20}})
	wantError(t, err, field.ErrInput, "within")
}

func TestAPatchOfNoiseIsCutUpFurther(t *testing.T) {
	skipIfShort(t)
	s, random := newScene(field.Shape{60, 6000}, 3, 4), rand.New(rand.NewPCG(1, 1))
	for i := range s.image.Data {
		if x := i % 6000; x > 1200 && x < 2800 {
			s.image.Data[i] = float32(random.IntN(256))
		}
	}
	p := narrow(t, "memory", "72MiB")
	plan, _ := Inspect(t.Context(), s.input(), p)
	planned, _ := plan.Tiles(t.Context(), s.input(), Outputs{Probs: true})
	r, whole := mustRefine(t, s.input(), p, Outputs{Probs: true}), mustRefine(t, s.input(), narrow(t), Outputs{Probs: true})
	if d := largestDifference(r.Probs, whole.Probs); r.Tiles <= len(planned) || agreement(r.Labels, whole.Labels) < 0.999 || !(d < 0.1) {
		t.Errorf("%d tiles were planned and %d used; probabilities differ by %v", len(planned), r.Tiles, d)
	}
}

func TestRefusalsGiveASizeThatIsEnough(t *testing.T) {
	skipIfShort(t)
	in := newScene(field.Shape{300, 300}, 3, 4).input()
	for _, want := range []Outputs{{}, {Energy: true}} {
		_, err := Refine(t.Context(), in, with(t, "deeplab", "iterations", 1, "bilateral_sigma", 10, "memory", "1MiB"), want)
		wantError(t, err, ErrMemory, "--memory")
		size := regexp.MustCompile(`needs (\d+ MiB)`).FindStringSubmatch(err.Error())[1]
		mustRefine(t, in, with(t, "deeplab", "iterations", 1, "bilateral_sigma", 10, "memory", size), want)
	}
	huge := Input{
		Image:  field.Array{DType: field.Uint8, Shape: []int{300000, 300000}, Strides: []int{0, 0}, Data: []byte{0}},
		Scores: field.FromSlice([]float32{-1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3, 4}, 3, 2, 2),
	}
	_, err := Refine(t.Context(), huge, with(t, "deeplab", "label_axis", "first", "memory", "2GiB"), Outputs{})
	wantError(t, err, ErrMemory, "needs 17")
}

func TestAHugeRasterIsPlannedWithinTheBudget(t *testing.T) {
	in := Input{
		Image:  field.Array{DType: field.Uint16, Shape: []int{4, 30000, 30000}, Strides: []int{0, 0, 0}, Data: []byte{0, 9}},
		Scores: field.Array{DType: field.Float32, Shape: []int{6, 30000, 30000}, Strides: []int{4, 0, 0}, Data: field.FromSlice([]float32{-1, 2, 3, 4, 5, 6}).Data},
	}
	plan, err := Inspect(t.Context(), in, with(t, "deeplab", "memory", "2GiB"))
	if err != nil {
		t.Fatal(err)
	}
	want := Outputs{Sink: func(Tile, *Result) error { return nil }}
	tiles, err := plan.Tiles(t.Context(), Input{}, want)
	work := 0
	for _, tile := range tiles {
		work += tile.Padded.Shape.Pixels()
		if room := plan.job(0, want).Room(tile.Padded.Shape.Pixels()); room < 512<<20 {
			t.Fatalf("a tile leaves its lattices %v", Bytes(room))
		}
	}
	if overlap := float64(work) / 9e8; err != nil || overlap < 1 || overlap > 1.7 {
		t.Errorf("margins multiply the work by %.2f; error %v", overlap, err)
	}
}

func BenchmarkRefine(b *testing.B) {
	s := newScene(field.Shape{375, 500}, 3, 21)
	for _, name := range []string{"default", "deeplab"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				mustRefine(b, s.input(), with(b, name), Outputs{})
			}
		})
	}
}
