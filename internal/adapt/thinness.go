package adapt

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/blockwise"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/input"
)

// Vessels, cracks and wires lose every vote to their surroundings, however
// their labels are weighed, so the only safe kernel for them is a weak one. They
// are told from the noise that a CRF should remove in two ways. Unlike specks,
// they are long. Unlike white noise, a pixel's neighbour shares its label far
// more often than a pixel a few steps away does.
const (
	// leastLength is how many times thin_width a region must span to count.
	leastLength = 6
	// A label is thin if far pairs are less common than near ones by thinRatio,
	// and thick from thickRatio on.
	thinRatio, thickRatio = 0.35, 0.6
	// enoughPairs is how many near pairs a label needs to count in full.
	enoughPairs = 300
	// leastStrength is what remains of the kernels beside a thin label.
	leastStrength = 0.02
)

// pairCounts says, for each label and then each direction, how many pixels of
// long regions have the same label one step and thin_width steps away.
type pairCounts struct {
	directions [][3]int
	near, far  []float64
}

// measureThickness leaves Thickness nil if the scores are too coarse to show thin lines.
func (s *Stats) measureThickness(ctx context.Context, v input.View, thinWidth float64, threads int) error {
	coarse, last, labels := v.Layout.Under(v.Window).Shape, len(v.Layout.Grid)-1, v.Meaning.Labels
	width := int(math.Round(thinWidth * float64(coarse[last]) / float64(v.Layout.Grid[last])))
	if width < 2 {
		return nil
	}
	pairs := pairCounts{directions: directionsOf(coarse, width)}
	pairs.near, pairs.far = make([]float64, labels*len(pairs.directions)), make([]float64, labels*len(pairs.directions))
	commonest := field.Label(slices.Index(s.Mass, slices.Max(s.Mass)))
	for _, box := range spreadBoxes(coarse, max(statsValues/labels, 1<<15)) {
		likeliest, err := likeliestIn(ctx, v, box, threads)
		if err != nil {
			return err
		}
		pairs.add(likeliest, asVolume(box.Shape), commonest, width)
		pool.Put(likeliest)
	}
	s.Thickness = pairs.thickness(labels)
	return nil
}

func likeliestIn(ctx context.Context, v input.View, box field.Window, threads int) ([]field.Label, error) {
	energies, err := v.Coarse(ctx, box, nil)
	if err != nil {
		return nil, err
	}
	defer energies.Release()
	likeliest := pool.Get[field.Label](energies.Shape.Pixels())
	return likeliest, blockwise.Read(ctx, threads, energies, func(_, block int, scratch []float32) {
		start, end := vec.BlockRange(block, len(likeliest))
		vec.ArgMin(likeliest[start:end], scratch)
	})
}

// spreadBoxes returns the whole grid or, if that has more pixels than wanted,
// boxes spread evenly over it.
func spreadBoxes(grid field.Shape, pixels int) []field.Window {
	if grid.Pixels() <= pixels {
		return []field.Window{grid.All()}
	}
	dims := float64(len(grid))
	side, share := math.Pow(1<<15, 1/dims), math.Pow(float64(pixels)/float64(grid.Pixels()), 1/dims)
	boxes := []field.Window{{}}
	for _, extent := range grid {
		size, count := min(extent, int(side)), max(1, int(share*float64(extent)/side))
		var longer []field.Window
		for _, box := range boxes {
			for i := range count {
				origin := (2*i + 1) * (extent - size) / (2 * count)
				longer = append(longer, field.Window{Origin: append(slices.Clone(box.Origin), origin), Shape: append(slices.Clone(box.Shape), size)})
			}
		}
		boxes = longer
	}
	return boxes
}

func asVolume(shape field.Shape) [3]int {
	volume := [3]int{1, 1, 1}
	copy(volume[3-len(shape):], shape)
	return volume
}

// directionsOf lists the axes, and the diagonals between two, along which a grid is wider than width.
func directionsOf(grid field.Shape, width int) [][3]int {
	all := [][3]int{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}, {0, 1, 1}, {0, 1, -1}, {1, 0, 1}, {1, 0, -1}, {1, 1, 0}, {1, -1, 0}}
	shape := asVolume(grid)
	return slices.DeleteFunc(all, func(d [3]int) bool {
		return (d[0] != 0 && shape[0] <= 2*width) || (d[1] != 0 && shape[1] <= 2*width) || (d[2] != 0 && shape[2] <= 2*width)
	})
}

// add counts the pairs in a label map, region by region.
func (c *pairCounts) add(labels []field.Label, shape [3]int, commonest field.Label, width int) {
	// same returns the pixel some steps from another, if it has the given label.
	same := func(label field.Label, at, direction [3]int, steps int) (int, bool) {
		z, y, x := at[0]+steps*direction[0], at[1]+steps*direction[1], at[2]+steps*direction[2]
		i := (z*shape[1]+y)*shape[2] + x
		return i, uint(z) < uint(shape[0]) && uint(y) < uint(shape[1]) && uint(x) < uint(shape[2]) && labels[i] == label
	}
	seen := pool.Zeros[uint8](len(labels))
	defer pool.Put(seen)
	near, far := make([]float64, len(c.directions)), make([]float64, len(c.directions))
	var waiting []int
	for first, label := range labels {
		if label == commonest || seen[first] != 0 {
			continue
		}
		clear(near)
		clear(far)
		low, high := shape, [3]int{}
		for waiting, seen[first] = append(waiting, first), 1; len(waiting) > 0; {
			pixel := waiting[len(waiting)-1]
			waiting = waiting[:len(waiting)-1]
			at := [3]int{pixel / shape[2] / shape[1], pixel / shape[2] % shape[1], pixel % shape[2]}
			for axis, place := range at {
				low[axis], high[axis] = min(low[axis], place), max(high[axis], place)
			}
			for d, direction := range c.directions {
				if _, ok := same(label, at, direction, width); ok {
					far[d]++
				}
				for _, steps := range [2]int{1, -1} {
					if next, ok := same(label, at, direction, steps); ok {
						if near[d] += 0.5; seen[next] == 0 {
							waiting, seen[next] = append(waiting, next), 1
						}
					}
				}
			}
		}
		if max(high[0]-low[0], high[1]-low[1], high[2]-low[2]) >= leastLength*width {
			floats.Add(c.near[int(label)*len(near):][:len(near)], near)
			floats.Add(c.far[int(label)*len(far):][:len(far)], far)
		}
	}
}

func (c *pairCounts) thickness(labels int) []float64 {
	thickness, n := slices.Repeat([]float64{1}, labels), len(c.directions)
	for k := 0; k < labels && n > 0; k++ {
		// The best direction stands for near pairs, so that a straight line does not pass as thick.
		if near := slices.Max(c.near[k*n:][:n]); near > 0 {
			ratio := floats.Sum(c.far[k*n:][:n]) / float64(n) / near
			thickness[k] -= min(1, near/enoughPairs) * (1 - ramp(ratio, thinRatio, thickRatio))
		}
	}
	return thickness
}
