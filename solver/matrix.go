package solver

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// matrix is a [Model] that stores the nonzero entries of P.
type matrix struct {
	pixels, labels int
	rows           [][]cell
}

type cell struct {
	column int
	value  float64
}

// Entry is one element of a matrix. The row of label k at pixel i is k*pixels+i,
// as in a [field.Field].
type Entry struct {
	Row, Column int
	Value       float64
}

// NewSparse returns the model whose P is (A + Aᵀ)/2, where A is the sum of the
// entries. Both give the same energy.
func NewSparse(pixels, labels int, entries []Entry) (Model, error) {
	if pixels < 1 || labels < 1 || pixels > math.MaxInt32/labels {
		return nil, fmt.Errorf("a matrix for %d pixels and %d labels cannot be made; expected 1 to 2³¹ − 1 rows", pixels, labels)
	}
	m := &matrix{pixels, labels, make([][]cell, pixels*labels)}
	for _, e := range entries {
		if min(e.Row, e.Column) < 0 || max(e.Row, e.Column) >= len(m.rows) || !finite(e.Value) {
			return nil, fmt.Errorf("entry (%d, %d) is %g; expected a finite value, and a row and column from 0 to %d", e.Row, e.Column, e.Value, len(m.rows)-1)
		}
		m.rows[e.Row] = append(m.rows[e.Row], cell{e.Column, e.Value / 2})
		m.rows[e.Column] = append(m.rows[e.Column], cell{e.Row, e.Value / 2})
	}
	for i, row := range m.rows {
		m.rows[i] = mergeCells(row)
	}
	return m, nil
}

// mergeCells sorts a row, and adds up the cells of each column.
func mergeCells(row []cell) []cell {
	slices.SortStableFunc(row, func(a, b cell) int { return cmp.Compare(a.column, b.column) })
	merged := row[:0]
	for _, c := range row {
		if last := len(merged) - 1; last >= 0 && merged[last].column == c.column {
			merged[last].value += c.value
		} else {
			merged = append(merged, c)
		}
	}
	return merged
}

// NewMatrix is [NewSparse] for a full matrix in row-major order.
func NewMatrix(pixels, labels int, values []float64) (Model, error) {
	size := pixels * labels
	if size < 1 || len(values)/size != size || len(values)%size != 0 {
		return nil, fmt.Errorf("the matrix has %d values; %d pixels and %d labels need %d × %d", len(values), pixels, labels, size, size)
	}
	var entries []Entry
	for i, value := range values {
		if value != 0 {
			entries = append(entries, Entry{i / size, i % size, value})
		}
	}
	return NewSparse(pixels, labels, entries)
}

// Size implements [Model].
func (m *matrix) Size() (pixels, labels int) { return m.pixels, m.labels }

// Operator implements [Model].
func (m *matrix) Operator(options field.OperatorOptions) field.Operator {
	return Func{m.pixels, m.labels, func(dst, x []float32) error {
		for i, row := range m.rows {
			sum := 0.0
			for _, c := range row {
				sum += c.value * float64(x[c.column])
			}
			dst[i] = float32(sum)
		}
		return nil
	}}.Operator(options)
}

// maxProbedRows limits the models whose entries are found by one product each.
const maxProbedRows = 2048

// hasEntries reports whether entries will serve.
func (r *run) hasEntries() bool {
	_, stored := r.model.(*matrix)
	return stored || r.pixels*r.labels <= maxProbedRows
}

// entries returns P itself.
func (r *run) entries() (*matrix, error) {
	if m, ok := r.model.(*matrix); ok {
		return m, nil
	}
	op := r.model.Operator(field.OperatorOptions{Threads: 1})
	defer op.Close()
	unit := r.newZeros(r.labels)
	var entries []Entry
	for column := range r.pixels * r.labels {
		one := &unit.data[unit.index(column%r.pixels, column/r.pixels)]
		*one = 1
		product, err := r.productWith(op, unit)
		if err != nil {
			return nil, err
		}
		for row := range r.pixels * r.labels {
			if value := product.data[product.index(row%r.pixels, row/r.pixels)]; value != 0 {
				entries = append(entries, Entry{row, column, float64(value)})
			}
		}
		product.release()
		*one = 0
	}
	probed, err := NewSparse(r.pixels, r.labels, entries)
	m, _ := probed.(*matrix)
	return m, err
}

// productWith returns Px, for the caller to release.
func (r *run) productWith(op field.Operator, x *blocks) (*blocks, error) {
	result := newBlocks(r.pixels, r.labels)
	read := func(w *worker) []float32 { return x.at(w.block) }
	return result, r.multiply(op, read, func(w *worker, product []float32) {
		vec.ClearPadding(product, w.pixels)
		copy(result.at(w.block), product)
	})
}
