package vec

import (
	"math"
	"math/bits"
)

// Quad is the number of channels that a lattice filters at once. A vertex holds
// them side by side, and is known by its offset: the index of its first float32.
//
// Offsets are not checked here. They come only from the lattice's own builder.
const Quad = 4

// group is the number of pixels that splatting takes or skips together.
const group = 16

// Panel is the rows of a block that go through a lattice together.
type Panel [Quad][]float32

// Embedding finds the simplex of the integer grid that holds a point. The
// simplex starts at the point's floor, and steps along each axis in turn, from
// the greatest fractional part to the least.
type Embedding struct {
	axes []uint32  // for each axis, its step's low and high half, and its tag
	keep [1]uint32 // the bits of a fraction that are not its tag
}

// NewEmbedding takes what a step along each axis adds to each half of a key.
func NewEmbedding(low, high []uint32) *Embedding {
	d := len(low)
	// A tag in the low bits of each fraction breaks ties, for the earlier axis.
	e := &Embedding{keep: [1]uint32{math.MaxUint32 << bits.Len(uint(d-1))}}
	for i := range d {
		e.axes = append(e.axes, low[i], high[i], uint32(d-1-i))
	}
	return e
}

// Embed takes a block of points with d rows, which it overwrites. It gives d+1
// rows of barycentric weights, and of each half of the corners' keys.
func (e *Embedding) Embed(weights []float32, low, high []uint32, points []float32) {
	size := len(e.axes) / 3 * Lanes
	embed(weights[:size+Lanes], low[:size+Lanes], high[:size+Lanes], points[:size], e.axes, e.keep[:])
}

func embedGo(weights []float32, low, high []uint32, features []float32, axes []uint32, keep []uint32) {
	for j := range Lanes {
		var keyLow, keyHigh uint32
		for i, a := j, 0; i < len(features); i, a = i+Lanes, a+3 {
			floor := float32(math.Floor(float64(features[i])))
			keyLow += uint32(int32(floor)) * axes[a]
			keyHigh += uint32(int32(floor)) * axes[a+1]
			features[i] = math.Float32frombits(math.Float32bits(features[i]-floor+1)&keep[0] | axes[a+2])
		}
		threshold := float32(4)
		for corner := j; corner < len(weights); corner += Lanes {
			next, axis := float32(1), 0
			for i, a := j, 0; i < len(features); i, a = i+Lanes, a+3 {
				if features[i] < threshold && features[i] >= next {
					next, axis = features[i], a
				}
			}
			low[corner], high[corner], weights[corner] = keyLow, keyHigh, max(0, min(threshold, 2)-next)
			keyLow, keyHigh, threshold = keyLow+axes[axis], keyHigh+axes[axis+1], next
		}
	}
}

// Peaks keeps the greatest magnitude that Pack has met in each row of a panel.
type Peaks [Quad * group]float32

// Of returns the peak of one row.
func (p *Peaks) Of(row int) float32 { return Max(p[row*group : (row+1)*group]) }

// Packed is a panel made ready for splatting, in an order of the kernels' own.
type Packed struct {
	quads  [Quad * Lanes]float32
	groups [Lanes / group]uint32 // each kept group's offset in a row, in bytes
	count  int
}

// Pack keeps each group of 16 pixels that has a magnitude above floor, and
// reports whether there is one.
func (p *Packed) Pack(panel *Panel, floor float32, peaks *Peaks) bool {
	p.count = pack(p.quads[:], p.groups[:], peaks[:], panel[0][:Lanes], panel[1][:Lanes], panel[2][:Lanes], panel[3][:Lanes], floor)
	return p.count > 0
}

// Splat adds each kept pixel to the vertices at its corners, times their
// weights. Both have a row for each corner.
func (p *Packed) Splat(values []float32, corners []uint32, weights []float32) {
	splat(values, p.quads[:], p.groups[:p.count], corners, rows(weights[:len(corners)]))
}

func packGo(quads []float32, groups []uint32, peaks, row0, row1, row2, row3 []float32, floor float32) int {
	count := 0
	for start := 0; start < Lanes; start += group {
		var largest float32
		for c, row := range [Quad][]float32{row0, row1, row2, row3} {
			var peak uint32 // the bits of magnitudes sort as they do
			for j, v := range row[start : start+group] {
				quads[(count*group+j)*Quad+c] = v
				peak = max(peak, math.Float32bits(v)&math.MaxInt32)
			}
			peaks[c*group] = max(peaks[c*group], math.Float32frombits(peak))
			largest = max(largest, math.Float32frombits(peak))
		}
		if largest > floor {
			groups[count] = uint32(4 * start)
			count++
		}
	}
	return count
}

func quadAt(values []float32, offset int) *[Quad]float32 { return (*[Quad]float32)(values[offset:]) }

func splatGo(values, quads []float32, groups, corners []uint32, weights []float32) {
	for g, offset := range groups {
		for j := range group {
			x := *quadAt(quads, (g*group+j)*Quad)
			for i := int(offset)/4 + j; i < len(corners); i += Lanes {
				v, w := quadAt(values, int(corners[i])), weights[i]
				v[0], v[1], v[2], v[3] = v[0]+w*x[0], v[1]+w*x[1], v[2]+w*x[2], v[3]+w*x[3]
			}
		}
	}
}

// Slice adds to each pixel of a panel the weighted sum of the vertices at its
// corners, times its row's scale.
func Slice(panel *Panel, scales *[Quad]float32, values []float32, corners []uint32, weights []float32) {
	slice(panel[0][:Lanes], panel[1][:Lanes], panel[2][:Lanes], panel[3][:Lanes], scales[:], values, corners, rows(weights[:len(corners)]))
}

func sliceGo(row0, row1, row2, row3, scales, values []float32, corners []uint32, weights []float32) {
	for j := range Lanes {
		var a, b, c, d float32
		for i := j; i < len(corners); i += Lanes {
			v, w := quadAt(values, int(corners[i])), weights[i]
			a, b, c, d = a+w*v[0], b+w*v[1], c+w*v[2], d+w*v[3]
		}
		row0[j] += scales[0] * a
		row1[j] += scales[1] * b
		row2[j] += scales[2] * c
		row3[j] += scales[3] * d
	}
}

// Blur sets each vertex of dst to the same one of own, plus half of each of its
// two neighbours in values. The number of vertices is a multiple of 4.
func Blur(dst, own, values []float32, before, after []uint32) {
	if len(before)%4 != 0 {
		panic("vec: the vertices are not a multiple of 4")
	}
	blur(dst[:Quad*len(before)], own[:Quad*len(before)], values, before, after[:len(before)])
}

func blurGo(dst, own, values []float32, before, after []uint32) {
	for i := range before {
		v, x, a, b := quadAt(dst, Quad*i), quadAt(own, Quad*i), quadAt(values, int(before[i])), quadAt(values, int(after[i]))
		v[0], v[1], v[2], v[3] = x[0]+(a[0]+b[0])/2, x[1]+(a[1]+b[1])/2, x[2]+(a[2]+b[2])/2, x[3]+(a[3]+b[3])/2
	}
}
