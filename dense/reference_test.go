package dense_test

import (
	"cmp"
	"math"
	"slices"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
)

// This file is the slow, obvious form of the package, in float64. It follows
// Adams, Baek and Davis (2010), and shares neither code nor basis with the engine.

const mostDimensions = 18

// vertex is a point of the lattice, by its d+1 coordinates that sum to 0.
type vertex [mostDimensions + 1]int16

type corner struct {
	vertex int
	weight float64
}

// textbook is a permutohedral lattice. Vertex 0 stands for one that is absent.
type textbook struct {
	dimension int
	simplices [][]corner // by pixel; nil if it is not valid
	// neighbours has each vertex's two, for each direction.
	neighbours [][][2]int
}

// coordinates returns a pixel's features over their σ: its position, fastest
// axis first, and then its values.
func coordinates(f dense.Features, pixel int) (point []float64) {
	for axis, rest := len(f.Shape)-1, pixel; axis >= 0 && f.AxisSigma != nil; axis-- {
		position := rest % f.Shape[axis]
		if f.Origin != nil {
			position += f.Origin[axis]
		}
		point, rest = append(point, float64(position)/f.AxisSigma[axis%len(f.AxisSigma)]), rest/f.Shape[axis]
	}
	for c := 0; f.Values != nil && c < f.Values.Channels; c++ {
		point = append(point, float64(f.Values.Plane(c)[pixel])/f.ValueSigma[c%len(f.ValueSigma)])
	}
	return point
}

// elevate maps a point to the plane whose coordinates sum to 0. Feature i moves
// along the vector of i+1 ones and then −(i+1).
func elevate(point []float64) []float64 {
	d := len(point)
	elevated := make([]float64, d+1)
	for i, feature := range point {
		scaled := feature * float64(d+1) * math.Sqrt(2./3) / math.Sqrt(float64((i+1)*(i+2)))
		for j := range i + 1 {
			elevated[j] += scaled
		}
		elevated[i+1] -= float64(i+1) * scaled
	}
	return elevated
}

// enclose returns the simplex around an elevated point, with barycentric weights.
func enclose(elevated []float64) ([]vertex, []float64) {
	n := len(elevated)
	nearest, order, excess := make([]int, n), make([]int, n), 0
	for i, e := range elevated {
		multiple := int(math.Round(e / float64(n)))
		nearest[i], order[i], excess = n*multiple, i, excess+multiple
	}
	residual := func(i int) float64 { return (elevated[i] - float64(nearest[i])) / float64(n) }
	rank := func() {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(residual(b), residual(a)) })
	}
	// Rounding may have left the plane. The coordinates that it moved most go back.
	rank()
	for ; excess > 0; excess-- {
		nearest[order[n-excess]] -= n
	}
	for ; excess < 0; excess++ {
		nearest[order[-excess-1]] += n
	}
	rank()

	vertices, weights := make([]vertex, n), make([]float64, n)
	for k := range n {
		for place, i := range order {
			if vertices[k][i] = int16(nearest[i] + k); place >= n-k {
				vertices[k][i] -= int16(n)
			}
		}
		if k == 0 {
			weights[k] = 1 - residual(order[0]) + residual(order[n-1])
		} else {
			weights[k] = residual(order[n-1-k]) - residual(order[n-k])
		}
	}
	return vertices, weights
}

func newTextbook(f dense.Features) *textbook {
	l := &textbook{dimension: len(coordinates(f, 0)), simplices: make([][]corner, f.Shape.Pixels())}
	numbers := map[vertex]int{}
	for pixel := range l.simplices {
		if f.Valid != nil && !f.Valid[pixel] {
			continue
		}
		vertices, weights := enclose(elevate(coordinates(f, pixel)))
		for k, v := range vertices {
			if numbers[v] == 0 {
				numbers[v] = len(numbers) + 1
			}
			l.simplices[pixel] = append(l.simplices[pixel], corner{numbers[v], weights[k]})
		}
	}
	for direction := range l.dimension + 1 {
		neighbours := make([][2]int, len(numbers)+1)
		for v, number := range numbers {
			for i := range l.dimension + 1 {
				v[i]++
			}
			v[direction] -= int16(l.dimension + 1)
			if next := numbers[v]; next != 0 {
				neighbours[number][0], neighbours[next][1] = next, number
			}
		}
		l.neighbours = append(l.neighbours, neighbours)
	}
	return l
}

// filter splats, blurs and slices one channel.
func (l *textbook) filter(x []float64, transpose bool) []float64 {
	values := make([]float64, len(l.neighbours[0]))
	for pixel, simplex := range l.simplices {
		for _, c := range simplex {
			values[c.vertex] += c.weight * x[pixel]
		}
	}
	directions := slices.Clone(l.neighbours)
	if transpose {
		slices.Reverse(directions)
	}
	for _, neighbours := range directions {
		before := slices.Clone(values)
		for v, pair := range neighbours {
			values[v] += (before[pair[0]] + before[pair[1]]) / 2
		}
	}
	filtered := make([]float64, len(x))
	for pixel, simplex := range l.simplices {
		for _, c := range simplex {
			filtered[pixel] += c.weight * values[c.vertex] / (1 + math.Pow(2, -float64(l.dimension)))
		}
	}
	return filtered
}

// apply filters each channel of x by D^−left K D^−right, or by its transpose.
func (l *textbook) apply(x *field.Field, normalization dense.Normalization, transpose bool) *field.Field {
	powers := map[dense.Normalization][2]float64{
		dense.NormalizeSymmetric: {0.5, 0.5}, dense.NormalizeBefore: {0, 1}, dense.NormalizeAfter: {1, 0}, dense.NormalizeNone: {0, 0},
	}[normalization]
	left, right := powers[0], powers[1]
	if transpose {
		left, right = right, left
	}
	sums := l.filter(slices.Repeat([]float64{1}, len(l.simplices)), false)
	result := field.New(x.Shape, x.Channels)
	for c := range x.Channels {
		input := make([]float64, len(sums))
		for i, v := range x.Plane(c) {
			input[i] = float64(v) / math.Pow(sums[i], right)
		}
		for i, v := range l.filter(input, transpose) {
			if l.simplices[i] != nil {
				result.Plane(c)[i] = float32(v / math.Pow(sums[i], left))
			}
		}
	}
	return result
}

// gaussianMeans returns each pixel's mean of x, weighed by the exact Gaussian
// whose σ is width times the features' own.
func gaussianMeans(f dense.Features, width float64, x *field.Field) *field.Field {
	points := make([][]float64, f.Shape.Pixels())
	for i := range points {
		points[i] = coordinates(f, i)
	}
	means := field.New(x.Shape, 1)
	for i, p := range points {
		var sum, total float64
		for j, q := range points {
			var squared float64
			for axis := range p {
				squared += (p[axis] - q[axis]) * (p[axis] - q[axis])
			}
			weight := math.Exp(-squared / (2 * width * width))
			sum, total = sum+weight*float64(x.Data[j]), total+weight
		}
		means.Data[i] = float32(sum / total)
	}
	return means
}

// addMixed adds to dst each pixel's values times a matrix.
func addMixed(dst, x *field.Field, entry func(k, l int) float64) {
	for k := range x.Channels {
		for l := range x.Channels {
			for i, v := range x.Plane(l) {
				dst.Plane(k)[i] += float32(entry(k, l)) * v
			}
		}
	}
}
