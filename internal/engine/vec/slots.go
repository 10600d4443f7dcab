package vec

// Slot is the number of channels that a lattice filters at once. A vertex holds
// them side by side, in a slot of a buffer of values. A buffer of pairs needs one
// more slot after its last, which is read but not used.
type Slot int

// The sizes of a slot.
const (
	Single = 1
	Pair   = 2
	Quad   = 4
)

func (s Slot) at(values []float32, place Place) []float32 {
	return values[int(place)*int(s)/PlacesPerSlot:][:s]
}

// Splat adds each kept pixel to the slots at its corners, times their weights.
// The row's cells are the first of the list, and any beyond its end are left out.
// It overwrites shares, which has room for a cell's corners.
func (s Slot) Splat(values, shares []float32, p *Packed, c *Corners, cells []uint32) {
	now, coming := c.split(cells)
	kept := p.kept[:p.count[0]]
	for len(kept) > 0 && int(kept[len(kept)-1]) >= 4*len(now) {
		kept = kept[:len(kept)-1]
	}
	norms, normSize := c.norms()
	splat(values, p.pixels[:], shares[:Cell*c.Count], kept, now, coming, c.Words, c.Format[:], norms, 4*Cell*c.Count, normSize, int(s))
}

func splatGo(values, packed, _ []float32, kept, cells, _, corners, format []uint32, norms []float32, size, normSize, slot int) {
	s := Slot(slot)
	for k, offset := range kept {
		cell := int(cells[offset/4])
		words := corners[cell*size/4:][:size/4]
		for j, norm := range norms[cell*normSize/4:][:Cell] {
			x := packed[(k*Cell+j)*slot:]
			for i := j; i < len(words); i += Cell {
				v, w := s.at(values, words[i]&^format[1]), norm*float32(words[i]>>format[0])
				for c := range v {
					v[c] += w * x[c]
				}
			}
		}
	}
}

// Slice adds to each pixel of a panel the weighted sum of the slots at its corners, times
// its row's scale. The block's cells are the first of the list.
func (p *Panel) Slice(block, values []float32, c *Corners, cells []uint32) {
	now, coming := c.split(cells)
	norms, normSize := c.norms()
	slice(block[:p.end], p.offsets[:], p.Scales[:], values,
		now, coming, c.Words, c.Format[:], norms, 4*Cell*c.Count, normSize, int(p.Slot))
}

func sliceGo(block []float32, rows []uint32, scales, values []float32, cells, _, corners, format []uint32, norms []float32, size, normSize, slot int) {
	s := Slot(slot)
	for k, cell := range cells {
		words := corners[int(cell)*size/4:][:size/4]
		for j, norm := range norms[int(cell)*normSize/4:][:Cell] {
			var sums [Quad]float32
			for i := j; i < len(words); i += Cell {
				for c, v := range s.at(values, words[i]&^format[1]) {
					sums[c] += float32(words[i]>>format[0]) * v
				}
			}
			for c, sum := range sums[:s] {
				block[int(rows[c]/4)+k*Cell+j] += scales[c] * norm * sum
			}
		}
	}
}

// Blur sets each slot of dst to the same one of own, plus half of each of its
// two neighbours in values.
func (s Slot) Blur(dst, own, values []float32, before, after []Place) {
	n := whole(len(before))
	blur(dst[:int(s)*n], own[:int(s)*n], values, before[:n], after[:n], int(s))
	blurGo(dst[int(s)*n:], own[int(s)*n:], values, before[n:], after[n:], int(s))
}

func blurGo(dst, own, values []float32, before, after []uint32, slot int) {
	s := Slot(slot)
	for i := range before {
		blurRowGo(dst[int(s)*i:][:s], own[int(s)*i:], s.at(values, before[i]), s.at(values, after[i]))
	}
}

// BlurRow is Blur for neighbours that lie in rows.
func BlurRow(dst, own, before, after []float32) {
	n := whole(len(dst))
	blurRow(dst[:n], own[:n], before[:n], after[:n])
	if last := len(dst) - Cell; n < len(dst) && last > 0 { // doing some twice does no harm, as dst is no source
		blurRow(dst[last:], own[last:len(dst)], before[last:len(dst)], after[last:len(dst)])
	} else {
		blurRowGo(dst[n:], own[n:], before[n:], after[n:])
	}
}

func blurRowGo(dst, own, before, after []float32) {
	for i := range dst {
		dst[i] = own[i] + (before[i]+after[i])/2
	}
}

// Scatter adds slot i of from to slot to[i] of values.
func (s Slot) Scatter(values, from []float32, to []Place) {
	n := whole(len(to))
	scatter(values, from[:int(s)*n], to[:n], int(s))
	scatterGo(values, from[int(s)*n:], to[n:], int(s))
}

func scatterGo(values, from []float32, to []uint32, slot int) {
	for i, place := range to {
		v := Slot(slot).at(values, place)
		addGo(v, v, from[slot*i:])
	}
}

// Gather sets slot i of dst to slot from[i] of values.
func (s Slot) Gather(dst, values []float32, from []Place) {
	n := whole(len(from))
	gather(dst[:int(s)*n], values, from[:n], int(s))
	gatherGo(dst[int(s)*n:], values, from[n:], int(s))
}

func gatherGo(dst, values []float32, from []uint32, slot int) {
	s := Slot(slot)
	for i, place := range from {
		copy(dst[int(s)*i:], s.at(values, place))
	}
}
