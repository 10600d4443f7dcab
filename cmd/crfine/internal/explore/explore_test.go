package explore

import (
	"bytes"
	"slices"
	"testing"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
)

func TestStrokesArePaintedInOrderOnTheirSlice(t *testing.T) {
	const o = free
	pins, err := pinsOf([]stroke{
		{Label: new(field.Label(1)), Slice: 1, Radius: 0.5, Points: [][2]float64{{-9, 0.5}, {2.5, 0.5}, {2.5, 1.5}}},
		{Slice: 1, Points: [][2]float64{{1.5, 0.5}}},
	}, field.Shape{2, 2, 4}, map[field.Label]field.Label{1: 255})
	want := []int32{
		o, o, o, o, o, o, o, o,
		255, o, 255, o, o, o, 255, o,
	}
	if err != nil || !slices.Equal(pins, want) {
		t.Errorf("got %v, %v", pins, err)
	}
}

func FuzzStrokes(f *testing.F) {
	f.Add([]byte(`{"strokes": [{"label": 1, "radius": 2, "points": [[1, 1], [9, 3]]}]}`))
	f.Add([]byte(`{"strokes": [{"label": 1, "radius": 1e300, "points": [[-1e308, 1], [1e308, 3]]}, {"slice": -1}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		r, _ := parseRequest(bytes.NewReader(body))
		pins, _ := pinsOf(r.Strokes, field.Shape{5, 7}, map[field.Label]field.Label{1: 4})
		if pins != nil && (len(pins) != 35 || slices.Max(pins) != 4) {
			t.Errorf("got %v", pins)
		}
	})
}

func TestEachSliderHoldsItsValueInEveryPreset(t *testing.T) {
	for _, name := range crfine.PresetNames() {
		p, _ := crfine.Preset(name)
		for _, c := range controlsFor(p, p.Fixed()) {
			for _, value := range numbersIn(p.Get(c.Name)) {
				if value != 0 && !(c.Min <= value && value <= c.Max) {
					t.Errorf("%s: %s is %g, and its slider goes from %g to %g", name, c.Name, value, c.Min, c.Max)
				}
			}
		}
	}
}
