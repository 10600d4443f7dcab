package jackknife

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
)

func TestJackknifeOfAMeanIsItsStandardError(t *testing.T) {
	values := []float64{3, 1, 4, 1, 5, 9, 2, 6}
	got := StandardError(len(values), func(i int) float64 { return stat.Mean(slices.Delete(slices.Clone(values), i, i+1), nil) })
	if want := stat.StdDev(values, nil) / math.Sqrt(8); math.Abs(got-want) > 1e-12 {
		t.Errorf("got %v, want %v", got, want)
	}
}
