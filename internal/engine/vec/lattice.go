package vec

import (
	"math"
	"math/bits"
	"slices"
)

// Place names a [Slot]. It counts in halves of one, since 8 bytes is the most that
// x86 scales an index by. Places are not checked here; they come only from the
// lattice's own builder.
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

// Encode joins a block's rows of places and of weights, in the order of [Corners].
func (f *Format) Encode(corners, places []uint32, weights []float32) {
	encode(corners[:len(places)], places, rows(weights[:len(places)]), f[:], f.One())
}

func encodeGo(corners, places []uint32, weights []float32, format []uint32, most float32) {
	for i, place := range places {
		row, j := i/Lanes, i%Lanes
		weight := uint32(math.RoundToEven(float64(most * weights[i])))
		corners[(j/Cell*(len(places)/Lanes)+row)*Cell+j%Cell] = place | weight<<format[0]
	}
}

// Corners is the simplices of a lattice's pixels.
type Corners struct {
	// Words has corner r of pixel j of cell c at (c*Count+r)*Cell+j.
	Words  []uint32
	Count  int
	Format Format
	// Norms has a factor for each pixel's weights, or is nil for ones.
	Norms []float32
}

var unitNorms = slices.Repeat([]float32{1}, Cell)

// norms returns the factors, and the bytes from one cell's to the next.
func (c *Corners) norms() ([]float32, int) {
	if c.Norms == nil {
		return unitNorms, 0
	}
	return c.Norms[:len(c.Words)/c.Count], 4 * Cell
}

// split returns the cells of a rising list that fill a row, and as many that come
// after them, to be fetched meanwhile.
func (c *Corners) split(cells []uint32) (now, coming []uint32) {
	now, coming = cells[:min(len(cells), CellsPerRow)], cells[:min(len(cells), 2*CellsPerRow)]
	_ = c.Words[(int(now[len(now)-1])+1)*c.Count*Cell-1]
	return now, coming[len(coming)-len(now):]
}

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
type Peaks [Quad * Cell]float32

// Of returns the peak of one row.
func (p *Peaks) Of(row int) float32 { return Max(p[row*Cell : (row+1)*Cell]) }

// Raise makes a row's peak no less than a value.
func (p *Peaks) Raise(row int, to float32) { p[row*Cell] = max(p[row*Cell], to) }

// Packed is a panel made ready for splatting, in an order of the kernels' own.
type Packed struct {
	quads [Quad * Lanes]float32
	kept  [CellsPerRow]uint32 // 4 times each kept cell's number in the row
	count int
}

// Pack keeps each cell that has a magnitude above floor, and reports whether there is one.
func (p *Packed) Pack(panel *Panel, floor float32, peaks *Peaks) bool {
	p.count = pack(p.quads[:], p.kept[:], peaks[:], panel[0][:Lanes], panel[1][:Lanes], panel[2][:Lanes], panel[3][:Lanes], floor)
	return p.count > 0
}

func packGo(quads []float32, kept []uint32, peaks, row0, row1, row2, row3 []float32, floor float32) int {
	count := 0
	for cell := range CellsPerRow {
		var largest float32
		for c, row := range [Quad][]float32{row0, row1, row2, row3} {
			var peak uint32 // the bits of magnitudes sort as they do
			for j, v := range row[cell*Cell:][:Cell] {
				quads[(count*Cell+j)*Quad+c] = v
				peak = max(peak, math.Float32bits(v)&math.MaxInt32)
			}
			peaks[c*Cell] = max(peaks[c*Cell], math.Float32frombits(peak))
			largest = max(largest, math.Float32frombits(peak))
		}
		if largest > floor {
			kept[count] = uint32(4 * cell)
			count++
		}
	}
	return count
}
