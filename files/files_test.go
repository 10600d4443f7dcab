package files

import (
	"slices"
	"strings"
	"testing"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestACaseWritesItsProbabilities(t *testing.T) {
	t.Chdir(t.TempDir())
	ids, shape := []field.Label{0, 0, 1, 1, 0, 2}, field.Shape{2, 3}
	if err := WriteMask("a.png", ids, shape); err != nil {
		t.Fatal(err)
	}
	image := must(ReadImage("a.png"))
	if colors := must(image.Float32(t.Context(), 1)); !slices.Equal(image.Shape, []int{2, 3, 3}) || colors[6] != 128 {
		t.Errorf("the picture's colours are %v", colors)
	}
	c := must(Load(t.Context(), "a.png", "a.png"))
	result := must(crfine.Refine(t.Context(), c.Input, c.Adapt(crfine.Default()), crfine.Outputs{Probs: true}))
	if err := c.WriteProbs("p.npz", result); err != nil {
		t.Fatal(err)
	}
	if got := must(must(ReadArray("p.npz", "")).Float32(t.Context(), 1)); !slices.Equal(got, result.Probs.Data) {
		t.Errorf("read back %v", got)
	}
	for phrase, err := range map[string]error{"Outputs.Probs": c.WriteProbs("p.npz", &crfine.Result{}), "found 5 ids": WriteMask("a.png", ids[1:], shape)} {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v; expected %q", err, phrase)
		}
	}
}
