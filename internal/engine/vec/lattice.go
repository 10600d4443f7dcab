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

// Embedding finds the simplex of the integer grid that holds a point. The
// simplex starts at the point's floor, and steps along each axis in turn, from
// the greatest fractional part to the least.
type Embedding struct {
	axes []uint32 // for each axis, its step and its tag
	// constants are the bits of a fraction that are not its tag, the origin's key, and the weights' shift.
	constants [3]uint32
	one       float32
}

// NewEmbedding takes the key of the grid's origin, and what a step along each axis adds to a key.
func NewEmbedding(origin uint32, steps []uint32, format Format) *Embedding {
	d := len(steps)
	// A tag in the low bits of each fraction breaks ties, for the earlier axis.
	e := &Embedding{constants: [3]uint32{math.MaxUint32 << bits.Len(uint(d-1)), origin, format[0]}, one: format.One()}
	for i, step := range steps {
		e.axes = append(e.axes, step, uint32(d-1-i))
	}
	return e
}

// Embed takes a block of points with d rows, which it overwrites. For their d+1
// corners, in the order of [Corners], it gives words with a weight but no place, and keys.
func (e *Embedding) Embed(words, keys []uint32, points []float32) {
	size := len(e.axes) / 2 * Lanes
	embed(words[:size+Lanes], keys[:size+Lanes], points[:size], e.axes, e.constants[:], e.one)
}

func embedGo(words, keys []uint32, features []float32, axes, constants []uint32, most float32) {
	keep, origin, shift, size := constants[0], constants[1], constants[2], len(words)/CellsPerRow
	for j := range Lanes {
		key := origin
		for i, a := j, 0; i < len(features); i, a = i+Lanes, a+2 {
			floor := float32(math.Floor(float64(features[i])))
			key += uint32(int32(floor)) * axes[a]
			features[i] = math.Float32frombits(math.Float32bits(features[i]-floor+1)&keep | axes[a+1])
		}
		threshold := float32(4)
		for corner := j/Cell*size + j%Cell; corner < (j/Cell+1)*size; corner += Cell {
			next, axis := float32(1), 0
			for i, a := j, 0; i < len(features); i, a = i+Lanes, a+2 {
				if features[i] < threshold && features[i] >= next {
					next, axis = features[i], a
				}
			}
			weight := most * max(0, min(threshold, 2)-next)
			words[corner], keys[corner] = uint32(math.RoundToEven(float64(weight)))<<shift, key
			key, threshold = key+axes[axis], next
		}
	}
}
