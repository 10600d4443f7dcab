package field

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/crfine/crfine/internal/engine/vec"
)

var (
	grid     = Shape{13, 37}
	infinity = float32(math.Inf(1))
	nan      = float32(math.NaN())
)

func negLog(p float32) float32 { return float32(-math.Log(float64(p))) }

func TestEveryKindIsDetectedAndMeansTheSame(t *testing.T) {
	logits := randomField(1, grid, 4, -3, 3)
	probs := softmaxOf(logits)
	bytes, words := make([]uint8, len(probs.Data)), make([]uint16, len(probs.Data))
	for i, p := range probs.Data {
		bytes[i], words[i] = uint8(p*255+0.5), uint16(p*65535+0.5)
	}
	for name, c := range map[string]struct {
		scores    Array
		kind      Kind
		tolerance float32
	}{
		"logits":            {logits.Array(), Logits, 1e-5},
		"positive logits":   {mapped(logits, func(z float32) float32 { return z + 4 }).Array(), Logits, 1e-5},
		"log-probabilities": {mapped(probs, func(p float32) float32 { return -negLog(p) }).Array(), Logits, 1e-5},
		"probabilities":     {probs.Array(), Probs, 1e-5},
		"energies":          {mapped(probs, negLog).Array(), Energies, 1e-5},
		"8-bit softmax":     {FromSlice(bytes, 4, 13, 37), Probs, 1e-2},
		"16-bit softmax":    {FromSlice(words, 4, 13, 37), Probs, 1e-4},
		"labels last":       {logits.Array().view([]int{1, 2, 0}), Logits, 1e-5},
		"batch of one":      {logits.Array().view([]int{newAxis, 0, 1, 2}), Logits, 1e-5},
		"in a file":         {inFile(probs.Array()), Probs, 1e-5},
	} {
		t.Run(name, func(t *testing.T) {
			got, m := probsOn(t, grid, c.scores, Options{})
			if m.Kind != c.kind {
				t.Errorf("kind is %s, want %s", m.Kind, c.kind)
			}
			wantClose(t, got.Data, probs.Data, c.tolerance)
		})
	}
}

func TestNativeScoresAreNeitherCopiedNorWritten(t *testing.T) {
	logits := randomField(1, grid, 4, -3, 3)
	if s, _ := scoresOn(t, grid, logits.Array(), nil, Options{}); &s.values.Data[0] != &logits.Data[0] {
		t.Error("the scores were copied")
	}
	logits.Data[5] = -infinity
	if probsOn(t, grid, logits.Array(), Options{}); logits.Data[5] != -infinity {
		t.Error("the scores were written to")
	}
}

func TestTemperatureDividesLogits(t *testing.T) {
	logits := randomField(1, grid, 3, -3, 3)
	want := softmaxOf(mapped(logits, func(z float32) float32 { return z / 2 }))
	for _, f := range []*Field{logits, softmaxOf(logits), mapped(softmaxOf(logits), negLog)} {
		got, _ := probsOn(t, grid, f.Array(), Options{Temperature: 2})
		wantClose(t, got.Data, want.Data, 1e-5)
	}
}

func TestOneChannelIsTwoLabels(t *testing.T) {
	p, levels, deep := New(grid, 1), make([]uint8, grid.Pixels()), make([]uint16, grid.Pixels())
	for i := range levels {
		levels[i] = uint8(1 + i%254)
		p.Data[i], deep[i] = float32(levels[i])/255, 257*uint16(levels[i])
	}
	want := slices.Concat(mapped(p, func(p float32) float32 { return 1 - p }).Data, p.Data)
	for kind, forms := range map[Kind][]Array{
		Auto:  {p.Array(), FromSlice(p.Data, 13, 37), mapped(p, func(p float32) float32 { return negLog(1/p - 1) }).Array()},
		Probs: {FromSlice(levels, 13, 37), FromSlice(deep, 13, 37)},
	} {
		for _, scores := range forms {
			got, m := probsOn(t, grid, scores, Options{Kind: kind})
			if wantClose(t, got.Data, want, 1e-5); !m.OneChannel {
				t.Error("not marked as one channel")
			}
		}
	}
	picture := FromSlice(levels, 13, 37)
	picture.Grey = true
	got, _ := probsOn(t, grid, picture, Options{})
	wantClose(t, got.Data, want, 1e-5)
}

func TestAMapThatWasReadAsRGBIsRefused(t *testing.T) {
	for _, shape := range []Shape{{13, 37, 3}, {13, 37, 4}, {3, 13, 37}} {
		_, err := Match(shape, shape, Options{Kind: Labels})
		wantBadInput(t, err, "read as colours")
	}
	grey := randomField(1, grid, 1, 0, 1).Data
	_, err := scoresOn(t, grid, FromSlice(slices.Repeat(grey, 3), 3, 13, 37), nil, Options{Kind: Probs})
	wantBadInput(t, err, "read as RGB")
}

func TestActivationMapsAreNormalisedOnceNamed(t *testing.T) {
	maps := FromSlice([]float32{0.2, 0, 1, 0.6, 0, 1}, 2, 1, 3)
	_, err := scoresOn(t, Shape{1, 3}, maps, nil, Options{})
	wantBadInput(t, err, "--kind")
	s, _ := scoresOn(t, Shape{1, 3}, maps, nil, Options{Kind: Probs})
	wantClose(t, collect(t, s.Probabilities(), s.Shape).Data, []float32{0.25, 0.5, 0.5, 0.75, 0.5, 0.5}, 1e-6)
	wantClose(t, collect(t, s, s.Shape).Data[:1], []float32{negLog(0.25)}, 1e-6)
}

func TestExtremeScoresStayFinite(t *testing.T) {
	for _, scores := range [][]float32{{1, 0, 0, 1}, {0, -infinity, -infinity, 0}, {1e4, -1e4, -1e4, 1e4}, {infinity, -3e38, 0, 3e38}} {
		o := Options{LabelAxis: "first", ScoreScale: float64(oneIf(scores[0] == 1))}
		got, _ := probsOn(t, Shape{1, 2}, FromSlice(scores, 2, 1, 2), o)
		wantClose(t, got.Data, []float32{1, 0, 0, 1}, 1e-6)
		got, _ = probsOn(t, Shape{1, 8}, FromSlice(scores, 2, 1, 2), o)
		if b := boundsOf(got.Data); b.nan || got.Data[0] < 0.999 || got.Data[7] > 0.001 {
			t.Errorf("%v is enlarged to %v", scores, got.Data)
		}
	}
}

func TestFaultsAreGivenAPosition(t *testing.T) {
	const at = 7*37 + 30
	spoil := func(f *Field, v float32, channels ...int) Array {
		f = mapped(f, func(v float32) float32 { return v })
		for _, k := range channels {
			f.Plane(k)[at] = v
		}
		return f.Array()
	}
	logits := randomField(1, grid, 3, -3, 3)
	probs := softmaxOf(logits)
	for _, c := range []struct {
		scores Array
		kind   Kind
		want   string
	}{
		{spoil(logits, nan, 2), Auto, "NaN in channel 2"},
		{spoil(probs, nan, 1), Auto, "NaN in channel 1"},
		{spoil(randomField(1, grid, 1, 0, 1), nan, 0), Auto, "NaN"},
		{spoil(New(grid, 1), nan, 0), Labels, "NaN"},
		{spoil(logits, -infinity, 0, 1, 2), Auto, "every label impossible"},
		{spoil(probs, 0, 0, 1, 2), Auto, "every label impossible"},
		{spoil(logits, infinity, 0, 1, 2), Energies, "every label impossible"},
		{spoil(probs, -2, 1), Probs, "are they logits?"},
		{spoil(randomField(1, grid, 1, 0, 1), 3, 0), Probs, "are they logits?"},
	} {
		_, err := scoresOn(t, grid, c.scores, nil, Options{Kind: c.kind})
		wantBadInput(t, err, c.want, "row 7, column 30")
	}
}

func TestHardLabels(t *testing.T) {
	const third = 1.0 / 3
	for name, c := range map[string]struct {
		labels  Array
		options Options
		ids     []Label
		want    []float32
	}{
		"0 is a class and 255 unknown": {FromSlice([]uint8{0, 15, 255}, 1, 3), Options{}, []Label{0, 15}, []float32{0.7, 0.3, 0.5, 0.3, 0.7, 0.5}},
		"a 0/255 mask":                 {FromSlice([]uint8{0, 255, 255}, 1, 3), Options{}, []Label{0, 255}, []float32{0.7, 0.3, 0.3, 0.3, 0.7, 0.7}},
		"a bool mask":                  {FromSlice([]bool{false, true, true}, 1, 3), Options{Confidence: 0.9}, []Label{0, 1}, []float32{0.9, 0.1, 0.1, 0.1, 0.9, 0.9}},
		"negative is unknown":          {FromSlice([]int64{-100, 255, 300}, 1, 3), Options{}, []Label{255, 300}, []float32{0.5, 0.7, 0.3, 0.5, 0.3, 0.7}},
		"another ignore value":         {FromSlice([]uint8{0, 1, 255}, 1, 3), Options{Ignore: new(0)}, []Label{1, 255}, []float32{0.5, 0.7, 0.3, 0.5, 0.3, 0.7}},
		"stored as floats":             {FromSlice([]float64{0, 2, 2}, 1, 3), Options{}, []Label{0, 2}, []float32{0.7, 0.3, 0.3, 0.3, 0.7, 0.7}},
		"one label":                    {FromSlice([]uint8{4, 4, 255}, 1, 3), Options{}, []Label{4}, []float32{1, 1, 1}},
		"absent classes": {FromSlice([]uint8{0, 2, 255}, 1, 3), Options{Classes: 3}, []Label{0, 1, 2},
			[]float32{0.7, 0.15, third, 0.15, 0.15, third, 0.15, 0.7, third}},
	} {
		t.Run(name, func(t *testing.T) {
			got, m := probsOn(t, Shape{1, 3}, c.labels, c.options)
			if m.Kind != Labels || !slices.Equal(m.IDs, c.ids) {
				t.Errorf("got %s with ids %v, want %v", m.Kind, m.IDs, c.ids)
			}
			wantClose(t, got.Data, c.want, 1e-6)
		})
	}
	got, _ := probsOn(t, Shape{1, 4}, FromSlice([]uint8{3, 9}, 1, 2), Options{})
	if p := got.Plane(0); !(math.Abs(float64(p[0])-0.7) < 1e-6 && p[1] > 0.5 && p[2] < 0.5) {
		t.Errorf("coarse labels are enlarged to %v", p)
	}
}

func TestBadHardLabels(t *testing.T) {
	for phrase, c := range map[string]struct {
		labels  Array
		options Options
	}{
		"whole numbers": {FromSlice([]float32{0, 0.5}, 1, 2), Options{Kind: Labels}},
		"renumber":      {FromSlice([]int32{0, 70000}, 1, 2), Options{}},
		"classes is 2":  {FromSlice([]int32{0, 2}, 1, 2), Options{Classes: 2}},
		"chance":        {FromSlice([]int32{0, 2}, 1, 2), Options{Confidence: 0.5}},
		"unknown":       {FromSlice([]int32{-1, -1}, 1, 2), Options{}},
	} {
		_, err := scoresOn(t, Shape{1, 2}, c.labels, nil, c.options)
		wantBadInput(t, err, phrase)
	}
}

func TestPins(t *testing.T) {
	logits, line := FromSlice([]float32{1e4, 1e4, 1e4, -1, -1, -1}, 2, 1, 3), Shape{1, 3}
	s, err := scoresOn(t, line, logits, new(FromSlice([]int16{1, 255, -1}, 1, 3)), Options{})
	if err != nil {
		t.Fatal(err)
	}
	wantClose(t, collect(t, s.Probabilities(), line).Data, []float32{0, 1, 1, 1, 0, 0}, 1e-6)

	s, _ = scoresOn(t, line, FromSlice([]uint8{0, 0, 0}, 1, 3), new(FromSlice([]uint8{255, 7, 255}, 1, 3)), Options{})
	if !slices.Equal(s.IDs, []Label{0, 7}) || s.Pins[1] < 0 || s.Pins[0] >= 0 {
		t.Errorf("a pin with a new id gave ids %v", s.IDs)
	}
	_, err = scoresOn(t, line, logits, new(FromSlice([]int16{0, 0, 2}, 1, 3)), Options{})
	wantBadInput(t, err, "pins hold 2 at row 0, column 2")
	_, err = scoresOn(t, line, logits, new(FromSlice([]int16{0, 0, 0}, 3, 1)), Options{})
	wantBadInput(t, err, "pins has shape (3, 1)")
}

// interpolate is linear interpolation with half-pixel centres, from its definition.
func interpolate(plane []float32, coarse, fine Shape, at []int) float32 {
	if len(at) == 0 {
		return plane[0]
	}
	x := (float64(at[0])+0.5)*float64(coarse[0])/float64(fine[0]) - 0.5
	value := func(i float64) float32 {
		return interpolate(plane[min(max(int(i), 0), coarse[0]-1)*coarse[1:].Pixels():], coarse[1:], fine[1:], at[1:])
	}
	share := float32(x - math.Floor(x))
	return (1-share)*value(math.Floor(x)) + share*value(math.Floor(x)+1)
}

func TestAnyWindowIsResampledLikeTheWhole(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		fine := Shape(rapid.SliceOfN(rapid.IntRange(1, 25), 2, 3).Draw(t, "grid"))
		fine[len(fine)-1] *= rapid.SampledFrom([]int{1, 11}).Draw(t, "width")
		coarse, w := slices.Clone(fine), slices.Clone(fine).All()
		for axis, extent := range fine {
			coarse[axis] = rapid.IntRange(1, extent).Draw(t, "coarse")
			w.Origin[axis] = rapid.IntRange(0, extent-1).Draw(t, "origin")
			w.Shape[axis] = rapid.IntRange(1, extent-w.Origin[axis]).Draw(t, "extent")
		}
		energies, under := randomField(3, coarse, 3, -5, 5), Layout{Grid: fine, Coarse: coarse}.Under(w)
		part := part{Layout: Layout{Grid: fine, Coarse: coarse}, Window: w, Scores: energies.Array().Crop(under.Origin, under.Shape)}
		s, err := newScores(outer.Context(), part, Meaning{Kind: Energies, Labels: 3}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Release()
		for i, got := range collect(outer, s, w.Shape).Data {
			at, rest := slices.Clone(w.Origin), i
			for axis, extent := range slices.Backward(w.Shape) {
				at[axis], rest = at[axis]+rest%extent, rest/extent
			}
			if want := interpolate(energies.Plane(rest), coarse, fine, at); math.Abs(float64(got-want)) > 1e-5 {
				t.Fatalf("label %d at %v is %v, want %v", rest, at, got, want)
			}
		}
	})
}

func TestResamplingMatchesTorch(t *testing.T) {
	s, err := scoresOn(t, Shape{1, 5}, FromSlice([]float32{0, 10, 0, 0}, 2, 1, 2), nil, Options{Kind: Energies, LabelAxis: "first"})
	if err != nil {
		t.Fatal(err)
	}
	wantClose(t, collect(t, s, s.Shape).Plane(0), []float32{0, 1, 5, 9, 10}, 1e-5)
}

func TestReadScoresNeedsNoImage(t *testing.T) {
	for _, c := range []struct {
		shape, grid Shape
		labels      int
	}{{Shape{4, 6}, Shape{4, 6}, 2}, {Shape{3, 2, 4}, Shape{2, 4}, 3}, {Shape{1, 3, 2, 4}, Shape{2, 4}, 3}, {Shape{3, 2, 2, 2}, Shape{2, 2, 2}, 3}} {
		s, err := ReadScores(t.Context(), FromSlice(randomField(1, Shape{24}, 1, -3, 3).Data, c.shape...), Options{})
		if err != nil || !s.Shape.Equal(c.grid) || s.Labels != c.labels {
			t.Errorf("%v: got %+v, %v", c.shape, s, err)
		}
	}
}

func BenchmarkScores(b *testing.B) {
	photo := Shape{375, 500}
	logits := randomField(1, photo, 21, -9, 9)
	for name, scores := range map[string]*Field{"logits": logits, "probs": softmaxOf(logits), "coarse": randomField(1, Shape{47, 63}, 21, -9, 9)} {
		b.Run(name+"/open", func(b *testing.B) {
			for b.Loop() {
				s, _ := scoresOn(b, photo, scores.Array(), nil, Options{})
				s.Release()
			}
		})
		b.Run(name+"/read", func(b *testing.B) {
			s, _ := scoresOn(b, photo, scores.Array(), nil, Options{})
			block := make([]float32, 21*BlockSize)
			for b.Loop() {
				for i := range vec.Blocks(photo.Pixels()) {
					s.ReadBlock(block, i)
				}
			}
		})
	}
}

func TestLogitsThatAreAllNegativeAreRead(t *testing.T) {
	grid := Shape{40, 50}
	logits := randomField(3, grid, 3, -9, -2)
	probs, _ := probsOn(t, grid, logits.Array(), Options{Kind: Logits})
	wantClose(t, probs.Data, softmaxOf(logits).Data, 1e-5)
}

func TestLogitsThatSumToNearlyAHundredAreLogits(t *testing.T) {
	grid := Shape{40, 50}
	if _, m := probsOn(t, grid, randomField(3, grid, 21, 2.5, 6.5).Array(), Options{}); m.Kind != Logits {
		t.Errorf("they are read as %s", m.Kind)
	}
}
