package vec

import (
	"math"
	"math/bits"
)

// Quad is the number of channels that a lattice filters at once. A vertex holds
// them side by side, in a slot of a buffer of values.
const Quad = 4

// Place names a slot. It counts in 8 bytes, the most that x86 scales an index by.
// Places are not checked here; they come only from the lattice's own builder.
type Place = uint32

// PlacesPerSlot turns a slot's number into its place.
const PlacesPerSlot = 2

// Format divides a corner's 32 bits between a place, below, and a barycentric
// weight in fixed point, above. Filtering is bound by memory, and this halves
// what a pixel reads. A photo's weights keep about 15 bits.
type Format [2]uint32 // the place's bits, and a mask of the weight's

// NewFormat returns the format for places in so many slots.
func NewFormat(slots int) Format {
	shift := bits.Len(uint(slots * PlacesPerSlot))
	return Format{uint32(shift), math.MaxUint32 << shift}
}

// Holds reports whether the format has places for so many slots.
func (f *Format) Holds(slots int) bool { return slots*PlacesPerSlot <= 1<<f[0] }

// One returns the integer that stands for a weight of 1.
func (f *Format) One() float32 { return float32(min(f[1]>>f[0], 1<<23)) }

// Redirect replaces what is in each corner's place by that entry of places.
func (f *Format) Redirect(corners []uint32, places []Place) {
	weight := f[1]
	for i, corner := range corners {
		corners[i] = corner&weight | places[corner&^weight]
	}
}

// Encode adds weights to rows of corners that hold only places.
func (f *Format) Encode(corners []uint32, weights []float32) {
	encode(corners, rows(weights[:len(corners)]), f[:], f.One())
}

func encodeGo(corners []uint32, weights []float32, format []uint32, most float32) {
	for i := range corners {
		corners[i] |= uint32(math.RoundToEven(float64(most*weights[i]))) << format[0]
	}
}

// Corners is one block's part of a lattice.
type Corners struct {
	Rows   []uint32 // one for each corner of a simplex
	Format *Format
	Norms  []float32 // a row of factors for the pixels' weights
}

func (c *Corners) rows() []uint32 { return c.Rows[:len(c.Rows)/Lanes*Lanes] }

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

// Splat adds each kept pixel to the slots at its corners, times their weights.
func (p *Packed) Splat(values []float32, c *Corners) {
	splat(values, p.quads[:], p.groups[:p.count], c.rows(), c.Format[:], c.Norms[:Lanes])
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

func slotAt(values []float32, place Place) *[Quad]float32 {
	return quadAt(values, int(place)*(Quad/PlacesPerSlot))
}

func splatGo(values, quads []float32, groups, corners, format []uint32, norms []float32) {
	for g, offset := range groups {
		for j := range group {
			x, pixel := *quadAt(quads, (g*group+j)*Quad), int(offset)/4+j
			for i := pixel; i < len(corners); i += Lanes {
				v, w := slotAt(values, corners[i]&^format[1]), norms[pixel]*float32(corners[i]>>format[0])
				v[0], v[1], v[2], v[3] = v[0]+w*x[0], v[1]+w*x[1], v[2]+w*x[2], v[3]+w*x[3]
			}
		}
	}
}

// Slice adds to each pixel of a panel the weighted sum of the slots at its
// corners, times its row's scale.
func Slice(panel *Panel, scales *[Quad]float32, values []float32, c *Corners) {
	slice(panel[0][:Lanes], panel[1][:Lanes], panel[2][:Lanes], panel[3][:Lanes], scales[:], values, c.rows(), c.Format[:], c.Norms[:Lanes])
}

func sliceGo(row0, row1, row2, row3, scales, values []float32, corners, format []uint32, norms []float32) {
	for j, norm := range norms {
		var a, b, c, d float32
		for i := j; i < len(corners); i += Lanes {
			v, w := slotAt(values, corners[i]&^format[1]), float32(corners[i]>>format[0])
			a, b, c, d = a+w*v[0], b+w*v[1], c+w*v[2], d+w*v[3]
		}
		row0[j] += scales[0] * norm * a
		row1[j] += scales[1] * norm * b
		row2[j] += scales[2] * norm * c
		row3[j] += scales[3] * norm * d
	}
}

// Blur sets each slot of dst to the same one of own, plus half of each of its
// two neighbours in values.
func Blur(dst, own, values []float32, before, after []Place) {
	n := len(before) &^ 3
	blur(dst[:Quad*n], own[:Quad*n], values, before[:n], after[:n])
	blurGo(dst[Quad*n:], own[Quad*n:], values, before[n:], after[n:])
}

func blurGo(dst, own, values []float32, before, after []uint32) {
	for i := range before {
		v, x, a, b := quadAt(dst, Quad*i), quadAt(own, Quad*i), slotAt(values, before[i]), slotAt(values, after[i])
		v[0], v[1], v[2], v[3] = x[0]+(a[0]+b[0])/2, x[1]+(a[1]+b[1])/2, x[2]+(a[2]+b[2])/2, x[3]+(a[3]+b[3])/2
	}
}

// BlurRow is Blur for neighbours that lie in rows.
func BlurRow(dst, own, before, after []float32) {
	n := whole(len(dst))
	blurRow(dst[:n], own[:n], before[:n], after[:n])
	blurRowGo(dst[n:], own[n:], before[n:], after[n:])
}

func blurRowGo(dst, own, before, after []float32) {
	for i := range dst {
		dst[i] = own[i] + (before[i]+after[i])/2
	}
}

// AddLinks adds slot from[i] to slot to[i], in order. No slot is in both lists.
func AddLinks(values []float32, to, from []Place) {
	n := len(to) &^ 3
	addLinks(values, to[:n], from[:n])
	addLinksGo(values, to[n:], from[n:])
}

func addLinksGo(values []float32, to, from []uint32) {
	for i := range to {
		v, x := slotAt(values, to[i]), slotAt(values, from[i])
		v[0], v[1], v[2], v[3] = v[0]+x[0], v[1]+x[1], v[2]+x[2], v[3]+x[3]
	}
}

// Gather sets slot i of dst to slot from[i] of values.
func Gather(dst, values []float32, from []Place) {
	n := len(from) &^ 3
	gather(dst[:Quad*n], values, from[:n])
	gatherGo(dst[Quad*n:], values, from[n:])
}

func gatherGo(dst, values []float32, from []uint32) {
	for i, place := range from {
		*quadAt(dst, Quad*i) = *slotAt(values, place)
	}
}
