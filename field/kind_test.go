package field

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var scene = Shape{48, 64}

// waves returns logits that are smooth in space, as a network's are.
func waves(channels int) *Field {
	f := New(scene, channels)
	for i := range f.Data {
		k, y, x := float64(i/scene.Pixels()), float64(i%scene.Pixels()/scene[1]), float64(i%scene[1])
		f.Data[i] = float32(7*math.Sin(x/9+2*k)*math.Cos(y/11+k) - 1)
	}
	return f
}

func sigmoidOf(z float32) float32 { return float32(1 / (1 + math.Exp(-float64(z)))) }

func times(f *Field, gain float32) *Field {
	return mapped(f, func(v float32) float32 { return gain * v })
}

func argmaxOf(f *Field) *Field {
	ids := New(f.Shape, 1)
	for i := range ids.Data {
		for k := range f.Channels {
			if f.Plane(k)[i] > f.Plane(int(ids.Data[i]))[i] {
				ids.Data[i] = float32(k)
			}
		}
	}
	return ids
}

func stacked(fields ...*Field) *Field {
	all := New(scene, 0)
	for _, f := range fields {
		all.Channels, all.Data = all.Channels+f.Channels, append(all.Data, f.Data...)
	}
	return all
}

// withCorner sets the first rows of every channel.
func withCorner(f *Field, v float32) *Field {
	f = times(f, 1)
	for k := range f.Channels {
		copy(f.Plane(k), slices.Repeat([]float32{v}, 3*scene[1]))
	}
	return f
}

// stored is values with the type that a tool saves them in.
type stored struct {
	*Field
	dtype DType
}

func (s stored) array() Array {
	rounded := mapped(s.Field, func(v float32) float32 { return float32(math.Round(float64(v))) })
	switch s.dtype {
	case Uint8:
		return converted[uint8](rounded, 1, 0)
	case Uint16:
		return converted[uint16](rounded, 1, 0)
	case Int16:
		return converted[int16](rounded, 1, 0)
	}
	return s.Array()
}

// savedForm is scores as some tool saves them. If asks is set they are refused with
// those words, and read with the advice. They then mean what like does.
type savedForm struct {
	scores stored
	given  Options
	asks   string
	advice Options
	like   *Field
	kind   Kind
}

func savedForms() map[string]savedForm {
	z, logits := waves(1), waves(4)
	p, probs, ids := mapped(z, sigmoidOf), softmaxOf(logits), argmaxOf(logits)
	mask := mapped(z, func(v float32) float32 { return float32(oneIf(v > 0)) })
	hot := stacked(OneHot(slices.Collect(func(yield func(Label) bool) {
		for _, id := range ids.Data {
			yield(Label(id))
		}
	}), 4))
	ringed := mapped(p, func(v float32) float32 { return 1.08*v - 0.04 })
	edged := mapped(z, func(v float32) float32 { return min(max(v+0.5, 0), 1) })
	photo := levels(scene, 3, 30, 255)
	asProbs, asLogits := Options{Kind: Probs}, Options{Kind: Logits}
	floats := func(f *Field) stored { return stored{f, Float32} }
	return map[string]savedForm{
		"sigmoid":                {scores: floats(p), like: p, kind: Probs},
		"overshoot":              {scores: floats(ringed), like: mapped(ringed, func(v float32) float32 { return min(max(v, 0), 1) }), kind: Probs},
		"one logit":              {scores: floats(z), like: p, kind: Logits},
		"percent":                {scores: stored{times(p, 100), Uint8}, asks: "score_scale", advice: Options{ScoreScale: 100}, like: p, kind: Probs},
		"percent, as probs":      {scores: stored{times(p, 100), Uint8}, given: asProbs, asks: "score_scale", advice: Options{ScoreScale: 100}, like: p, kind: Probs},
		"to 10000":               {scores: stored{times(p, 10000), Uint16}, asks: "score_scale", advice: Options{ScoreScale: 10000}, like: p, kind: Probs},
		"floats to 255":          {scores: floats(times(p, 255)), asks: "score_scale", advice: Options{ScoreScale: 255}, like: p, kind: Probs},
		"ringing floats to 255":  {scores: floats(times(ringed, 255)), asks: "score_scale", advice: Options{ScoreScale: 255}, like: ringed, kind: Probs},
		"bytes":                  {scores: stored{times(p, 255), Uint8}, like: p, kind: Probs},
		"words":                  {scores: stored{times(p, 65535), Uint16}, like: p, kind: Probs},
		"smoothed mask":          {scores: stored{times(edged, 255), Uint8}, like: edged, kind: Probs},
		"smoothed, as labels":    {scores: stored{times(edged, 255), Uint8}, given: Options{Kind: Labels}, asks: "as probs", advice: asProbs, like: edged, kind: Probs},
		"softmax":                {scores: floats(probs), like: probs, kind: Probs},
		"softmax to 10000":       {scores: stored{times(probs, 10000), Int16}, like: probs, kind: Probs},
		"float softmax to 100":   {scores: floats(times(probs, 100)), like: probs, kind: Probs},
		"logits":                 {scores: floats(logits), like: probs, kind: Logits},
		"mostly positive logits": {scores: floats(mapped(logits, func(v float32) float32 { return v + 7.3 })), like: probs, kind: Logits},
		"energies":               {scores: floats(mapped(probs, negLog)), like: probs, kind: Energies},
		"sums of queries":        {scores: floats(times(probs, 1.2)), asks: "--kind", advice: asProbs, like: probs, kind: Probs},
		"cosines":                {scores: floats(times(logits, 0.01)), asks: "temperature", advice: Options{Kind: Logits, Temperature: 0.01}, like: probs, kind: Logits},
		"quantised logit":        {scores: stored{times(z, 16), Int16}, asks: "--kind", advice: Options{Kind: Logits, Temperature: 16}, like: p, kind: Logits},
		"cut-out":                {scores: stored{stacked(photo, times(edged, 255)), Uint8}, like: edged, kind: Probs},
		"ids":                    {scores: stored{ids, Uint8}, like: ids, kind: Labels},
		"ids as floats":          {scores: floats(ids), like: ids, kind: Labels},
		"ids with void":          {scores: stored{withCorner(ids, 255), Uint8}, like: withCorner(ids, -1), kind: Labels},
		"grey levels":            {scores: stored{times(ids, 85), Uint8}, like: ids, kind: Labels},
		"black and white":        {scores: stored{times(mask, 255), Uint8}, like: mask, kind: Labels},
		"float mask":             {scores: floats(mask), like: mask, kind: Labels},
		"mask, as probs":         {scores: stored{times(mask, 255), Uint8}, given: asProbs, like: mask, kind: Labels},
		"one-hot":                {scores: floats(hot), like: ids, kind: Labels},
		"one-hot, as labels":     {scores: stored{hot, Uint8}, given: Options{Kind: Labels}, like: ids, kind: Labels},
		"one-hot with a gap":     {scores: floats(stacked(New(scene, 2), hot)), like: ids, kind: Labels},
		"ids, as probs":          {scores: stored{ids, Uint8}, given: asProbs, asks: "to labels", advice: Options{Kind: Labels}, like: ids, kind: Labels},
		"softmax, as energies":   {scores: floats(probs), given: Options{Kind: Energies}, asks: "as probs", advice: asProbs, like: probs, kind: Probs},
		"softmax, as logits":     {scores: floats(probs), given: asLogits, asks: "as probs", advice: asProbs, like: probs, kind: Probs},
		"sigmoid, as logits":     {scores: floats(p), given: asLogits, asks: "as probs", advice: asProbs, like: p, kind: Probs},
		"energies, as logits":    {scores: floats(mapped(probs, negLog)), given: asLogits, asks: "as energies", advice: Options{Kind: Energies}, like: probs, kind: Energies},
		"logit, as probs":        {scores: floats(z), given: asProbs, asks: "logits", advice: asLogits, like: p, kind: Logits},
		"a scale that is wrong":  {scores: floats(p), given: Options{ScoreScale: 255}, asks: "score_scale is 255", like: p, kind: Probs},
		"a marker":               {scores: floats(withCorner(p, -99999)), asks: "nodata", advice: Options{NoData: new(-99999.0)}, like: withCorner(p, 0.5), kind: Probs},
		"a small marker":         {scores: floats(withCorner(p, -1)), asks: "nodata", advice: Options{NoData: new(-1.0)}, like: withCorner(p, 0.5), kind: Probs},
		"a marker among logits":  {scores: floats(withCorner(logits, -9999)), asks: "nodata", advice: Options{NoData: new(-9999.0)}, like: withCorner(probs, 0.25), kind: Logits},
		"classes and confidence": {scores: floats(stacked(ids, p)), asks: "a band of classes and a band of confidence"},
		"sigmoids":               {scores: floats(mapped(logits, sigmoidOf)), asks: "(--background 0.5) for one mask with 0 where no channel passes it, or multilabel"},
		"overlapping masks":      {scores: floats(stacked(mask, hot)), asks: "multilabel"},
	}
}

func TestSavedFormsMeanWhatTheCleanOnesDo(t *testing.T) {
	for name, f := range savedForms() {
		t.Run(name, func(t *testing.T) {
			if f.asks != "" {
				_, err := scoresOn(t, scene, f.scores.array(), nil, f.given)
				if wantBadInput(t, err, f.asks); f.like == nil {
					return
				}
				f.given = f.advice
			}
			v, err := readScene(t, levels(scene, 3, 0, 255).Array(), f.scores.array(), f.given)
			if err != nil || v.Meaning.Kind != f.kind {
				t.Fatalf("read as %v, want %s: %v", v.Reading, f.kind, err)
			}
			s, err := v.Scores(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			want, _ := probsOn(t, scene, f.like.Array(), Options{Kind: map[bool]Kind{true: Labels, false: Probs}[f.kind == Labels]})
			wantClose(t, collect(t, s.Probabilities(), scene).Data, want.Data, 0.01)
		})
	}
}

// readScene reads an input whole, so that any refusal shows.
func readScene(t *testing.T, image, scores Array, o Options) (Part, error) {
	o.Flat = true
	layout, err := Fit(t.Context(), image.Shape, scores, o)
	if err != nil {
		return Part{}, err
	}
	v, err := Read(t.Context(), Arrays{Image: image, Scores: scores}, layout, o)
	if err == nil {
		_, err = v.Scores(t.Context(), nil)
	}
	return v, err
}

func TestWhether255IsAClass(t *testing.T) {
	patches := func(ids ...float32) Array {
		f := New(scene, 1)
		for i := range f.Data {
			f.Data[i] = ids[(i/scene[1]/3*16+i%scene[1]/4)%len(ids)]
		}
		return stored{f, Uint16}.array()
	}
	instances := make([]float32, 256)
	for id := range instances {
		instances[id] = float32(id)
	}
	for want, maps := range map[string][]Array{
		"no void id":                  {patches(0, 255), patches(0, 85, 170, 255), patches(0, 128, 255), patches(0, 255, 300), patches(instances...)},
		"255 is void (25% of pixels)": {patches(0, 0, 15, 255), patches(3, 97, 149, 255)},
	} {
		for i, ids := range maps {
			if v, err := readScene(t, New(scene, 1).Array(), ids, Options{}); err != nil || !strings.Contains(v.String(), want) {
				t.Errorf("map %d is read as %v, want %s: %v", i, v.Reading, want, err)
			}
		}
	}
}

// steady returns what no pixel may change.
func steady(r Reading) Account {
	a := r.Account()
	if a.VoidShare = 0; r.Scaling.Stretched {
		a.IntensityRange = nil
	}
	return a
}

// TestNoPixelChangesTheReading spoils one pixel after another, and so walks across the limits between readings.
func TestNoPixelChangesTheReading(t *testing.T) {
	random := rand.New(rand.NewPCG(15, 1))
	values := []float32{0, 0.5, 1, 1.002, 1.3, 2, -0.3, -1, -5, 32, 33, 100, 101, 128, 254, 255, 256, 300, 32767, 32768, 65535, -99999, 1e9, -3e38}
	picture := levels(scene, 4, 0, 255)
	rgb := &Field{scene, 3, picture.Data[:3*scene.Pixels()]}
	images := []stored{
		{rgb, Uint8}, {times(rgb, 1.0/255), Float32}, {times(rgb, 0.1), Float32}, {times(rgb, 0.999), Float32}, {times(rgb, 16), Uint16}, {times(rgb, 128), Uint16},
		{times(rgb, 257), Uint16}, {levels(scene, 1, 0, 9), Float32}, {picture, Uint8}, {stacked(rgb, mapped(waves(1), func(float32) float32 { return 255 })), Float32},
	}
	forms := savedForms()
	for name, blank := range map[string]stored{"blank": {New(scene, 1), Float32}, "blank bytes": {New(scene, 1), Uint8}, "blank channels": {New(scene, 3), Float32}} {
		forms[name], forms[name+", as probs"] = savedForm{scores: blank}, savedForm{scores: blank, given: Options{Kind: Probs}}
	}
	compared := 0
	for _, name := range slices.Sorted(maps.Keys(forms)) {
		for walk := range 9 {
			f, image := forms[name], images[random.IntN(len(images))]
			if f.asks != "" {
				f.given = f.advice
			}
			image.Field, f.scores.Field = times(image.Field, 1), times(f.scores.Field, 1)
			spoilt, value := []stored{f.scores, f.scores, image}[walk%3], values[random.IntN(len(values))]
			if limit := map[DType]float32{Uint8: 255, Uint16: 65535, Int16: 32767}[spoilt.dtype]; limit > 0 {
				value = min(max(value, 0), limit)
			}
			before, refused := readScene(t, image.array(), f.scores.array(), f.given)
			for range 8 {
				at, all := random.IntN(scene.Pixels()), random.IntN(2) == 0
				for k := range spoilt.Channels {
					if all || k == walk%spoilt.Channels {
						spoilt.Plane(k)[at] = value
					}
				}
				after, err := readScene(t, image.array(), f.scores.array(), f.given)
				if refused == nil && err == nil {
					if compared++; !reflect.DeepEqual(steady(before.Reading), steady(after.Reading)) {
						t.Errorf("%s: a pixel of %g turns %v into %v", name, value, before.Reading, after.Reading)
					}
				}
				before, refused = after, err
			}
		}
	}
	if compared < 1500 {
		t.Errorf("only %d pairs were not refused", compared)
	}
}

func TestAHotPixelIsOverlooked(t *testing.T) {
	picture := levels(scene, 3, 0, 250)
	for _, gain := range []float32{1.0 / 255, 0.1, 1, 16} {
		for _, hot := range []float32{1.002, 33, 256, 32768, -1} {
			image := times(picture, gain)
			want := mustImage(t, image.Array(), Options{}).Data
			image.Data[0] = hot
			wantClose(t, mustImage(t, image.Array(), Options{}).Data[1:], want[1:], 1.1)
		}
	}
	_, err := imageOf(t, withCorner(picture, -99999).Array(), Options{})
	wantBadInput(t, err, "-99999", "nodata")
}

func TestADatasetIsReadAlike(t *testing.T) {
	z, ids, photo := waves(1), argmaxOf(waves(4)), levels(scene, 3, 0, 255)
	p, mask := mapped(z, sigmoidOf), mapped(z, func(v float32) float32 { return float32(255 * oneIf(v > 0)) })
	pair := func(image, scores stored) Arrays { return Arrays{Image: image.array(), Scores: scores.array()} }
	with := func(scores *Field, dtype DType) Arrays { return pair(stored{photo, Uint8}, stored{scores, dtype}) }
	for name, c := range map[string]struct {
		usual, odd Arrays
		want       string
	}{
		"a nearly black map": {with(times(p, 255), Uint8), with(times(p, 3), Uint8), "probabilities from 0 to 255"},
		"a saturated map":    {with(times(p, 255), Uint8), with(mask, Uint8), "probabilities from 0 to 255"},
		"only void":          {with(withCorner(ids, 255), Uint8), with(mask, Uint8), "255 is void"},
		"weak logits":        {with(z, Float32), with(mapped(p, func(v float32) float32 { return 0.2 + v/2 }), Float32), "logits"},
		"a dark image":       {pair(stored{times(photo, 257), Uint16}, stored{z, Float32}), pair(stored{times(photo, 20), Uint16}, stored{z, Float32}), "0 to 65535"},
		"another kind":       {with(waves(4), Float32), with(softmaxOf(waves(4)), Float32), ""},
	} {
		for place := range 3 {
			inputs := slices.Insert([]Arrays{c.usual, c.usual, c.usual}, place, c.odd)
			settled, err := Settle(t.Context(), len(inputs), func(i int, look func(Arrays, Options) error) error { return look(inputs[i], Options{Flat: true}) })
			text, _ := json.Marshal(settled)
			o := Options{Dataset: new(Dataset)}
			if err := cmp.Or(err, json.Unmarshal(text, o.Dataset)); err != nil {
				t.Fatal(name, err)
			}
			odd, errOdd := readScene(t, c.odd.Image, c.odd.Scores, o)
			usual, errUsual := readScene(t, c.usual.Image, c.usual.Scores, o)
			if c.want == "" {
				wantBadInput(t, cmp.Or(errOdd, errUsual), "others of the dataset are")
			} else if cmp.Or(errOdd, errUsual) != nil || !strings.Contains(odd.String(), c.want) || !strings.Contains(usual.String(), c.want) || !strings.Contains(o.Dataset.Account.String(), c.want) {
				t.Errorf("%s at %d is read as %v and the others as %v, want %s: %v", name, place, odd.Reading, usual.Reading, c.want, cmp.Or(errOdd, errUsual))
			}
		}
	}
}
