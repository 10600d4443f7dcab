package field

import (
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/internal/engine/vec"
)

// glimpse is regular samples of an image and of its scores' likeliest labels.
type glimpse struct {
	image                *Field
	colours, labels      []int // for each pixel of the image, a bin; for each score, a label
	labelShape           Shape
	imageStep, scoreStep []int
}

func stepsFor(grid Shape, side int) []int {
	return []int{(grid[0] + side - 1) / side, (grid[1] + side - 1) / side}
}

func (v Part) glimpse(ctx context.Context) (g *glimpse, err error) {
	g = &glimpse{imageStep: stepsFor(v.Layout.Grid, imageSide), scoreStep: stepsFor(v.Layout.Coarse, scoreSide)}
	bands := min(3, v.Layout.Bands)
	if g.image, err = v.Arrays.Image.Crop(make([]int, 3), slices.Concat([]int{bands}, v.Layout.Grid)).sampleEvery(ctx, g.imageStep, 1); err != nil {
		return nil, err
	}
	g.colours = make([]int, g.image.Shape.Pixels())
	levels := [...]int{1: 32, 2: 14, 3: 6}[bands]
	for band := range bands {
		plane := g.image.Plane(band)
		for i, value := range plane {
			if !isFinite(value) {
				plane[i] = 0
			}
		}
		low, high := float64(slices.Min(plane)), float64(slices.Max(plane))
		for i, value := range plane {
			g.colours[i] = g.colours[i]*levels + min(levels-1, int((float64(value)-low)/max(high-low, 1e-30)*float64(levels)))
		}
	}
	if v.Meaning.Multilabel {
		v = v.Channel(0)
	}
	scores, err := v.Coarse(ctx, v.Layout.Coarse.All(), g.scoreStep)
	if err != nil {
		return nil, err
	}
	defer scores.Release()
	g.labels, g.labelShape = make([]int, scores.Shape.Pixels()), scores.Shape
	block := make([]float32, scores.Labels*BlockSize)
	for b := range vec.Blocks(len(g.labels)) {
		scores.ReadBlock(block, b)
		start, end := vec.BlockRange(b, len(g.labels))
		for k := 1; k < scores.Labels; k++ {
			for j, energy := range block[k*BlockSize:][:end-start] {
				if energy < block[j] {
					block[j], g.labels[start+j] = energy, k
				}
			}
		}
	}
	return g, nil
}

// quiet returns 1 if a placement has padding, and nearly all of that has one label.
func (g *glimpse) quiet(l Layout) float64 {
	used, counts, all := l.Placement.Used, make([]int, slices.Max(g.labels)+1), 0
	for i, label := range g.labels {
		y, x := i/g.labelShape[1]*g.scoreStep[0]-used.Origin[0], i%g.labelShape[1]*g.scoreStep[1]-used.Origin[1]
		if y < -1 || y > used.Shape[0] || x < -1 || x > used.Shape[1] { // past the scores that straddle the edge
			counts[label], all = counts[label]+1, all+1
		}
	}
	return float64(oneIf(all > 0 && 200*slices.Max(counts) >= 199*all))
}

// fit says how well the mask follows the image under a placement, from about 0 to 1. It adds the share
// of the mask's entropy that the colours explain to half the excess of contrast at its edges along an axis.
func (g *glimpse) fit(l Layout, axis int) float64 {
	shape := g.image.Shape
	var nearest [2][]int
	for a := range nearest {
		for i := range shape[a] {
			at := (l.onScores(a, i*g.imageStep[a]) - 0.5) / float64(g.scoreStep[a])
			nearest[a] = append(nearest[a], min(max(0, int(math.Round(at))), g.labelShape[a]-1))
		}
	}
	mask := make([]int, 0, len(g.colours))
	for _, y := range nearest[0] {
		for _, x := range nearest[1] {
			mask = append(mask, g.labels[y*g.labelShape[1]+x])
		}
	}
	return explained(mask, g.colours) + (g.contrast(mask, axis)-1)/2
}

// explained returns the mutual information of labels and bins, over the labels' entropy.
func explained(labels, bins []int) float64 {
	const mostBins = 216
	byLabel, all := make([][]int, slices.Max(labels)+1), make([]int, mostBins)
	for i, label := range labels {
		if byLabel[label] == nil {
			byLabel[label] = make([]int, mostBins)
		}
		byLabel[label][bins[i]]++
		all[bins[i]]++
	}
	n, entropy, information := float64(len(labels)), 0.0, 0.0
	for _, counts := range byLabel {
		size := float64(sumOf(counts))
		for bin, count := range counts {
			if c := float64(count); count > 0 {
				entropy -= c / n * math.Log(size/n)
				information += c / n * math.Log(c*n/size/float64(all[bin]))
			}
		}
	}
	return information / max(entropy, 0.02)
}

// contrast returns the image's mean step along an axis where the mask changes, over that everywhere.
func (g *glimpse) contrast(mask []int, axis int) float64 {
	const prior = 10 // edges of the usual contrast, so that a few cannot sway it
	n, width := len(mask), g.image.Shape[1]
	apart := [2]int{width, 1}[axis]
	var all, steps, atEdges, edges float64
	for i := range n - apart {
		if axis == 1 && (i+1)%width == 0 {
			continue
		}
		step := 0.0
		for at := i; at < len(g.image.Data); at += n {
			step += math.Abs(float64(g.image.Data[at+apart]) - float64(g.image.Data[at]))
		}
		step = math.Sqrt(step)
		if all, steps = all+step, steps+1; mask[i] != mask[i+apart] {
			atEdges, edges = atEdges+step, edges+1
		}
	}
	if all == 0 {
		return 1
	}
	return (atEdges/(all/steps) + prior) / (edges + prior)
}
