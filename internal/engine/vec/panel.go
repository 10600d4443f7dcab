package vec

import (
	"math"
	"slices"
)

// Panel names the rows of a block that go through a lattice together, one for each channel of a slot.
type Panel struct {
	Slot Slot
	// Scales multiply what is sliced.
	Scales [Quad]float32
	// offsets are in bytes. Channels that are left over repeat the first row, with a scale of 0.
	offsets [Quad]uint32
	end     int
}

// NewPanel returns the narrowest panel for up to four rows, with scales of 1.
func NewPanel(rows ...int) Panel {
	p := Panel{Slot: Single, end: (slices.Max(rows) + 1) * Lanes}
	for int(p.Slot) < len(rows) {
		p.Slot *= 2
	}
	for c := range p.offsets {
		if p.offsets[c] = uint32(4 * Lanes * rows[0]); c < len(rows) {
			p.offsets[c], p.Scales[c] = uint32(4*Lanes*rows[c]), 1
		}
	}
	return p
}

// Peaks keeps the greatest magnitude that Pack has met in each channel of a panel.
type Peaks [Quad * Cell]float32

// Of returns the peak of one channel.
func (p *Peaks) Of(channel int) float32 { return Max(p[channel*Cell : (channel+1)*Cell]) }

// Raise makes a channel's peak no less than a value.
func (p *Peaks) Raise(channel int, to float32) { p[channel*Cell] = max(p[channel*Cell], to) }

// Packed is a panel made ready for splatting, in an order of the kernels' own.
type Packed struct {
	pixels [Quad * Lanes]float32
	kept   [CellsPerRow]uint32 // 4 times each kept cell's number in the row
	count  [1]uint32
}

// Pack keeps each cell that has a magnitude above floor, and reports whether there is one.
func (p *Packed) Pack(block []float32, panel *Panel, floor float32, peaks *Peaks) bool {
	pack(p.pixels[:], p.kept[:], p.count[:], peaks[:], block[:panel.end], panel.offsets[:], floor, int(panel.Slot))
	return p.count[0] > 0
}

func packGo(packed []float32, kept, count []uint32, peaks, block []float32, rows []uint32, floor float32, slot int) {
	n := 0
	for cell := range CellsPerRow {
		var largest float32
		for c, offset := range rows[:slot] {
			var peak uint32 // the bits of magnitudes sort as they do
			for j, v := range block[int(offset/4)+cell*Cell:][:Cell] {
				packed[(n*Cell+j)*slot+c] = v
				peak = max(peak, math.Float32bits(v)&math.MaxInt32)
			}
			peaks[c*Cell] = max(peaks[c*Cell], math.Float32frombits(peak))
			largest = max(largest, math.Float32frombits(peak))
		}
		if largest > floor {
			kept[n] = uint32(4 * cell)
			n++
		}
	}
	count[0] = uint32(n)
}
