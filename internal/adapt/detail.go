package adapt

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Vessels, cracks, poles and small objects lose every vote to their surroundings,
// and a border that moves by one pixel takes much of them. So where the scores
// draw something narrow, its pixels and those beside it are held to their labels.
// The hold is as firm as the scores' contrast there, which is slight at the tip of
// a blurred blob. Specks and noise are narrow too, and get none.
const (
	// leastMass is what the pixels of a narrow region must add up to. Each counts
	// by its lead, from 1 to mostMass, so a faint line passes, and so does a sure dot of two.
	leastMass, mostMass float32 = 3.5, 3
	// noisyShare is the share of lone pixels at which a patch is nothing but noise.
	noisyShare float32 = 0.05
	// hold is the bonus for each logit of contrast. It outweighs the spatial kernel on a faint line.
	hold float32 = 1.5
)

const (
	// patchWidth is the side of the squares in which lone pixels are counted.
	patchWidth = 32
	// edgeWidth is the most pixels across a line along the image's edge. A wider strip may be the rim of anything.
	edgeWidth = 2
	// noData is the label of pixels without data.
	noData = math.MaxUint16
)

// leaders holds each pixel's likeliest label, and that one's lead over the next.
type leaders struct {
	shape  field.Shape
	valid  []bool
	labels []field.Label
	leads  []float32
}

func newLeaders(shape field.Shape, valid []bool) *leaders {
	return &leaders{shape, valid, pool.Get[field.Label](shape.Pixels()), pool.Get[float32](shape.Pixels())}
}

func (m *leaders) release() {
	pool.Put(m.labels)
	pool.Put(m.leads)
}

// take overwrites the block of energies.
func (m *leaders) take(energies []float32, block int) {
	start, end := vec.BlockRange(block, len(m.labels))
	findLeads(m.labels[start:end], m.leads[start:end], energies)
	for i := start; i < end && m.valid != nil; i++ {
		if !m.valid[i] {
			m.labels[i], m.leads[i] = noData, 0
		}
	}
}

// mostLead keeps ruled-out labels and pins from counting as endless contrast.
const mostLead = 100

var ruledOut = slices.Repeat([]float32{math.MaxFloat32}, field.BlockSize)

// findLeads overwrites the block of energies.
func findLeads(labels []field.Label, leads, energies []float32) {
	var least, next [field.BlockSize]float32
	vec.ArgMin(labels, energies)
	for j := 0; j < len(labels); {
		own := vec.Row(energies, int(labels[j]))[j:][:vec.RunLength(labels[j:])]
		copy(least[j:], own)
		j += copy(own, ruledOut)
	}
	vec.MinRows(next[:], energies)
	vec.Sub(leads, next[:len(leads)], least[:len(leads)])
	vec.Clamp(leads, leads, 0, mostLead)
}

// borders yields each pixel whose label is not that of the one a stride before it.
func (m *leaders) borders(stride int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := stride; i < len(m.labels); i++ {
			if i += commonPrefix(m.labels[i:], m.labels[i-stride:]); i < len(m.labels) && !yield(i) {
				return
			}
		}
	}
}

// commonPrefix returns how many labels at the start of a are those of b, which is no shorter.
func commonPrefix(a, b []field.Label) (n int) {
	type half = [8]field.Label // the most that is compared without a call
	for b = b[:len(a)]; n+16 <= len(a); n += 16 {
		x, y := a[n:n+16], b[n:n+16]
		if half(x) != half(y) || half(x[8:]) != half(y[8:]) {
			break
		}
	}
	for n < len(a) && a[n] == b[n] {
		n++
	}
	return n
}

// quietness returns a function that goes from 1, at a pixel with no lone ones around it, to 0 in noise.
func (m *leaders) quietness(origin []int) func(pixel int) float32 {
	last := len(m.shape) - 1
	height, width, top, left := m.shape[last-1], m.shape[last], origin[last-1]%patchWidth, origin[last]%patchWidth
	rows, columns := (top+height-1)/patchWidth+1, (left+width-1)/patchWidth+1
	patch := func(pixel int) int {
		line := pixel / width
		return (line/height*rows+(top+line%height)/patchWidth)*columns + (left+pixel%width)/patchWidth
	}
	lone := make([]float32, len(m.labels)/(height*width)*rows*columns)
	for i := range m.borders(1) {
		same := func(offset int) bool {
			return uint(i+offset) < uint(len(m.labels)) && m.labels[i+offset] == m.labels[i]
		}
		joined := same(1) || same(width) || same(-width) || same(width+1) && same(-width-1) || same(width-1) && same(1-width)
		if !joined && m.labels[i] != noData {
			lone[patch(i)]++
		}
	}
	for p, count := range lone {
		inside := func(index, offset, extent int) int {
			return min((index+1)*patchWidth, offset+extent) - max(index*patchWidth, offset)
		}
		area := max(inside(p/columns%rows, top, height)*inside(p%columns, left, width), patchWidth)
		quiet := max(0, 1-count/float32(area)/noisyShare)
		lone[p] = quiet * quiet
	}
	return func(pixel int) float32 { return lone[patch(pixel)] }
}

// run is a short row of pixels of one label, between two of other labels.
type run struct{ first, stride, length int32 }

// follow goes from a pixel for as long as its label lasts, but for no more than so many
// pixels. It returns how many there were, and their greatest lead.
func (m *leaders) follow(pixel, stride, most int) (length int, lead float32) {
	for first := pixel; length < most && m.labels[pixel] == m.labels[first]; length, pixel = length+1, pixel+stride {
		lead = max(lead, m.leads[pixel])
	}
	return length, lead
}

// room returns how many pixels lie before and after one, along the axis with a stride.
func (m *leaders) room(pixel, stride int) (before, after int) {
	axis := len(m.shape) - 1
	for step := 1; step*m.shape[axis] <= stride; axis-- {
		step *= m.shape[axis]
	}
	before = pixel / stride % m.shape[axis]
	return before, m.shape[axis] - 1 - before
}

// detail lists, for each block, what is taken off the energies that are protected.
type detail struct{ blocks [][]bonus }

type bonus struct {
	at     int32 // in the block
	amount float32
}

func (d *detail) protect(energies []float32, block int) {
	for _, b := range d.blocks[block] {
		energies[b.at] -= b.amount
	}
}

// findDetail protects the runs of at most so many pixels that form more than a speck.
func (m *leaders) findDetail(ctx context.Context, origin []int, width int, strength float32, penalties []float32) (*detail, error) {
	quietness, narrow := m.quietness(origin), pool.Zeros[uint8](len(m.labels))
	defer pool.Put(narrow)
	var runs []run
	add := func(first, stride, length int) {
		if m.labels[first] != noData && quietness(first) > 0 {
			runs = append(runs, run{int32(first), int32(stride), int32(length)})
			for j := range length {
				narrow[first+j*stride] = unsorted
			}
		}
	}
	for axis, extent := range m.shape {
		stride := m.shape[axis+1:].Pixels()
		for i := range m.borders(stride) {
			at := i / stride % extent
			if at == 0 {
				continue
			}
			if back, _ := m.follow(i-stride, -stride, min(at, edgeWidth)); back == at {
				add(i-at*stride, stride, at)
			}
			length, _ := m.follow(i, stride, min(width+1, extent-at))
			switch {
			case length == extent-at:
				if length <= edgeWidth {
					add(i, stride, length)
				}
			case length > width, m.labels[i] == noData:
			// A doubtful label between two others is a seam, and not an object.
			case penalties[m.labels[i]] == 0 || m.labels[i-stride] == m.labels[i+length*stride]:
				add(i, stride, length)
			}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	holds := pool.Zeros[float32](len(m.labels))
	defer pool.Put(holds)
	d, neighbours := &detail{make([][]bonus, vec.Blocks(len(m.labels)))}, neighbourOffsets(m.shape)
	var region []int
	for _, r := range runs {
		if narrow[r.first] == unsorted {
			region = m.sortRegion(append(region[:0], int(r.first)), narrow, neighbours, quietness)
		}
		if narrow[r.first] == structure {
			m.hold(r, holds, d)
		}
	}
	for block, bonuses := range d.blocks {
		for i, b := range bonuses {
			pixel := block*field.BlockSize + int(b.at)
			bonuses[i] = bonus{int32(m.labels[pixel])*field.BlockSize + b.at, hold * strength * holds[pixel]}
		}
	}
	return d, ctx.Err()
}

// What is known of a narrow pixel.
const (
	unsorted = 1 + iota
	speck
	structure
)

// sortRegion grows a region of narrow pixels from its first, until it is known to be a structure or has
// ended as a speck, and marks it so.
func (m *leaders) sortRegion(region []int, narrow []uint8, neighbours []int, quietness func(int) float32) []int {
	var mass float32
	narrow[region[0]] = speck
	for next := 0; next < len(region) && mass < leastMass; next++ {
		pixel := region[next]
		mass += quietness(pixel) * min(max(m.leads[pixel], 1), mostMass)
		for _, offset := range neighbours {
			switch i := pixel + offset; {
			case uint(i) >= uint(len(narrow)) || narrow[i] == 0 || m.labels[i] != m.labels[pixel]:
			case narrow[i] == unsorted:
				narrow[i], region = speck, append(region, i)
			case narrow[i] == structure:
				mass = leastMass
			}
		}
	}
	for i := 0; i < len(region) && mass >= leastMass; i++ {
		narrow[region[i]] = structure
	}
	return region
}

// neighbourOffsets lists the steps to all pixels that touch one, by a corner too. In
// a flat image they also span a gap of two pixels, as a faint line is often dashed.
func neighbourOffsets(shape field.Shape) []int {
	offsets, reach := []int{0}, 3
	if len(shape) > 2 {
		reach = 1
	}
	for axis := range shape {
		for _, offset := range slices.Clone(offsets) {
			stride := shape[axis+1:].Pixels()
			for steps := 1; steps <= reach; steps++ {
				offsets = append(offsets, offset-steps*stride, offset+steps*stride)
			}
		}
	}
	return offsets[1:]
}

// hold raises the holds on a run to its contrast: its own lead, and the lesser of those on its
// two sides. A side that is longer than the run is held too, so that the run does not swell.
func (m *leaders) hold(r run, holds []float32, d *detail) {
	first, stride, length := int(r.first), int(r.stride), int(r.length)
	last := first + (length-1)*stride
	before, _ := m.room(first, stride)
	_, after := m.room(last, stride)
	_, lead := m.follow(first, stride, length)
	lengthBefore, leadBefore := m.follow(first-stride, -stride, min(before, length+1))
	lengthAfter, leadAfter := m.follow(last+stride, stride, min(after, length+1))
	if lengthBefore > length {
		first -= stride
	}
	if lengthAfter > length {
		last += stride
	}
	contrast := lead + min(leadBefore, leadAfter)
	if before == 0 || after == 0 {
		contrast = lead + max(leadBefore, leadAfter)
	}
	for i := first; i <= last && contrast > 0; i += stride {
		if m.labels[i] == noData {
			continue
		}
		if block := i / field.BlockSize; holds[i] == 0 {
			d.blocks[block] = append(d.blocks[block], bonus{at: int32(i % field.BlockSize)})
		}
		holds[i] = max(holds[i], contrast)
	}
}
