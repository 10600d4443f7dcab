package crfine

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/crfine/crfine/field"
)

// scene is a picture of coloured cells, with logits that are noisy and a few pixels off.
type scene struct {
	image, logits *field.Field
	truth         []field.Label
}

func newScene(grid field.Shape, bands, labels int) scene {
	const cell, shift = 24, 2
	random, n := rand.New(rand.NewPCG(7, 7)), grid.Pixels()
	s := scene{field.New(grid, bands), field.New(grid, labels), make([]field.Label, n)}
	labelAt := func(i, shift int) (label int) {
		for axis := len(grid) - 1; axis >= 0; axis-- {
			label, i = label+(axis+1)*((i%grid[axis]+shift)/cell), i/grid[axis]
		}
		return (label + label/labels) % labels
	}
	for i := range n {
		label := labelAt(i, 0)
		s.truth[i] = field.Label(label)
		for band := range bands {
			s.image.Data[band*n+i] = float32(20 + (label*(50+30*band))%210 + random.IntN(5))
		}
		for k := range labels {
			s.logits.Data[k*n+i] = float32(random.NormFloat64()) * 0.7
		}
		s.logits.Data[labelAt(i, shift)*n+i] += 2
	}
	return s
}

func (s scene) input() Input { return Input{Image: s.image.Array(), Scores: s.logits.Array()} }

func (s scene) argmax() []field.Label {
	n := len(s.truth)
	labels := make([]field.Label, n)
	for i := range labels {
		for k := range s.logits.Channels {
			if s.logits.Data[k*n+i] > s.logits.Data[int(labels[i])*n+i] {
				labels[i] = field.Label(k)
			}
		}
	}
	return labels
}

// with returns a preset after pairs of names and values have been set.
func with(t testing.TB, preset string, pairs ...any) Params {
	t.Helper()
	p, err := Preset(preset)
	for i := 0; i < len(pairs) && err == nil; i += 2 {
		name, _ := pairs[i].(string)
		err = p.Set(name, pairs[i+1])
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func mustRefine(t testing.TB, in Input, p Params, want Outputs) *Result {
	t.Helper()
	r, err := Refine(t.Context(), in, p, want)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func agreement(a, b []field.Label) float64 {
	same := 0
	for i := range a {
		if a[i] == b[i] {
			same++
		}
	}
	return float64(same) / float64(len(b))
}

func largestDifference(a, b *field.Field) (largest float32) {
	for i := range a.Data {
		largest = max(largest, a.Data[i]-b.Data[i], b.Data[i]-a.Data[i])
	}
	return largest
}

func wantError(t *testing.T, err, class error, phrase string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got error %v; want %q with %q", err, class, phrase)
	}
}
