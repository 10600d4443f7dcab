package field

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/crfine/crfine/internal/engine/vec"
)

func randomField(seed uint64, shape Shape, channels int, low, high float32) *Field {
	random := rand.New(rand.NewPCG(seed, 1))
	f := New(shape, channels)
	for i := range f.Data {
		f.Data[i] = low + (high-low)*random.Float32()
	}
	return f
}

func mapped(f *Field, by func(float32) float32) *Field {
	out := New(f.Shape, f.Channels)
	for i, v := range f.Data {
		out.Data[i] = by(v)
	}
	return out
}

func softmaxOf(logits *Field) *Field {
	probs, n := mapped(logits, func(z float32) float32 { return float32(math.Exp(float64(z))) }), logits.Shape.Pixels()
	for i := range n {
		var sum float32
		for k := range probs.Channels {
			sum += probs.Data[k*n+i]
		}
		for k := range probs.Channels {
			probs.Data[k*n+i] /= sum
		}
	}
	return probs
}

// collect reads a source through a dirty buffer, and checks its padding.
func collect(t *testing.T, source Source, shape Shape) *Field {
	t.Helper()
	n, channels := source.Size()
	f, block := New(shape, channels), make([]float32, channels*BlockSize)
	for b := range vec.Blocks(n) {
		for i := range block {
			block[i] = float32(math.NaN())
		}
		source.ReadBlock(block, b)
		f.WriteBlock(block, b)
		for i, v := range block {
			if b*BlockSize+i%BlockSize >= n && v != 0 {
				t.Fatalf("padding holds %v", v)
			}
		}
	}
	return f
}

// scoresOn reads scores for a grey image of a grid.
func scoresOn(t testing.TB, grid Shape, scores Array, pins *Array, o Options) (*Scores, error) {
	t.Helper()
	o.Volume, o.Flat = len(grid) == 3, len(grid) == 2
	layout, err := Match(grid, scores.Shape, o)
	if err != nil {
		return nil, err
	}
	scores = scores.view(layout.ScoreAxes)
	if pins, err = onGrid(pins, grid, "pins"); err != nil {
		return nil, err
	}
	m, err := interpret(t.Context(), scores, pins, o)
	if err != nil {
		return nil, err
	}
	return newScores(t.Context(), part{Layout: Layout{Grid: grid, Coarse: layout.Coarse}, Window: grid.All(), Scores: scores, Pins: pins}, m, o)
}

func probsOn(t *testing.T, grid Shape, scores Array, o Options) (*Field, Meaning) {
	t.Helper()
	s, err := scoresOn(t, grid, scores, nil, o)
	if err != nil {
		t.Fatal(err)
	}
	return collect(t, s.Probabilities(), grid), s.Meaning
}

func wantClose(t *testing.T, got, want []float32, tolerance float32) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d values, want %d", len(got), len(want))
	}
	for i := range got {
		if d := got[i] - want[i]; !(d <= tolerance && d >= -tolerance) {
			t.Fatalf("value %d is %v, want %v", i, got[i], want[i])
		}
	}
}

func wantBadInput(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, ErrInput) {
		t.Fatalf("got error %v, want one of bad input with %q", err, phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q lacks %q", err, phrase)
		}
	}
}

func inFile(a Array) Array {
	a.File, a.Data = bytes.NewReader(a.Data), nil
	return a
}
