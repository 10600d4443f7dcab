package iou

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/crfine/crfine/field"
)

// samplesPerStride is how many undecided pixels of one label a Tally keeps
// before it halves the rate at which it keeps them.
const samplesPerStride = 1 << 16

// Tally gathers, part by part, what a decision needs to know about a map that
// is too large to hold. Its totals are exact. Of the undecided pixels it keeps
// a sample, so its memory grows with the logarithm of their number.
type Tally struct {
	objective Objective
	whole     totals
	sample    choices
	kept      []int // by likeliest label, so that a rare one is kept whole
	skipped   []int
}

// NewTally returns an empty tally for maps with so many labels. Every pixel
// counts alike, whatever o.Areas.
func NewTally(labels int, o Objective) *Tally {
	labels, o.Areas = max(labels, 0), nil
	return &Tally{objective: o, whole: newTotals(labels), kept: make([]int, labels), skipped: make([]int, labels)}
}

// Add counts one part of the map. Parts must not overlap, and the sample
// depends on their order.
func (t *Tally) Add(ctx context.Context, probs field.Source, threads int) error {
	if _, labels := probs.Size(); labels != len(t.kept) {
		return fmt.Errorf("a part has %d labels: expected %d", labels, len(t.kept))
	}
	sums, parts, err := t.objective.survey(ctx, probs, nil, threads)
	if err != nil {
		return err
	}
	defer release(parts)
	t.whole.add(sums)
	for _, part := range parts {
		t.draw(part)
	}
	return nil
}

// Merge counts the parts that another tally has counted. The same tallies, merged
// in the same order, give the same rule, whether or not they came by way of JSON.
func (t *Tally) Merge(other *Tally) error {
	if len(other.kept) != len(t.kept) {
		return fmt.Errorf("a tally has %d labels: expected %d", len(other.kept), len(t.kept))
	}
	t.whole.add(other.whole)
	t.draw(&other.sample)
	for k, pixels := range other.skipped {
		t.skipped[k] += pixels
	}
	return nil
}

// draw samples undecided pixels. Each that it keeps takes the area of those it skipped.
func (t *Tally) draw(part *choices) {
	for _, node := range part.nodes {
		top := part.labels[node.first]
		if t.skipped[top] += int(node.area); t.skipped[top] < 1<<(t.kept[top]/samplesPerStride) {
			continue
		}
		end := node.first + int(node.count)
		t.sample.nodes = append(t.sample.nodes, choice{first: len(t.sample.labels), count: node.count, area: float64(t.skipped[top])})
		t.sample.labels = append(t.sample.labels, part.labels[node.first:end]...)
		t.sample.probs = append(t.sample.probs, part.probs[node.first:end]...)
		t.kept[top]++
		t.skipped[top] = 0
	}
}

// Rule returns the decision for all that has been added.
func (t *Tally) Rule() *Rule {
	whole, sample := newTotals(len(t.kept)), t.sample
	whole.add(t.whole)
	sample.nodes = slices.Clone(sample.nodes)
	return &Rule{t.objective.settle(whole, []*choices{&sample})}
}

// Rule labels each pixel by what it would add to the objective of a whole map.
// It looks at no other pixel, so the parts of a map meet without seams. It is
// safe for concurrent use.
type Rule struct{ settled *climber }

// Apply writes the labels of one part of the map. The tally may have been of a
// sample that missed a label, so a pixel above Presence keeps such a label.
func (r *Rule) Apply(ctx context.Context, probs field.Source, labels []field.Label, threads int) error {
	c := r.settled
	if c == nil {
		return errors.New("the rule is empty: get one from a Tally")
	}
	if _, channels := probs.Size(); channels != len(c.admitted) {
		return fmt.Errorf("a part has %d labels: expected %d", channels, len(c.admitted))
	}
	if labels == nil {
		labels = []field.Label{}
	}
	_, parts, err := c.survey(ctx, probs, labels, threads)
	defer release(parts)
	for _, part := range parts {
		for _, node := range part.nodes {
			if top := part.labels[node.first]; !c.admitted[top] && c.admits(int(top), part.probs[node.first]) {
				continue
			}
			found, bestGain := false, 0.0
			for option := node.first; option < node.first+int(node.count); option++ {
				label := part.labels[option]
				if gain := c.change(part, option, 1); c.admitted[label] && (!found || gain > bestGain) {
					labels[node.node], found, bestGain = label, true, gain
				}
			}
		}
	}
	return err
}

// Restrict returns the rule for parts that have only some of the labels, in the
// order given. Any that the rule does not know are not admitted.
func (r *Rule) Restrict(labels []int) *Rule {
	if r.settled == nil {
		return r
	}
	c := *r.settled
	c.overlaps, c.admitted = make([]overlap, len(labels)), make([]bool, len(labels))
	for row, k := range labels {
		if k >= 0 && k < len(r.settled.admitted) {
			c.overlaps[row], c.admitted[row] = r.settled.overlaps[k], r.settled.admitted[k]
		}
	}
	return &Rule{&c}
}
