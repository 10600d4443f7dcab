package tiling

import (
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/lattice"
	"github.com/crfine/crfine/internal/engine/vec"
)

const (
	// fixedBytes covers the program itself, and scratch space.
	fixedBytes = 24 << 20
	// slack allows for rounding in the buffer pool. A lattice's footprint has its own.
	slack = 1.25
)

// texture is the share of the most vertices that a picture could give a lattice.
type texture float64

const smooth, noise texture = 0.03, 1

// Job is what the memory of a refinement depends on.
type Job struct {
	field.Layout
	Labels int
	// Shared says that Labels counts the channels that a greater number of ids share.
	Shared  bool
	Kernels []Kernel
	// Reach, if set, is the least margin along each axis, whatever the kernels.
	Reach []float64
	// Vectors counts the arrays with a value for each pixel and label that are held
	// at once, and Extra is any further bytes for each pixel.
	Vectors, Extra int
	// Of the Budget, the caller has taken Held. Gathered more is taken if there are
	// tiles, by the result that they are put together in.
	Budget, Held, Gathered int64
}

// Kernel is a Gaussian with a width in pixels along each axis, that also sees so many bands.
type Kernel struct {
	Sigma []float64
	Bands int
}

// Most bounds what the whole image takes at once, whatever it shows.
func (j Job) Most() int64 { return j.bytes(j.Grid.Pixels(), noise) }

// Room returns the bytes that the vertices of a tile's lattices may take. It is at least 1.
func (j Job) Room(pixels int) int64 {
	return max(1, int64(float64(j.Budget-fixedBytes-j.Held)-j.withoutVertices()*float64(pixels)))
}

// Needs returns what the whole image takes, once its lattices' sizes are known.
func (j Job) Needs(vertices []int) int64 {
	total := j.withoutVertices() * float64(j.Grid.Pixels())
	for i, count := range vertices {
		_, perVertex := j.footprint(j.Kernels[i])
		total += perVertex * float64(count)
	}
	return fixedBytes + j.Held + int64(total)
}

func (j Job) bytes(pixels int, t texture) int64 {
	return fixedBytes + j.Held + int64(math.Ceil(j.perPixel(t)*float64(pixels)))
}

func (j Job) perPixel(t texture) float64 {
	total := j.withoutVertices()
	for _, k := range j.Kernels {
		_, perVertex := j.footprint(k)
		total += perVertex * j.density(k, t)
	}
	return total
}

func (j Job) footprint(k Kernel) (perPixel, perVertex float64) {
	return KernelFootprint(len(j.Grid)+k.Bands, j.Labels)
}

// withoutVertices returns the bytes for each pixel that do not depend on the picture.
func (j Job) withoutVertices() float64 {
	labels := float64(j.Labels)
	total := float64(4*j.Bands+16+j.Extra) + 4*labels*float64(j.Vectors) // with masks, pins and labels
	if j.Placement == nil && j.Coarse.Equal(j.Grid) {
		total += 4 * float64(j.Channels)
	} else {
		read, last := j.Under(j.Grid.All()).Shape, len(j.Grid)-1
		coarseness := float64(read.Pixels()) / float64(j.Grid.Pixels())
		total += 4 * labels * coarseness * (1 + float64(j.Grid[last])/float64(read[last]))
	}
	total *= slack
	for _, k := range j.Kernels {
		perPixel, _ := j.footprint(k)
		total += perPixel
	}
	return total
}

// density returns a kernel's vertices for each pixel.
func (j Job) density(k Kernel, t texture) float64 {
	d := float64(len(j.Grid) + k.Bands)
	if k.Bands > 0 {
		return float64(t) * (d + 1)
	}
	// The lattice has (2/3)^(d/2)·√(d+1) vertices in a cube of side σ, and
	// reaches past the grid's edges. Stripes repeat a part.
	regular := 1.25 * math.Pow(2.0/3, d/2) * math.Sqrt(d+1)
	for axis, sigma := range k.Sigma {
		regular *= 1/sigma + 3/float64(j.Grid[axis])
	}
	return min(d+1, regular)
}

// KernelFootprint returns the most bytes that a [dense.Kernel] takes at once, for each pixel and
// each vertex, while it is built and while one solver filters so many labels with
// it. The dimension is the number of features. It holds on any number of threads.
func KernelFootprint(dimension, labels int) (perPixel, perVertex float64) {
	perPixel, perVertex = lattice.Footprint(dimension, (labels+vec.Quad-1)/vec.Quad)
	return perPixel + 6, perVertex // with the operator's totals and its record of cells
}
