package scribble

import (
	"math"

	"github.com/crfine/crfine/superpixel"
)

const (
	// binWidth and colorSigma are in CIELAB.
	binWidth   = 5
	colorSigma = 4
	blurReach  = 3 // bins
	// binsPerAxis covers sRGB with room to spare; anything beyond shares the last bin.
	binsPerAxis = 48

	// confusion is the share of the other labels' colours that each label is
	// allowed, which bounds how much colour alone can decide.
	confusion = 0.05
	// backgroundNovelty is the density of a colour that was never seen. An object
	// is sampled by a stroke or two and the background by the frame as well, so a
	// new colour is likelier to be the object's.
	backgroundNovelty, objectNovelty = 1e-4, 2e-3
)

// palette sorts an image's pixels into a grid of colour bins.
type palette struct {
	extent [3]int
	cells  []int32 // in the grid, of each bin that occurs
	binOf  []int32 // of each pixel
}

func newPalette(colors []superpixel.Color) *palette {
	low := colors[0]
	for i := range colors {
		for axis, v := range &colors[i] {
			if v < low[axis] {
				low[axis] = v
			}
		}
	}
	p := &palette{binOf: make([]int32, len(colors))}
	bins := make([]int32, binsPerAxis*binsPerAxis*binsPerAxis) // counted from 1
	var places [][3]int
	place := func(c *superpixel.Color, axis int) int {
		return int(min(uint((c[axis]-low[axis])*(1.0/binWidth)), binsPerAxis-1))
	}
	for i := range colors {
		l, a, b := place(&colors[i], 0), place(&colors[i], 1), place(&colors[i], 2)
		bin := &bins[(l*binsPerAxis+a)*binsPerAxis+b]
		if *bin == 0 {
			places = append(places, [3]int{l, a, b})
			p.extent = [3]int{max(p.extent[0], l+1), max(p.extent[1], a+1), max(p.extent[2], b+1)}
			*bin = int32(len(places))
		}
		p.binOf[i] = *bin - 1
	}
	for _, at := range places {
		p.cells = append(p.cells, int32((at[0]*p.extent[1]+at[1])*p.extent[2]+at[2]))
	}
	return p
}

// histograms holds, for each label, an amount in each bin.
type histograms [][]float64

func (p *palette) newHistograms(labels int) histograms {
	h := make(histograms, labels)
	for k := range h {
		h[k] = make([]float64, len(p.cells))
	}
	return h
}

// density returns a Gaussian kernel estimate at each bin, which is 1 for a
// histogram of that colour alone.
func (p *palette) density(histogram []float64) []float64 {
	var total float64
	for _, count := range histogram {
		total += count
	}
	cells := p.extent[0] * p.extent[1] * p.extent[2]
	grid, blurred := make([]float64, cells), make([]float64, cells)
	for bin, count := range histogram {
		grid[p.cells[bin]] = count / max(total, 1e-9)
	}
	var taps [2*blurReach + 1]float64
	for i := range taps {
		d := float64(i-blurReach) * binWidth / colorSigma
		taps[i] = math.Exp(-d * d / 2)
	}
	stride := cells
	for _, extent := range p.extent {
		stride /= extent
		clear(blurred)
		for cell, v := range grid {
			if v == 0 {
				continue
			}
			at := cell / stride % extent
			for d := max(-blurReach, -at); d <= min(blurReach, extent-1-at); d++ {
				blurred[cell+d*stride] += v * taps[d+blurReach]
			}
		}
		grid, blurred = blurred, grid
	}
	density := make([]float64, len(p.cells))
	for bin, cell := range p.cells {
		density[bin] = grid[cell]
	}
	return density
}

// energies returns −log of each label's density, at bin*labels+label.
func (p *palette) energies(h histograms, novelty []float64) []float32 {
	densities, shared := make([][]float64, len(h)), make([]float64, len(p.cells))
	for k := range h {
		densities[k] = p.density(h[k])
		for bin, d := range densities[k] {
			shared[bin] += confusion * d / float64(len(h)-1)
		}
	}
	energies := make([]float32, len(p.cells)*len(h))
	for k, density := range densities {
		for bin, d := range density {
			energies[bin*len(h)+k] = float32(-math.Log(d + shared[bin] + novelty[k]))
		}
	}
	return energies
}
