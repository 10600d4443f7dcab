package jpeg

import (
	"errors"

	"github.com/crfine/crfine/internal/engine/pool"
)

// zigzag gives the row-major place of the kth coefficient in the stream.
var zigzag = func() (order [64]uint8) {
	k := 0
	for diagonal := range 15 {
		for step := range diagonal + 1 {
			row := step
			if diagonal%2 == 0 {
				row = diagonal - step
			}
			if column := diagonal - row; row < 8 && column < 8 {
				order[k] = uint8(8*row + column)
				k++
			}
		}
	}
	return order
}()

// channel is a component's part in a scan.
type channel struct {
	*component
	dc, ac     *huffman
	previousDC int32
}

type scan struct {
	bitReader
	channels []channel
	// A progressive scan holds one bit, or the leading bits, of a band of the
	// coefficients.
	first, last int
	shift       uint
	refining    bool
	emptyBlocks int // blocks to come with nothing new in the band
}

func (d *decoder) readScan(body []byte) error {
	s, err := d.parseScan(body)
	if err != nil {
		return err
	}
	s.data = pool.Get[uint8](len(d.rest) + 8)
	defer pool.Put(s.data)

	// A scan of one component goes block by block, and leaves out the padding.
	wide, high := d.unitsWide, d.unitsHigh
	if len(s.channels) == 1 {
		wide, high = divideUp(s.channels[0].width, 8), divideUp(s.channels[0].height, 8)
	}
	d.rest = s.load(d.rest)
	for unit := range wide * high {
		if d.restartEvery > 0 && unit > 0 && unit%d.restartEvery == 0 {
			if err := d.restart(s, unit/d.restartEvery-1); err != nil {
				return err
			}
		}
		s.readUnit(unit%wide, unit/wide)
		if s.overrun() && len(d.rest) < 2 {
			return errTruncated
		} else if s.overrun() {
			return damaged("its compressed pixels make no sense")
		}
	}
	return nil
}

func (d *decoder) parseScan(body []byte) (*scan, error) {
	errHeader := damaged("bad scan header")
	if d.scans++; d.scans > maxScans || len(body) < 6 || len(body) != 4+2*int(body[0]) {
		return nil, errHeader
	}
	specs, band := body[1:len(body)-3], body[len(body)-3:]
	s := &scan{last: 63}
	if d.progressive {
		s.first, s.last, s.refining, s.shift = int(band[0]), int(band[1]), band[2]>>4 != 0, uint(band[2]&15)
		if s.first > s.last || s.last > 63 || s.first == 0 && s.last != 0 || s.first > 0 && len(specs) != 2 {
			return nil, errHeader
		}
	}
	for ; len(specs) > 0; specs = specs[2:] {
		c := d.componentFor(s, specs[0])
		if c == nil || specs[1]&0xcc != 0 || d.quant[c.quantTable] == nil {
			return nil, errHeader
		}
		if c.quant == nil {
			c.quant = d.quant[c.quantTable]
		}
		ch := channel{component: c, dc: d.huffman[0][specs[1]>>4], ac: d.huffman[1][specs[1]&15]}
		if ch.dc == nil && s.first == 0 && !s.refining || ch.ac == nil && s.last > 0 {
			return nil, errors.New("the JPEG has no Huffman tables, like a raw Motion JPEG frame; save it again as a JPEG or PNG")
		}
		s.channels = append(s.channels, ch)
	}
	return s, nil
}

// componentFor returns the first component with an id that is not yet in the
// scan, since some cameras give all of them the same id.
func (d *decoder) componentFor(s *scan, id byte) *component {
	for i := range d.components {
		c, taken := &d.components[i], false
		for _, ch := range s.channels {
			taken = taken || ch.component == c
		}
		if c.id == id && !taken {
			return c
		}
	}
	return nil
}

func (d *decoder) restart(s *scan, interval int) error {
	marker, found := d.nextMarker()
	if !found {
		return errTruncated
	}
	if int(marker) != firstRestart+interval%8 {
		return damaged("a restart marker is missing")
	}
	d.rest, s.emptyBlocks = s.load(d.rest), 0
	for i := range s.channels {
		s.channels[i].previousDC = 0
	}
	return nil
}

func (s *scan) readUnit(x, y int) {
	if len(s.channels) == 1 {
		s.readBlock(&s.channels[0], x, y)
		return
	}
	for i := range s.channels {
		ch := &s.channels[i]
		for down := range ch.down {
			for across := range ch.across {
				s.readBlock(ch, x*ch.across+across, y*ch.down+down)
			}
		}
	}
}

func (s *scan) readBlock(ch *channel, x, y int) {
	if ch.coefficients != nil {
		s.readProgressive(ch, ch.block(x, y))
		return
	}
	var block [64]int32
	block[0] = s.readDC(ch) * ch.quant[0]
	// Most of a decoder's time is spent here, so the reader's state is held in
	// locals, and one window serves both a code and its value.
	data, position, ac, quant := s.data, s.position, ch.ac, ch.quant
	for k := uint(1); k < 64; k++ {
		window := windowAt(data, position)
		c := ac.short[window>>(64-shortCode)]
		symbol, length := uint(c.symbol), uint(c.length)
		if length == 0 {
			symbol, length = ac.decodeLong(int(window >> 48))
		}
		zeros, size := symbol>>4, symbol&15
		position += length + size
		if size == 0 && zeros != 15 {
			break
		}
		k += zeros
		place := zigzag[min(k, 63)] % 64
		block[place] = extend(window<<(length%64), size) * quant[place]
	}
	s.position = position
	inverseDCT(&block, ch.samples[8*(y*ch.stride+x):], ch.stride)
}

func (s *scan) readDC(ch *channel) int32 {
	ch.previousDC += s.signed(s.symbol(ch.dc) & 15)
	return ch.previousDC
}
