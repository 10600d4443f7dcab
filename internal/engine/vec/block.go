package vec

import (
	"math"
	"slices"
)

// Lanes is the length of a block's row: element j of row k is block[k*Lanes+j].
// A lane is a pixel, and its column holds one value for each label.
//
// A few rows of this length fit the first-level cache beside their lattice
// tables. It is no power of two, so that rows fall in different cache sets.
const Lanes = 192

// Cell is the number of neighbouring lanes that are taken or skipped together,
// which fill a cache line. A row has CellsPerRow of them.
const (
	Cell        = 16
	CellsPerRow = Lanes / Cell
)

// Blocks returns the number of blocks that cover so many pixels.
func Blocks(pixels int) int { return (pixels + Lanes - 1) / Lanes }

// BlockRange returns the pixels [start, end) of a block, without its padding.
func BlockRange(block, pixels int) (start, end int) {
	return block * Lanes, min((block+1)*Lanes, pixels)
}

// ClearPadding zeroes all but the first pixels of each row of a block.
func ClearPadding(block []float32, pixels int) {
	for row := 0; row < len(block) && pixels < Lanes; row += Lanes {
		clear(block[row+pixels : row+Lanes])
	}
}

// Row returns row k of a block.
func Row[T any](block []T, k int) []T { return block[k*Lanes : (k+1)*Lanes : (k+1)*Lanes] }

// rows returns x if it is a block of at least one row, and panics otherwise.
func rows(x []float32) []float32 {
	if len(x) == 0 || len(x)%Lanes != 0 {
		panic("vec: not a whole number of rows")
	}
	return x
}

// Softmax sets each column of dst to the softmax of scale·x.
func Softmax(dst, x []float32, scale float32) { softmax(dst[:len(x)], rows(x), scale) }

// ProjectSimplex sets each column of dst to the point of the simplex that is
// nearest to scale·x.
func ProjectSimplex(dst, x []float32, scale float32) { projectSimplex(dst[:len(x)], rows(x), scale) }

// Vertex sets each column of dst to 1 in the first row where x is least, and to
// 0 in the others.
func Vertex(dst, x []float32) { vertex(dst[:len(x)], rows(x), -1) }

// ArgMax sets labels, which may be shorter than a row, to the first row where
// each column is greatest.
func ArgMax(labels []uint16, x []float32) { bestRows(labels, x, 1) }

// ArgMin is ArgMax for the least.
func ArgMin(labels []uint16, x []float32) { bestRows(labels, x, -1) }

func bestRows(labels []uint16, x []float32, scale float32) {
	var row [Lanes]uint16
	argMax(row[:], rows(x), scale)
	copy(labels, row[:])
}

// SumRows sets the row dst to the sum of x's rows.
func SumRows(dst, x []float32) { sumRows(dst[:Lanes], rows(x)) }

// MinRows sets the row dst to the least value of each column.
func MinRows(dst, x []float32) { minRows(dst[:Lanes], rows(x)) }

// MaxRows sets the row dst to the greatest value of each column.
func MaxRows(dst, x []float32) { maxRows(dst[:Lanes], rows(x)) }

// CombineRows adds weights[k] times row k of x to the row dst, for every k.
func CombineRows(dst, x, weights []float32) {
	combineRows(dst[:Lanes], x[:len(weights)*Lanes], weights)
}

// top returns the first row where scale·x is greatest in column j, and that value.
func top(x []float32, j int, scale float32) (row int, best float32) {
	best = float32(math.Inf(-1))
	for i := j; i < len(x); i += Lanes {
		if value := scale * x[i]; value > best {
			row, best = i/Lanes, value
		}
	}
	return row, best
}

func softmaxGo(dst, x []float32, scale float32) {
	scale *= math.Log2E
	for j := range Lanes {
		_, best := top(x, j, scale)
		var total float32
		for i := j; i < len(x); i += Lanes {
			dst[i] = exp2(float32(scale*x[i]) - best)
			total += dst[i]
		}
		for i := j; i < len(x); i += Lanes {
			dst[i] /= total
		}
	}
}

func projectSimplexGo(dst, x []float32, scale float32) {
	for j := range Lanes {
		_, best := top(x, j, scale)
		for i := j; i < len(x); i += Lanes {
			dst[i] = max(-1, float32(scale*x[i])-best)
		}
		threshold := float32(-1)
		for rising := true; rising; {
			var total, count float32
			for i := j; i < len(x); i += Lanes {
				if dst[i] > threshold {
					total, count = total+dst[i], count+1
				}
			}
			if rising = (total-1)/count > threshold; rising {
				threshold = (total - 1) / count
			}
		}
		for i := j; i < len(x); i += Lanes {
			dst[i] = max(0, dst[i]-threshold)
		}
	}
}

func vertexGo(dst, x []float32, scale float32) {
	for j := range Lanes {
		row, _ := top(x, j, scale)
		for i := j; i < len(x); i += Lanes {
			dst[i] = 0
		}
		dst[row*Lanes+j] = 1
	}
}

func argMaxGo(labels []uint16, x []float32, scale float32) {
	for j := range labels {
		row, _ := top(x, j, scale)
		labels[j] = uint16(row)
	}
}

func foldRowsGo(dst, x []float32, combine func(dst, x, y []float32)) {
	var total [Lanes]float32
	copy(total[:], x)
	for k := 1; k < len(x)/Lanes; k++ {
		combine(total[:], total[:], Row(x, k))
	}
	copy(dst, total[:])
}

func sumRowsGo(dst, x []float32) { foldRowsGo(dst, x, addGo) }
func minRowsGo(dst, x []float32) { foldRowsGo(dst, x, minimumGo) }
func maxRowsGo(dst, x []float32) { foldRowsGo(dst, x, maximumGo) }

func combineRowsGo(dst, x, weights []float32) {
	for k, w := range weights {
		axpbyGo(dst, Row(x, k), dst, w, 1)
	}
}

// Gap keeps the least by which some rows have exceeded their bases, and the sum of that to show a NaN.
type Gap [2 * Cell]float32

// NewGap returns the gap before any row.
func NewGap() (g Gap) {
	for j := range Cell {
		g[j] = math.MaxFloat32
	}
	return g
}

// Least returns the gap, or NaN.
func (g *Gap) Least() float32 {
	if sum := Sum(g[Cell:]); math.IsNaN(float64(sum)) {
		return sum
	}
	return Min(g[:Cell])
}

// Lump takes in a row x, and adds exp(base − x) to sums, which is of no use if that passes 2¹²⁶.
// It asks for the row that follows x in memory.
func (g *Gap) Lump(sums, x, base []float32) { lump(sums[:Lanes], g[:], x[:Lanes], base[:Lanes]) }

func lumpGo(sums, gaps, x, base []float32) {
	for j, value := range x {
		gap := value - base[j]
		gaps[0], gaps[Cell], sums[j] = min(gaps[0], gap), gaps[Cell]+gap, sums[j]+exp2(-math.Log2E*gap)
	}
}

// Leads holds, for each cell of a block, the least by which a column's minimum is
// below its other values, and the first and last row that have a column's minimum.
type Leads [3 * CellsPerRow]float32

// Measure takes the leads of a block.
func (l *Leads) Measure(x []float32) { leads(l[:], rows(x)) }

// Of returns the row that is least throughout a cell and its lead, which is 0 if no row is.
func (l *Leads) Of(cell int) (row int, lead float32) {
	if l[3*cell+1] != l[3*cell+2] {
		return 0, 0
	}
	return int(l[3*cell+1]), l[3*cell]
}

func leadsGo(dst, x []float32) {
	for cell := range CellsPerRow {
		lead, first, last := float32(math.Inf(1)), len(x), 0
		for j := cell * Cell; j < (cell+1)*Cell; j++ {
			row, best := top(x, j, -1)
			second := float32(math.MaxFloat32)
			for i := j; i < len(x); i += Lanes {
				if i/Lanes != row {
					second = min(second, x[i])
				}
			}
			lead, first, last = min(lead, second+best), min(first, row), max(last, row)
		}
		dst[3*cell], dst[3*cell+1], dst[3*cell+2] = lead, float32(first), float32(last)
	}
}

// Rows is some rows that lie evenly apart, as in a block or in the planes of a field.
type Rows struct {
	Data          []float32
	Count, Stride int
}

// RowsOf returns the rows of a block.
func RowsOf(block []float32) Rows { return Rows{block, len(block) / Lanes, Lanes} }

// At returns one row.
func (r Rows) At(k int) []float32 { return r.Data[k*r.Stride:][:Lanes] }

// AddCells adds the cells of x that a rising list names to the first cells of a block.
// The first cell of x is number origin.
func AddCells(dst []float32, x Rows, cells []uint32, origin int) {
	last := x.Count - 1
	_, _ = x.Data[(int(cells[0])-origin)*Cell], x.Data[last*x.Stride+(int(cells[len(cells)-1])-origin+1)*Cell-1]
	addCells(dst[:last*Lanes+len(cells)*Cell], x.Data, cells, -4*Cell*origin, 4*x.Stride, 4*x.Count*Lanes)
}

func addCellsGo(dst, x []float32, cells []uint32, origin, stride, size int) {
	for i, cell := range cells {
		for k := range size / 4 / Lanes {
			to := dst[k*Lanes+i*Cell:][:Cell]
			addGo(to, to, x[(origin+k*stride)/4+int(cell)*Cell:])
		}
	}
}

// Extremes keeps, for each row, its least and its greatest value, and its sum to show a NaN.
type Extremes []float32

// NewExtremes returns the extremes of so many rows, before any block.
func NewExtremes(rows int) Extremes {
	infinity := float32(math.Inf(1))
	return slices.Repeat(slices.Concat(slices.Repeat([]float32{infinity}, Cell), slices.Repeat([]float32{-infinity}, Cell), make([]float32, Cell)), rows)
}

// Add takes in a block.
func (e Extremes) Add(x []float32) { extremes(e[:len(x)/Lanes*3*Cell], rows(x)) }

// Of returns one row's extremes, which are NaN if it had a NaN.
func (e Extremes) Of(row int) (least, greatest float32) {
	e = e[3*Cell*row:]
	if sum := Sum(e[2*Cell : 3*Cell]); math.IsNaN(float64(sum)) {
		return sum, sum
	}
	return slices.Min(e[:Cell]), slices.Max(e[Cell : 2*Cell])
}

func extremesGo(state, x []float32) {
	for k := range len(x) / Lanes {
		row, e := Row(x, k), state[3*Cell*k:]
		e[0], e[Cell], e[2*Cell] = min(e[0], leastGo(row)), max(e[Cell], greatestGo(row)), e[2*Cell]+sumGo(row)
	}
}
