package lattice

import (
	"math"
	"math/rand/v2"

	"github.com/crfine/crfine/internal/engine/vec"
)

// key names a vertex. It is a linear function of the coordinates, so a neighbour's
// is one addition away, and vertices in the order of their keys have their
// neighbours in order too.
type key interface{ uint32 | uint64 }

// numbering is that function: origin, plus a step for each move along a blur direction.
//
// Where it can, it counts through all the vertices of a box, in raster order. For
// coordinates c, the integer g[j] = c[0] + … + c[j] − (j+1)·c[j+1] is a multiple of
// feature j. With the later ones fixed, g[j] moves by j+2 at a time, and the last
// by 1. The count is Σ stride[j]·g[j], for strides that make the steps whole.
//
// If that would pass 62 bits, the steps are random. Then, with a million vertices,
// one lattice in ten million has two that share a key.
type numbering struct {
	origin uint64
	steps  []uint64 // along each axis and, last, back along the diagonal
	// The keys of a box are below span, and no step is longer than reach. With random steps, span is +Inf.
	span  float64
	reach uint64

	strides, margins []float64
	first            float64 // the count at key 0
}

// unitsPerSigma is how much g grows as an axis's feature grows by 1.
func unitsPerSigma(axis int) float64 { return math.Sqrt(2. / 3 * float64((axis+1)*(axis+2))) }

// newNumbering takes each feature's range.
func newNumbering(low, high []float64) *numbering {
	d, largest := len(low), 0.0
	for j := range d {
		largest = max(largest, -low[j], high[j])
	}
	n, stride := &numbering{steps: make([]uint64, d+1)}, 0.0
	for j := range d {
		index, move := float64(j), float64(j+2)
		if j == d-1 {
			move = 1
		}
		difference := math.Floor(n.span-index*stride) + 1
		stride = (difference + index*stride) / move
		// A simplex reaches j+1 from its point, which is known to float32's precision.
		margin := (index + 1) * (1.1 + largest*float64(d)/(1<<20))
		// A step from its far corner must not wrap around.
		if n.span += stride * ((high[j]-low[j])*unitsPerSigma(j) + 2*margin + index + 1); n.span > 1<<62 {
			return randomNumbering(d)
		}
		n.strides, n.margins = append(n.strides, stride), append(n.margins, margin)
		for i := range j + 1 {
			n.steps[i] += uint64(difference)
			n.steps[d] -= uint64(difference)
		}
	}
	n.first, n.span = n.bound(low, -1), n.span+3 // with bound's own margin
	above := math.Floor(n.first / (1 << 32))
	n.origin, n.reach = -(uint64(int64(math.Mod(above, 1<<32)))<<32 + uint64(n.first-above*(1<<32))), -n.steps[d]
	return n
}

func randomNumbering(d int) *numbering {
	n, random := &numbering{steps: make([]uint64, d+1), span: math.Inf(1)}, rand.New(rand.NewPCG(1, 2))
	for axis := range d {
		n.steps[axis] = random.Uint64()
		n.steps[d] -= n.steps[axis]
	}
	return n
}

// bound returns a key below (side −1) or above (side 1) those of a point's corners.
func (n *numbering) bound(features []float64, side float64) float64 {
	count := side
	for j, stride := range n.strides {
		count += stride * (features[j]*unitsPerSigma(j) + side*n.margins[j])
	}
	return math.Floor(count) - n.first
}

// embedder is [vec.Embedding.Embed], for keys of either size.
type embedder[K key] func(words []uint32, keys []K, points []float32)

func (n *numbering) shortKeys(format vec.Format) embedder[uint32] {
	var steps []uint32
	for _, step := range n.steps[:len(n.steps)-1] {
		steps = append(steps, uint32(step))
	}
	return vec.NewEmbedding(uint32(n.origin), steps, format).Embed
}

// longKeys gives the kernel, whose keys are short, the axes' numbers for steps, and
// so learns which way each simplex goes. Its result serves one goroutine.
func (n *numbering) longKeys(format vec.Format) embedder[uint64] {
	d := len(n.steps) - 1
	axes, paths := make([]uint32, d), make([]uint32, (d+1)*lanes)
	for axis := range axes {
		axes[axis] = uint32(axis)
	}
	embedding := vec.NewEmbedding(0, axes, format)
	return func(words []uint32, keys []uint64, points []float32) {
		var floors [lanes]uint64
		for axis, step := range n.steps[:d] {
			for j, z := range vec.Row(points, axis) {
				floors[j] += uint64(int64(math.Floor(float64(z)))) * step
			}
		}
		embedding.Embed(words, paths, points)
		for cell := range vec.CellsPerRow {
			paths, keys := paths[cell*(d+1)*vec.Cell:][:(d+1)*vec.Cell], keys[cell*(d+1)*vec.Cell:]
			for j, floor := range floors[cell*vec.Cell:][:vec.Cell] {
				keys[j] = n.origin + floor
			}
			for i, path := range paths[vec.Cell:] {
				keys[i+vec.Cell] = keys[i] + n.steps[path-paths[i]]
			}
		}
	}
}
