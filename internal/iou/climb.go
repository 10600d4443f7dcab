package iou

import (
	"slices"
	"sync"

	"github.com/crfine/crfine/field"
)

const (
	// maxSweeps bounds a climb. Real maps need fewer than ten.
	maxSweeps = 100
	// leastProgress is the gain, summed over labels, that earns another sweep.
	leastProgress = 1e-6
	// leastGain keeps rounding from moving a node to and fro.
	leastGain = 1e-18
)

// choice is a node with more than one label open to it.
type choice struct {
	node        int
	first       int // of its options
	count, held int32
	area        float64
}

// choices lists the nodes that a climb may move, and their options.
type choices struct {
	nodes  []choice
	labels []field.Label // of each option
	probs  []float32     // of option i under belief c, at i*beliefs+c
}

// spareChoices saves growing the lists anew for every map, which would take as
// long as the climb.
var spareChoices = sync.Pool{New: func() any { return new(choices) }}

func newChoices() *choices {
	cs, _ := spareChoices.Get().(*choices)
	cs.nodes, cs.labels, cs.probs = cs.nodes[:0], cs.labels[:0], cs.probs[:0]
	return cs
}

func release(parts []*choices) {
	for _, part := range parts {
		spareChoices.Put(part)
	}
}

// write sets the label of each listed node.
func (cs *choices) write(y []field.Label) {
	for _, c := range cs.nodes {
		y[c.node] = cs.labels[c.first+int(c.held)]
	}
}

// climber raises Σ_c weights[c]·objective(belief c, y) by moving single nodes
// (Nowozin 2014). Each move is scored exactly, so none lowers the sum.
type climber struct {
	Objective
	weights  []float64
	overlaps []overlap // of label k under belief c, at k*len(weights)+c
	admitted []bool
}

// climb sweeps until it reaches a maximum.
func (c *climber) climb(parts ...*choices) {
	for range maxSweeps {
		var gain float64
		for _, part := range parts {
			gain += c.sweep(part)
		}
		// With one label a local maximum is the global one, so it is worth
		// reaching to the last pixel.
		if gain == 0 || gain < leastProgress && !c.ObjectOnly {
			return
		}
	}
}

// sweep gives each node in turn its best option, and returns the gain.
func (c *climber) sweep(part *choices) (total float64) {
	for i := range part.nodes {
		node := &part.nodes[i]
		held := node.first + int(node.held)
		loss := c.change(part, held, -node.area)
		best, bestGain := held, leastGain
		for option := node.first; option < node.first+int(node.count); option++ {
			if option == held || !c.admitted[part.labels[option]] {
				continue
			}
			if gain := loss + c.change(part, option, node.area); gain > bestGain {
				best, bestGain = option, gain
			}
		}
		if best != held {
			c.move(part, node, best)
			total += bestGain
		}
	}
	return total
}

// change returns the gain from adding an area to the label of an option.
func (c *climber) change(part *choices, option int, area float64) (gain float64) {
	label, beliefs := int(part.labels[option]), len(c.weights)
	if !c.counts(label) {
		return 0
	}
	for b, weight := range c.weights {
		gain += weight * c.Metric.change(c.overlaps[label*beliefs+b], area, float64(part.probs[option*beliefs+b]))
	}
	return gain
}

func (c *climber) move(part *choices, node *choice, to int) {
	from, beliefs := node.first+int(node.held), len(c.weights)
	for b := range beliefs {
		c.overlaps[int(part.labels[from])*beliefs+b].take(-node.area, float64(part.probs[from*beliefs+b]))
		c.overlaps[int(part.labels[to])*beliefs+b].take(node.area, float64(part.probs[to*beliefs+b]))
	}
	node.held = int32(to - node.first)
}

// Improve moves single nodes of y while Σ_c weights[c]·o.Expected(beliefs[c], y)
// rises. The beliefs, at least one, must all have y's nodes and the same labels.
// The guards apply to their weighted mean, and take no label away from y.
func (o Objective) Improve(y []field.Label, beliefs []*field.Field, weights []float64) {
	labels := beliefs[0].Channels
	c := climber{Objective: o, weights: Shares(weights), overlaps: make([]overlap, labels*len(beliefs)), admitted: make([]bool, labels)}
	for b, belief := range beliefs {
		for k, each := range o.overlaps(belief, y) {
			c.overlaps[k*len(beliefs)+b] = each
		}
	}
	means := make([][]float32, labels)
	for k := range means {
		mean := make([]float32, len(y))
		for b, belief := range beliefs {
			weight := float32(c.weights[b])
			for i, p := range belief.Plane(k) {
				mean[i] += weight * p
			}
		}
		if c.admitted[k] = len(y) > 0 && o.admits(k, slices.Max(mean)); c.admitted[k] {
			means[k] = mean
		}
	}

	var open choices
	for i, held := range y {
		first := len(open.labels)
		open.labels = append(open.labels, held)
		for k, mean := range means {
			if mean != nil && k != int(held) && float64(mean[i]) >= o.Floor {
				open.labels = append(open.labels, field.Label(k))
			}
		}
		options := open.labels[first:]
		if len(options) == 1 {
			open.labels = open.labels[:first]
			continue
		}
		open.nodes = append(open.nodes, choice{node: i, first: first, count: int32(len(options)), area: o.area(i)})
		for _, k := range options {
			for _, belief := range beliefs {
				open.probs = append(open.probs, belief.Data[int(k)*len(y)+i])
			}
		}
	}
	c.climb(&open)
	open.write(y)
}

// Shares returns the weights scaled to sum to 1.
func Shares(weights []float64) []float64 {
	var sum float64
	for _, weight := range weights {
		sum += weight
	}
	scaled := make([]float64, len(weights))
	for i, weight := range weights {
		scaled[i] = weight / sum
	}
	return scaled
}
