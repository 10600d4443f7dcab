package field

import (
	"fmt"
	"math"
	"testing"
)

// ramps returns two channels of scores that hold the row and the column of the image at which
// each one's centre lies, for a canvas that covers a box. Padding holds NaN.
func ramps(grid, coarse Shape, box [4]float64) *Field {
	f := New(coarse, 2)
	for i := range coarse.Pixels() {
		for axis, at := range []int{i / coarse[1], i % coarse[1]} {
			centre := box[axis] + (float64(at)+0.5)*(box[2+axis]-box[axis])/float64(coarse[axis]) - 0.5
			if f.Plane(axis)[i] = float32(centre); centre < -1 || centre > float64(grid[axis]) {
				f.Plane(axis)[i] = float32(math.NaN())
			}
		}
	}
	return f
}

func energiesOf(t *testing.T, grid Shape, scores Array, w Window, o Options) *Field {
	t.Helper()
	o.Kind = Energies
	image := New(grid, 1).Array()
	layout, err := Fit(t.Context(), image.Shape, scores, o)
	if err != nil {
		t.Fatal(err)
	}
	v, err := Read(t.Context(), Arrays{Image: image, Scores: scores}, layout, o)
	if err != nil {
		t.Fatal(err)
	}
	under, all := layout.Under(w), layout.Under(v.Window)
	for axis, start := range all.Origin {
		under.Origin[axis] -= start
	}
	v.Window, v.Arrays.Scores = w, v.Arrays.Scores.Crop(under.Origin, under.Shape)
	s, err := v.Scores(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return collect(t, s, w.Shape)
}

func TestEachPlacementPutsScoresOnTheirPixels(t *testing.T) {
	wide := Shape{48, 80}
	for _, c := range []struct {
		grid, coarse Shape
		box          [4]float64
		options      Options
	}{
		{wide, Shape{128, 128}, [4]float64{0, 0, 48, 80}, Options{}},
		{wide, Shape{48, 48}, [4]float64{0, 0, 48, 80}, Options{}},
		{wide, Shape{20, 20}, [4]float64{0, 0, 80, 80}, Options{Placement: "pad"}},
		{Shape{80, 48}, Shape{160, 160}, [4]float64{0, 0, 80, 80}, Options{Placement: "pad"}},
		{wide, Shape{64, 96}, [4]float64{0, 0, 64, 96}, Options{Placement: "pad"}},
		{wide, Shape{16, 24}, [4]float64{0, 0, 64, 96}, Options{Placement: "extend"}},
		{wide, Shape{20, 20}, [4]float64{-16, 0, 64, 80}, Options{Placement: "letterbox"}},
		{wide, Shape{32, 40}, [4]float64{-8, 0, 56, 80}, Options{Placement: "letterbox"}},
		{wide, Shape{24, 24}, [4]float64{0, 16, 48, 64}, Options{Placement: "crop"}},
		{wide, Shape{14, 11}, [4]float64{-4, -8, 52, 80}, Options{ScoreBox: []float64{-4, -8, 52, 80}}},
		{Shape{49, 81}, Shape{7, 11}, [4]float64{-3.5, -3.5, 52.5, 84.5}, Options{AlignCorners: true}},
	} {
		t.Run(fmt.Sprint(c.coarse, c.box), func(t *testing.T) {
			scores := ramps(c.grid, c.coarse, c.box).Array()
			whole := energiesOf(t, c.grid, scores, c.grid.All(), c.options)
			inner := Window{[]int{9, 19}, Shape{30, 20}}
			part, at := energiesOf(t, c.grid, scores, inner, c.options), 0
			for row := range inner.Shape[0] {
				start := (inner.Origin[0]+row)*c.grid[1] + inner.Origin[1]
				for i := start; i < start+inner.Shape[1]; i, at = i+1, at+1 {
					want := []float32{float32(i / c.grid[1]), float32(i % c.grid[1])}
					wantClose(t, []float32{whole.Plane(0)[i], whole.Plane(1)[i]}, want, 1e-3)
					wantClose(t, []float32{part.Plane(0)[at], part.Plane(1)[at]}, want, 1e-3)
				}
			}
		})
	}
}

func TestWhatABoxLeavesOutIsBackground(t *testing.T) {
	grid, object := Shape{10, 12}, New(Shape{4, 5}, 2)
	copy(object.Plane(0), mapped(New(object.Shape, 1), func(float32) float32 { return 3 }).Data)
	energies := energiesOf(t, grid, object.Array(), grid.All(), Options{ScoreBox: []float64{2, 3, 6, 8}})
	for i := range grid.Pixels() {
		y, x := i/grid[1], i%grid[1]
		if inside := y >= 2 && y < 6 && x >= 3 && x < 8; inside != (energies.Plane(1)[i] < energies.Plane(0)[i]) {
			t.Fatalf("at row %d, column %d the energies are %g and %g", y, x, energies.Plane(0)[i], energies.Plane(1)[i])
		}
	}
}

func TestFlatScoresAreTheImagesPixels(t *testing.T) {
	grid := Shape{6, 9}
	scores := randomField(1, grid, 4, -3, 3)
	rows := FromSlice(scores.Data, 4, grid.Pixels())
	for _, flat := range []Array{rows, rows.view([]int{1, 0}), rows.view([]int{newAxis, 1, 0})} {
		wantClose(t, energiesOf(t, grid, flat, grid.All(), Options{}).Data, scores.Data, 0)
	}
}

func TestErrorsForShapesSayWhatWasMeant(t *testing.T) {
	photo, scan := Shape{375, 500, 3}, Shape{38, 100, 80}
	for _, c := range []struct {
		image, scores Shape
		want          string
	}{
		{Shape{6, 3, 192, 256}, Shape{6, 1, 48, 64}, "refine_batch"},
		{Shape{6, 3, 192, 256}, Shape{6, 21, 48, 64}, "refine_batch"},
		{Shape{6, 3, 192, 256}, Shape{6, 3, 192, 256}, "refine_batch"},
		{Shape{6, 3, 192, 256}, Shape{6, 192, 256}, "refine_batch"},
		{Shape{6, 192, 256, 3}, Shape{6, 1, 48, 64}, "refine_batch"},
		{Shape{6, 192, 256, 3}, Shape{6, 21, 192, 256}, "refine_batch"},
		{Shape{32, 1, 192, 256}, Shape{32, 2, 192, 256}, "refine_batch"},
		{photo, Shape{6, 21, 47, 63}, "refine_batch"},
		{photo, Shape{972, 21}, "reshape"},
		{photo, Shape{1, 1370, 21}, "reshape"},
		{scan, Shape{2, 24, 70, 42}, "crop"},
		{scan, Shape{2, 38, 70, 80}, "crop"},
		{scan, Shape{2, 24, 100, 80}, "crop"},
		{scan, Shape{24, 70, 42}, "crop"},
	} {
		t.Run(fmt.Sprint(c.image, c.scores), func(t *testing.T) {
			_, err := Match(c.image, c.scores, Options{})
			wantBadInput(t, err, c.want)
			if c.want == "crop" {
				for _, advised := range []Options{{Placement: "stretch"}, {ScoreBox: []float64{6, 15, 20, 30, 85, 62}}} {
					if l, err := Match(c.image, c.scores, advised); err != nil || !l.Grid.Equal(scan) || l.Channels > 2 {
						t.Errorf("with %+v: %+v, %v", advised, l, err)
					}
				}
			}
		})
	}
}

func TestPhotosInAStackAreNoVideo(t *testing.T) {
	const frames, side = 8, 48
	for drift, isBatch := range map[float64]bool{0.05: false, 0.4: false, 100: true} {
		scores := New(Shape{frames, side, side}, 2)
		for i := range scores.Data {
			frame := float64(i / (side * side))
			scores.Data[i] = float32(math.Sin(float64(i%side)/9+drift*frame*(1+frame/50)) + math.Cos(float64(i/side%side)/7))
		}
		_, err := Fit(t.Context(), []int{frames, side, side, 3}, scores.Array().view([]int{1, 2, 3, 0}), Options{})
		if isBatch {
			wantBadInput(t, err, "refine_batch")
		} else if err != nil {
			t.Errorf("a drift of %g: %v", drift, err)
		}
	}
}
