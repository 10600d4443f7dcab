package superpixel

import (
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/engine/vec"
)

// leastAffinity is what even the sharpest border costs, relative to one in a
// flat area, so that a cut still prefers short borders there.
const leastAffinity = 0.05

// Width returns the side of a square of the regions' mean area, in pixels.
func (m *Map) Width() float64 { return math.Sqrt(float64(len(m.Of)) / float64(len(m.Regions))) }

// Potts returns a CRF on the regions whose unary energies are all 0.
//
// Its edges are sensitive to contrast: a border as long as a typical region is
// wide costs smoothness·(0.05 + exp(−d²/2⟨d²⟩)), where d is its contrast and
// ⟨d²⟩ the mean over the image.
func (m *Map) Potts(labels int, smoothness float64) *graph.Graph {
	g := &graph.Graph{
		Labels: labels, Unary: make([]float32, len(m.Regions)*labels), Areas: make([]float32, len(m.Regions)),
		Edges: make([][2]int32, len(m.Borders)), Weights: make([]float32, len(m.Borders)),
	}
	for i, region := range m.Regions {
		g.Areas[i] = region.Area
	}
	meanSquare := 1e-6 // for an image of one colour
	for _, b := range m.Borders {
		meanSquare += b.Contrast * b.Contrast / float64(len(m.Borders))
	}
	perPixel := smoothness / m.Width()
	for e, b := range m.Borders {
		d := b.Contrast
		g.Edges[e] = [2]int32{b.A, b.B}
		g.Weights[e] = b.Length * float32(perPixel*(leastAffinity+math.Exp(-d*d/(2*meanSquare))))
	}
	return g
}

// Graph is Potts with the pixels' unary energies pooled: each region has their
// sum, divided by the mean area of a region, less that of its best label.
func (m *Map) Graph(unary field.Source, smoothness float64) (*graph.Graph, error) {
	pixels, labels := unary.Size()
	if pixels != len(m.Of) {
		return nil, fmt.Errorf("the scores have %d pixels; expected the image's %d", pixels, len(m.Of))
	}
	if !(smoothness >= 0 && smoothness <= 1e6) {
		return nil, fmt.Errorf("smoothness is %v; expected a weight from 0 to 1e6", smoothness)
	}
	sums, block := make([]float64, len(m.Regions)*labels), make([]float32, labels*field.BlockSize)
	for b := range vec.Blocks(pixels) {
		unary.ReadBlock(block, b)
		start, end := vec.BlockRange(b, pixels)
		for j, region := range m.Of[start:end] {
			row := sums[int(region)*labels:][:labels]
			for k := range row {
				row[k] += float64(block[k*field.BlockSize+j])
			}
		}
	}
	g, perPixel := m.Potts(labels, smoothness), float64(len(m.Regions))/float64(pixels)
	for i := range m.Regions {
		row := sums[i*labels:][:labels]
		least := slices.Min(row)
		for k, sum := range row {
			g.Unary[i*labels+k] = float32(min((sum-least)*perPixel, forbidden))
		}
	}
	return g, g.Validate()
}

// forbidden is the unary energy that rules a label out.
const forbidden = 10000
