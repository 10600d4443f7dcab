package field

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

// remoteCopy serves an array by boxes, and lists them.
func remoteCopy(a Array, mostElements int, asked *[]Window) Array {
	return Remote(a.DType, a.Shape, mostElements, func(box Window, step []int, use func(Array) error) error {
		*asked = append(*asked, box)
		span := make(Shape, len(box.Shape))
		for axis := range span {
			span[axis] = (box.Shape[axis]-1)*step[axis] + 1
		}
		return use(a.Crop(box.Origin, span).Every(step))
	})
}

func TestRemoteViewsEqualLocalOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		shape := Shape{1 + random.IntN(3), 1 + random.IntN(300), 1 + random.IntN(9)}
		data := make([]int16, shape.Pixels())
		for i := range data {
			data[i] = int16(i)
		}
		origin, extents, step := make([]int, 3), make(Shape, 3), make([]int, 3)
		for axis, extent := range shape {
			origin[axis] = random.IntN(extent)
			extents[axis], step[axis] = 1+random.IntN(extent-origin[axis]), 1+random.IntN(4)
		}
		axes, most := append([]int{newAxis}, random.Perm(3)...), 1+random.IntN(400)
		var asked []Window
		local := FromSlice(data, shape...)
		view := func(a Array) Array { return a.Crop(origin, extents).Every(step).view(axes) }
		far := view(remoteCopy(local, most, &asked))

		want, _ := view(local).Float32(t.Context(), 1)
		got, err := far.Float32(t.Context(), 2)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%v of %v at %v by %v: got %v, %v; expected %v", extents, shape, origin, step, got, err, want)
		}
		if len(want) <= most && len(asked) != 1 {
			t.Fatalf("%d elements took %d requests; expected one", len(want), len(asked))
		}
		var scanned []float32
		err = far.scan(t.Context(), 1, func(_ int, values []float32, _ piece) { scanned = append(scanned, values...) })
		if err != nil || !slices.Equal(slices.Sorted(slices.Values(scanned)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("a scan saw %v, %v; expected %v", scanned, err, want)
		}
		if i := slices.IndexFunc(asked, func(b Window) bool { return b.Shape.Pixels() > most }); i >= 0 {
			t.Fatalf("asked for %v; the limit is %d elements", asked[i], most)
		}
	}
}

func TestRemoteFailuresAreErrors(t *testing.T) {
	gone := errors.New("gone")
	_, err := Remote(Uint8, []int{2, 2}, 4, func(Window, []int, func(Array) error) error { return gone }).Float32(t.Context(), 1)
	if !errors.Is(err, gone) {
		t.Errorf("a failed fetch gave %v", err)
	}
	short := func(_ Window, _ []int, use func(Array) error) error { return use(FromSlice([]uint8{1, 2}, 1, 2)) }
	if _, err := Remote(Uint8, []int{2, 2}, 4, short).Float32(t.Context(), 1); err == nil {
		t.Error("a box of the wrong shape was taken")
	}
}
