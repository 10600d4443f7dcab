package dense

import (
	"context"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/lattice"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Small values are not splatted. These are about the most by which that may change
// an entry of Px: for any one label, and for all those together that are faint
// everywhere. The second is reached only where they peak, and saves whole filterings.
const (
	tolerance      = 1e-3
	faintTolerance = 0.1
	faintest       = 0.015 // the most that the faint labels' peaks may add up to
	mildStrength   = 7     // kernels that are stronger magnify an error, and so are allowed less
)

// operator is the fused pass: for each block it slices every kernel, lets the
// caller update, and splats the result while it is still in cache.
type operator struct {
	*Model
	threads int
	filters []*lattice.Filter
	tables  [][]float32 // each term's compatibility, if it is a matrix
	workers []*workspace
	// Values no larger than floor are not splatted. The labels that were faint in
	// the last sweep share faint as a higher floor.
	floor, faint float32

	// sliced is how the last sweep's labels lie in panels, and is nil before a
	// first sweep. splatted is the same for the sweep under way.
	sliced, splatted *layout
	usage            []usage // by stripe
	// slices has, for each term, the sliced panels with their scales.
	slices [][]vec.Panel

	// With Potts terms and values that sum to 1, a pixel's products sum to a
	// constant. Once that is in totals, it gives one label's product for free.
	// factors then scale each label's product; they are nil if none is inferred.
	totals  []float32
	factors []float64

	settling *settling // nil until the first Revise

	// observe, if set, sees each term's filtered block before its compatibility
	// is applied.
	observe func(worker, block, term int, filtered []float32)
}

// workspace is one worker's memory.
type workspace struct {
	packed vec.Packed
	// cells are those of its stripe that it visits, and resting the others, by label.
	cells             []uint32
	resting           [][]uint32
	product, filtered []float32
	sent              bool
}

// Operator returns the fused form of the model's products.
func (m *Model) Operator(options field.OperatorOptions) field.Operator { return m.newOperator(options) }

func (m *Model) newOperator(options field.OperatorOptions) *operator {
	stripes := lattice.Stripes(vec.Blocks(m.pixels))
	o := &operator{
		Model: m, threads: parallel.Workers(options.Threads, stripes), splatted: fullLayout(m.labels),
		usage: make([]usage, stripes),
	}
	if options.SumsToOne {
		if potts, factors := m.asPotts(); potts != nil {
			m, o.Model, o.factors = potts, potts, factors
		}
		o.faint = float32(min(faintest, faintTolerance/m.strength()/math.Pow(max(1, m.strength()/mildStrength), 2)))
		o.floor = min(float32(tolerance/max(1, m.strength())), o.faint/float32(m.labels))
	}
	for _, term := range m.terms {
		o.filters = append(o.filters, term.Kernel.lattice.NewFilter(o.splatted.panels[0].Slot, o.threads, options.Transpose))
		var table []float32
		if term.Compatibility.form == matrixForm {
			table = term.Compatibility.table(m.labels)
		}
		o.tables = append(o.tables, table)
	}
	for range o.threads {
		size := m.labels * field.BlockSize
		o.workers = append(o.workers, &workspace{product: pool.Get[float32](size), filtered: pool.Get[float32](size)})
	}
	for s := range o.usage {
		o.usage[s] = newUsage(o.splatted)
	}
	return o
}

func (o *operator) Workers() int { return len(o.workers) }

func (o *operator) Close() {
	for _, filter := range o.filters {
		filter.Release()
	}
	for _, w := range o.workers {
		pool.Put(w.product)
		pool.Put(w.filtered)
	}
	pool.Put(o.totals)
	o.filters, o.workers, o.totals = nil, nil, nil
}

func (o *operator) Sweep(ctx context.Context, visit field.Visit) error {
	o.settling = nil
	return o.sweep(ctx, func(worker, stripe int) {
		for _, filter := range o.filters {
			filter.Fetch(stripe)
		}
		w := o.workers[worker]
		w.cells = lattice.StripeCells(w.cells[:0], stripe, vec.Blocks(o.pixels))
		for cells := w.cells; len(cells) > 0; cells = cells[vec.CellsPerRow:] {
			if next := visit(worker, blockOf(cells[0]), o.slice(worker, stripe, cells)); next != nil {
				o.splat(worker, stripe, cells, next)
			}
		}
	})
}

func blockOf(cell uint32) int { return int(cell / vec.CellsPerRow) }

// sweep runs a pass over each stripe, and filters what those have splatted.
func (o *operator) sweep(ctx context.Context, pass func(worker, stripe int)) error {
	blocks := vec.Blocks(o.pixels)
	if o.factors != nil && o.sliced != nil && o.totals == nil {
		o.totals = pool.Get[float32](blocks * field.BlockSize)
	}
	for _, filter := range o.filters {
		filter.Begin(o.splatted.panels)
	}
	err := parallel.For(ctx, o.threads, len(o.usage), func(worker, stripe int) {
		pass(worker, stripe)
		for _, filter := range o.filters {
			filter.Finish(worker, stripe)
		}
	})
	if o.sliced = nil; err != nil || !o.takeSent() {
		return err
	}
	first := o.splatted.peaks == nil // whose product gives the totals, and so must be whole
	o.sliced, o.splatted = o.splatted, o.splatted.next(o.usage, blocks, o.factors != nil, o.faint)
	for _, filter := range o.filters {
		for p := o.sliced.firstFaint(o.splatted.peaks, o.faint); p < len(o.sliced.panels) && !first; p++ {
			filter.Discard(p)
		}
	}
	o.scalePanels()
	return lattice.Blur(ctx, o.threads, o.filters...)
}

// plain reports whether a term's compatibility can be applied as it is sliced.
func (o *operator) plain(term int) bool { return o.tables[term] == nil && o.observe == nil }

func (o *operator) own(term, label int) float32 {
	return float32(o.terms[term].Compatibility.at(label, label, o.labels))
}

func (o *operator) scalePanels() {
	o.slices = o.slices[:0]
	for t, term := range o.terms {
		panels := slices.Clone(o.sliced.panels)
		for p := range panels {
			for c, label := range o.sliced.labelsOf(p) {
				if panels[p].Scales[c] = term.Kernel.lattice.Gain(); o.plain(t) {
					panels[p].Scales[c] *= o.own(t, label)
				}
			}
		}
		o.slices = append(o.slices, panels)
	}
}

// takeSent reports whether the sweep's visits returned a vector.
func (o *operator) takeSent() (sent bool) {
	for _, w := range o.workers {
		sent, w.sent = sent || w.sent, false
	}
	return sent
}

// slice returns the product with the last sweep's vector, as a block of the first
// cells of a list.
func (o *operator) slice(worker, stripe int, cells []uint32) []float32 {
	if o.sliced == nil {
		return nil
	}
	w := o.workers[worker]
	clear(w.product)
	for t := range o.terms {
		if o.plain(t) {
			o.sliceTerm(t, stripe, cells, w.product)
			continue
		}
		clear(w.filtered)
		o.sliceTerm(t, stripe, cells, w.filtered)
		if o.observe != nil {
			o.observe(worker, blockOf(cells[0]), t, w.filtered)
		}
		for label := range o.labels {
			if row := vec.Row(w.product, label); o.tables[t] == nil {
				vec.Axpy(row, o.own(t, label), vec.Row(w.filtered, label))
			} else {
				vec.CombineRows(row, w.filtered, o.tables[t][label*o.labels:][:o.labels])
			}
		}
	}
	if o.factors != nil {
		o.infer(w, cells[:min(len(cells), vec.CellsPerRow)])
	}
	return w.product
}

// infer completes a block of the Potts product, and applies the factors.
func (o *operator) infer(w *workspace, cells []uint32) {
	if o.sliced.inferred == none { // in a first product, where no cell is left out
		vec.SumRows(o.totals[cells[0]*vec.Cell:], w.product)
	} else {
		row := vec.Row(w.product, o.sliced.inferred)
		vec.SumRows(row, w.product)
		vec.Scale(row, -1, row)
		vec.AddCells(row, vec.Rows{Data: o.totals, Count: 1}, cells, 0)
	}
	for label, factor := range o.factors {
		if row := vec.Row(w.product, label); float32(factor) != 1 {
			vec.Scale(row, float32(factor), row)
		}
	}
}

// sliceTerm adds each label's filtered values to its row of dst.
func (o *operator) sliceTerm(term, stripe int, cells []uint32, dst []float32) {
	for p := range o.slices[term] {
		if filter := o.filters[term]; filter.Live(p) {
			filter.Slice(p, stripe, cells, dst, &o.slices[term][p])
		}
	}
}

func (o *operator) splat(worker, stripe int, cells []uint32, values []float32) {
	w, usage := o.workers[worker], &o.usage[stripe]
	w.sent = true
	last := min(len(cells), vec.CellsPerRow) - 1
	if pixels := last*vec.Cell + min(vec.Cell, o.pixels-int(cells[last])*vec.Cell); pixels < field.BlockSize {
		// Whatever is in the padding would keep labels alive.
		copy(w.filtered, values)
		values = w.filtered
		vec.ClearPadding(values, pixels)
	}
	usage.sample(values)
	for p := range o.splatted.panels {
		floor := o.floor
		if o.settling != nil {
			floor = o.settling.floor
		}
		if p >= o.splatted.strong {
			floor = max(floor, o.faint/float32(len(o.splatted.order)-o.splatted.starts[o.splatted.strong]))
		}
		if w.packed.Pack(values, &o.splatted.panels[p], floor, &usage.peaks[p]) {
			for _, filter := range o.filters {
				filter.Splat(worker, p, stripe, cells, &w.packed)
			}
		}
	}
}
