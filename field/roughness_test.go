package field

import (
	"math"
	"testing"
)

// patchLogits returns scores that are smooth in space, with a level of its own for each label.
func patchLogits(labels int, grid Shape) *Field {
	f := randomField(5, grid, labels, -0.1, 0.1)
	for i := range f.Data {
		k, y, x := i/grid.Pixels(), i/grid[1]%grid[0], i%grid[1]
		f.Data[i] += float32(3 * math.Sin(float64(k*k)+float64(y)/9+float64(x)/7))
	}
	return f
}

func TestFitTellsLabelsFromSpace(t *testing.T) {
	photo := Shape{375, 500, 3}
	for _, grid := range []Shape{{27, 36}, {28, 28}, {21, 36}, {28, 40}, {21, 21}} {
		f := patchLogits(21, grid)
		f.Data[77] = 1e30
		for end, scores := range []Array{f.Array(), f.Array().view([]int{1, 2, 0}), f.Array().view([]int{newAxis, 0, 1, 2})} {
			l, err := Fit(t.Context(), photo, scores, Options{})
			if err != nil || !l.Coarse.Equal(grid) || l.ScoreAxes[0] != []int{0, 2, 1}[end] {
				t.Errorf("%v: got %v, %v", scores.Shape, l, err)
			}
		}
	}
	_, err := Fit(t.Context(), photo, randomField(1, Shape{27, 36}, 21, -5, 5).Array(), Options{})
	wantBadInput(t, err, "--label-axis")
}
