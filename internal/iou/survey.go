package iou

import (
	"context"
	"fmt"
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// blocksPerTask is fixed, so that sums do not depend on the thread count.
const blocksPerTask = 32

// totals describes the argmax of a probability map, label by label.
type totals struct {
	overlaps []overlap
	peaks    []float32
}

func newTotals(labels int) totals {
	return totals{overlaps: make([]overlap, labels), peaks: make([]float32, labels)}
}

func (t totals) add(other totals) {
	for k, o := range other.overlaps {
		t.overlaps[k].shared += o.shared
		t.overlaps[k].chosen += o.chosen
		t.overlaps[k].expected += o.expected
		t.peaks[k] = max(t.peaks[k], other.peaks[k])
	}
}

// blockReader reads blocks of probabilities and finds what matters in them.
// In most blocks one label is above the floor, and little is left to do.
type blockReader struct {
	source field.Source
	floor  float32
	areas  []float32 // or nil
	block  []float32
	live   []field.Label // the labels that reach the floor in this block
	best   [field.BlockSize]float32
	top    [field.BlockSize]field.Label
	totals
}

// read loads a block, adds it to the totals, and returns its range of pixels.
func (r *blockReader) read(block int) (start, end int) {
	pixels, labels := r.source.Size()
	start, end = vec.BlockRange(block, pixels)
	r.source.ReadBlock(r.block, block)
	r.live = r.live[:0]
	for k := range labels {
		row := vec.Row(r.block, k)
		peak := vec.Max(row)
		r.overlaps[k].expected += r.mass(row[:end-start], start)
		r.peaks[k] = max(r.peaks[k], peak)
		if peak >= r.floor {
			r.live = append(r.live, field.Label(k))
		}
	}
	best, top := r.best[:end-start], r.top[:end-start]
	vec.MaxRows(r.best[:], r.block)
	vec.ArgMax(top, r.block)
	for j := 0; j < len(top); {
		length := vec.RunLength(top[j:])
		r.overlaps[top[j]].shared += r.mass(best[j:j+length], start+j)
		r.overlaps[top[j]].chosen += r.area(start+j, length)
		j += length
	}
	return start, end
}

// mass returns the expected area of the pixels from start, given their probabilities.
func (r *blockReader) mass(probs []float32, start int) float64 {
	if r.areas == nil {
		return float64(vec.Sum(probs))
	}
	return float64(vec.Dot(probs, r.areas[start:start+len(probs)]))
}

func (r *blockReader) area(start, pixels int) float64 {
	if r.areas == nil {
		return float64(pixels)
	}
	return float64(vec.Sum(r.areas[start : start+pixels]))
}

// list appends the block's pixels that have a rival to their likeliest label,
// which becomes their first option.
func (r *blockReader) list(open *choices, start, end int) {
	if len(r.live) < 2 {
		return
	}
	for j, top := range r.top[:end-start] {
		if r.best[j] > 1-r.floor && r.floor > 0 {
			continue
		}
		first := len(open.labels)
		for _, k := range r.live {
			p := r.block[int(k)*field.BlockSize+j]
			if p < r.floor || k == top {
				continue
			}
			if len(open.labels) == first {
				open.labels, open.probs = append(open.labels, top), append(open.probs, r.best[j])
			}
			open.labels, open.probs = append(open.labels, k), append(open.probs, p)
		}
		if count := len(open.labels) - first; count > 0 {
			open.nodes = append(open.nodes, choice{node: start + j, first: first, count: int32(count), area: r.area(start+j, 1)})
		}
	}
}

// survey reads a probability map once. It returns its totals and its undecided
// pixels in order, and writes its argmax to labels unless that is nil.
func (o Objective) survey(ctx context.Context, probs field.Source, labels []field.Label, threads int) (totals, []*choices, error) {
	pixels, channels := probs.Size()
	if err := o.check(pixels, channels, labels); err != nil {
		return totals{}, nil, err
	}
	blocks := vec.Blocks(pixels)
	tasks := parallel.Spans(blocks, blocksPerTask)
	parts, sums := make([]*choices, tasks), make([]totals, tasks)
	err := parallel.ForSpans(ctx, threads, blocks, blocksPerTask, func(_, first, past int) {
		r := blockReader{source: probs, floor: float32(o.Floor), areas: o.Areas, block: pool.Get[float32](channels * field.BlockSize), totals: newTotals(channels)}
		defer pool.Put(r.block)
		open := newChoices()
		for block := first; block < past; block++ {
			start, end := r.read(block)
			r.list(open, start, end)
			if labels != nil {
				copy(labels[start:end], r.top[:])
			}
		}
		parts[first/blocksPerTask], sums[first/blocksPerTask] = open, r.totals
	})
	if err != nil {
		return totals{}, nil, err
	}
	whole := newTotals(channels)
	for _, sum := range sums {
		whole.add(sum)
	}
	for k, each := range whole.overlaps {
		if math.IsNaN(each.expected) || math.IsInf(each.expected, 0) {
			return totals{}, nil, fmt.Errorf("the probabilities of label %d sum to %v: expected values from 0 to 1", k, each.expected)
		}
	}
	return whole, parts, nil
}

func (o Objective) check(pixels, channels int, labels []field.Label) error {
	switch {
	case channels < 1 || channels > field.MaxLabels:
		return fmt.Errorf("%d labels: expected 1 to %d", channels, field.MaxLabels)
	case o.ObjectOnly && channels != 2:
		return fmt.Errorf("%d labels: scoring the object alone needs 2", channels)
	case labels != nil && len(labels) != pixels:
		return fmt.Errorf("room for %d labels: expected one for each of %d pixels", len(labels), pixels)
	case o.Areas != nil && len(o.Areas) != pixels:
		return fmt.Errorf("%d areas: expected one for each of %d nodes", len(o.Areas), pixels)
	case !(o.Presence >= 0 && o.Presence <= 1):
		return fmt.Errorf("presence is %v: expected a probability from 0 to 1", o.Presence)
	case !(o.Floor >= 0 && o.Floor <= 1):
		return fmt.Errorf("floor is %v: expected a probability from 0 to 1", o.Floor)
	}
	return nil
}
