package dense

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// Compatibility is the matrix M whose entry (k, l) is the cost of giving labels
// k and l to two pixels that a kernel joins. The zero value is Potts(0).
type Compatibility struct {
	form    form
	weight  float64
	entries []float64
}

type form int

const (
	pottsForm form = iota
	diagonalForm
	matrixForm
)

// Potts returns M = −w·I, which rewards agreement by w.
func Potts(w float64) Compatibility { return Compatibility{weight: w} }

// Diagonal returns M = diag(v). Negative entries reward agreement.
func Diagonal(v []float64) Compatibility {
	return Compatibility{form: diagonalForm, entries: slices.Clone(v)}
}

// Matrix returns M = (A + Aᵀ)/2, given A row by row.
func Matrix(rowMajor []float64) Compatibility {
	return Compatibility{form: matrixForm, entries: slices.Clone(rowMajor)}
}

// maxWeight keeps products far inside the range of a float32.
const maxWeight = 1e12

func (c Compatibility) check(labels int) error {
	if want := [...]int{pottsForm: 0, diagonalForm: labels, matrixForm: labels * labels}[c.form]; len(c.entries) != want {
		return fmt.Errorf("the compatibility has %d entries, but %d labels need %d", len(c.entries), labels, want)
	}
	if largest := c.largest(); !(largest <= maxWeight) {
		return fmt.Errorf("the compatibility has an entry of size %v; each must be finite, and at most %g", largest, maxWeight)
	}
	return nil
}

// at returns M[k, l].
func (c Compatibility) at(k, l, labels int) float64 {
	switch {
	case c.form == matrixForm:
		return (c.entries[k*labels+l] + c.entries[l*labels+k]) / 2
	case k != l:
		return 0
	case c.form == diagonalForm:
		return c.entries[k]
	}
	return -c.weight
}

// table returns M row by row.
func (c Compatibility) table(labels int) []float32 {
	table := make([]float32, labels*labels)
	for i := range table {
		table[i] = float32(c.at(i/labels, i%labels, labels))
	}
	return table
}

func (c Compatibility) largest() float64 {
	largest := math.Abs(c.weight)
	for _, entry := range c.entries {
		largest = max(largest, math.Abs(entry))
	}
	return largest
}

// abs returns the magnitudes of M's entries.
func (c Compatibility) abs(labels int) Compatibility {
	result := Compatibility{form: c.form, weight: -math.Abs(c.weight), entries: make([]float64, len(c.entries))}
	for i, entry := range c.entries {
		if c.form == matrixForm {
			entry = c.at(i/labels, i%labels, labels)
		}
		result.entries[i] = math.Abs(entry)
	}
	return result
}

func (c Compatibility) restrict(kept []int, labels int) Compatibility {
	if c.form == pottsForm && !slices.Contains(kept, unrelated) {
		return c
	}
	result := Compatibility{form: max(c.form, diagonalForm)}
	for i, k := range kept {
		columns := kept
		if c.form != matrixForm {
			columns = kept[i : i+1]
		}
		for _, l := range columns {
			entry := 0.0
			if k != unrelated && l != unrelated {
				entry = c.at(k, l, labels)
			}
			result.entries = append(result.entries, entry)
		}
	}
	return result
}

// concave reports whether vᵀMv ≤ 0 for every v that sums to 0, as each step
// within a simplex does.
func (c Compatibility) concave(labels int) bool {
	if labels == 1 || c.form == diagonalForm && slices.Max(c.entries) <= 0 {
		return true
	}
	if c.form == pottsForm {
		return c.weight >= 0
	}
	// The vectors e[k] − e[last] span those steps. The slack admits rounding.
	last, slack := labels-1, 1e-9*c.largest()+1e-300
	negated := mat.NewSymDense(last, nil)
	for k := range last {
		for l := k; l < last; l++ {
			negated.SetSym(k, l, c.at(k, last, labels)+c.at(last, l, labels)-c.at(k, l, labels)-c.at(last, last, labels))
		}
		negated.SetSym(k, k, negated.At(k, k)+slack)
	}
	return new(mat.Cholesky).Factorize(negated)
}
