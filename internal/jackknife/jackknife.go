// Package jackknife tells how much a score owes to the choice of examples.
package jackknife

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// StandardError returns the standard error of a statistic of so many examples, from
// its value without each in turn. For a mean that is the usual deviation over
// √n, and it also serves scores such as dataset mIoU, which are no means.
// Values that are NaN are passed over.
func StandardError(examples int, without func(example int) float64) float64 {
	values := make([]float64, 0, max(examples, 0))
	for i := range examples {
		if value := without(i); !math.IsNaN(value) {
			values = append(values, value)
		}
	}
	if len(values) < 2 {
		return 0
	}
	return math.Sqrt(float64(len(values)-1) * max(0, stat.PopVariance(values, nil)))
}
