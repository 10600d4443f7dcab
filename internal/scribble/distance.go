package scribble

import (
	"container/heap"
	"math"

	"github.com/crfine/crfine/superpixel"
)

// lengthShare is the cost of a step across a flat area, relative to that of
// crossing a typical contrast.
const lengthShare = 0.3

type step struct {
	to   int32
	cost float32
}

// terrain lists the steps that lead out of each region.
type terrain [][]step

// newTerrain makes a step cost mostly its change of colour. Both terms are
// relative to the image's means, so its size and contrast do not matter.
func newTerrain(m *superpixel.Map) terrain {
	length := func(b superpixel.Border) float64 {
		from, to := m.Regions[b.A], m.Regions[b.B]
		return math.Hypot(float64(from.Y-to.Y), float64(from.X-to.X))
	}
	meanContrast, meanLength := 1e-3, 1e-3
	degrees := make([]int, len(m.Regions))
	for _, b := range m.Borders {
		meanContrast += b.Contrast / float64(len(m.Borders))
		meanLength += length(b) / float64(len(m.Borders))
		degrees[b.A]++
		degrees[b.B]++
	}
	t, steps := make(terrain, len(m.Regions)), make([]step, 2*len(m.Borders))
	for i, degree := range degrees {
		t[i], steps = steps[:0:degree], steps[degree:]
	}
	for _, b := range m.Borders {
		cost := float32(b.Contrast/meanContrast + lengthShare*length(b)/meanLength)
		t[b.A], t[b.B] = append(t[b.A], step{b.B, cost}), append(t[b.B], step{b.A, cost})
	}
	return t
}

// distances returns the cost of the cheapest path to each region from any
// source, and the source that it starts from.
func (t terrain) distances(isSource func(region int) bool) (costs []float32, sources []int32) {
	costs, sources = make([]float32, len(t)), make([]int32, len(t))
	var open frontier
	for i := range t {
		costs[i], sources[i] = math.MaxFloat32, int32(i)
		if isSource(i) {
			costs[i], open = 0, append(open, step{int32(i), 0})
		}
	}
	for len(open) > 0 {
		here := open[0]
		heap.Pop(&open)
		if here.cost > costs[here.to] {
			continue
		}
		for _, next := range t[here.to] {
			if cost := here.cost + next.cost; cost < costs[next.to] {
				costs[next.to], sources[next.to] = cost, sources[here.to]
				open = append(open, step{next.to, cost})
				heap.Fix(&open, len(open)-1)
			}
		}
	}
	return costs, sources
}

// frontier is a heap of regions by cost. Its users append and read the top
// themselves, as a step in an interface value would be allocated.
type frontier []step

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].cost < f[j].cost }
func (f frontier) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(any)          {}

func (f *frontier) Pop() any {
	*f = (*f)[:len(*f)-1]
	return nil
}
