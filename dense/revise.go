package dense

import (
	"context"
	"slices"
	"sync"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/lattice"
	"github.com/crfine/crfine/internal/engine/vec"
)

// A cell of 16 pixels rests while one label leads in all of them by more than its
// field can have moved. It is then not sliced or updated, and votes for that label.
//
// How far a field can move in a sweep is taken from the settled cells that are
// visited. Those have the least to spare, and so lie nearest to whatever is changing.
// A stripe's allowance is the fastest loss of lead that it or a neighbour saw in the
// sweep before. It starts at a share of the kernels' strength, and falls only gradually.
const (
	firstAllowance = 0.3
	allowanceKept  = 0.7
)

// A resting cell leaves out its faint labels, so there is no use in splatting fainter ones
// from the others. These bound what that takes from an entry of Px, and from a pixel's sum.
const (
	restingTolerance = 0.015
	mostLeftOut      = 0.015
)

// settling is what Revise remembers from sweep to sweep.
type settling struct {
	cells []cellState
	// allowance and loss are by stripe.
	allowance, loss []float32
	sweeps          int32
	// floor stands in for the operator's.
	floor float32
}

// cellState is a cell's leading label and its lead, as of some sweep.
type cellState struct {
	label, sweep int32
	lead         float32
	// spare is what is left of the lead, beyond that which settles a pixel.
	spare float32
}

// Revise is a sweep whose next vector is minimize(Px + u), for which it visits only
// the cells that may not be settled. Those have a label that leads by more than lead.
func (o *operator) Revise(ctx context.Context, unary func(worker, block int) vec.Rows, minimize func(costs []float32), lead float32) error {
	if o.settling == nil {
		o.settling = &settling{
			cells:     make([]cellState, (o.pixels+vec.Cell-1)/vec.Cell),
			allowance: slices.Repeat([]float32{float32(o.strength()) * firstAllowance / allowanceKept}, len(o.usage)),
			loss:      make([]float32, len(o.usage)),
			floor:     float32(min(restingTolerance/max(mildStrength, o.strength()), mostLeftOut/float64(o.labels))),
		}
	}
	s := o.settling
	for stripe, allowance := range s.allowance {
		s.allowance[stripe] = max(allowanceKept*allowance, slices.Max(s.loss[max(0, stripe-1):min(len(s.loss), stripe+2)]))
	}
	s.sweeps++
	return o.sweep(ctx, func(worker, stripe int) {
		var loss float32
		for cells := o.wake(worker, stripe); len(cells) > 0; {
			now, costs := cells[:min(len(cells), vec.CellsPerRow)], o.slice(worker, stripe, cells)
			for first, end := 0, 1; first < len(now); end++ {
				if block := blockOf(now[first]); end == len(now) || blockOf(now[end]) != block {
					vec.AddCells(costs[first*vec.Cell:], unary(worker, block), now[first:end], block*vec.CellsPerRow)
					first = end
				}
			}
			loss = max(loss, s.note(now, costs, lead))
			minimize(costs)
			o.splat(worker, stripe, cells, costs)
			cells = cells[len(now):]
		}
		s.loss[stripe], o.workers[worker].sent = loss, true
	})
}

// note records the leads of some cells, and returns the fastest loss among those that were settled.
func (s *settling) note(cells []uint32, costs []float32, enough float32) (loss float32) {
	var leads vec.Leads
	leads.Measure(costs)
	for i, cell := range cells {
		label, lead := leads.Of(i)
		if was := s.cells[cell]; was.lead > enough {
			kept := lead
			if int32(label) != was.label {
				kept = 0
			}
			loss = max(loss, (was.lead-kept)/float32(s.sweeps-was.sweep))
		}
		s.cells[cell] = cellState{label: int32(label), sweep: s.sweeps, lead: lead, spare: lead - enough}
	}
	return loss
}

// wake returns the cells of a stripe that have to be visited, and splats the others.
func (o *operator) wake(worker, stripe int) []uint32 {
	w, s := o.workers[worker], o.settling
	if w.cells = w.cells[:0]; w.resting == nil {
		w.resting = make([][]uint32, o.labels)
	}
	start, end := lattice.StripeBlocks(stripe, vec.Blocks(o.pixels))
	for cell := start * vec.CellsPerRow; cell < min(end*vec.CellsPerRow, len(s.cells)); cell++ {
		c := &s.cells[cell]
		if c.spare -= s.allowance[stripe]; !(c.spare > 0) {
			w.cells = append(w.cells, uint32(cell))
		} else if int(c.label) != o.splatted.inferred {
			w.resting[c.label] = append(w.resting[c.label], uint32(cell))
		}
	}
	for panel := range o.splatted.panels {
		for channel, label := range o.splatted.labelsOf(panel) {
			for at := 0; at < len(w.resting[label]); at += vec.CellsPerRow {
				o.usage[stripe].peaks[panel].Raise(channel, 1)
				for _, filter := range o.filters {
					filter.Splat(worker, panel, stripe, w.resting[label][at:], &certain()[o.splatted.panels[panel].Slot][channel])
				}
			}
			w.resting[label] = w.resting[label][:0]
		}
	}
	return w.cells
}

// certain has, for each size of slot and each channel, a panel that is 1 in that channel and 0 in the others.
var certain = sync.OnceValue(func() (packed [vec.Quad + 1][]vec.Packed) {
	block := append(make([]float32, field.BlockSize), slices.Repeat([]float32{1}, field.BlockSize)...)
	for slot := vec.Single; slot <= vec.Quad; slot *= 2 {
		packed[slot] = make([]vec.Packed, slot)
		for c := range slot {
			rows := make([]int, slot)
			rows[c] = 1
			panel := vec.NewPanel(rows...)
			packed[slot][c].Pack(block, &panel, 0, new(vec.Peaks))
		}
	}
	return packed
})
