package jpeg

// The procedures here are those of ITU-T T.81, annex G.

func (c *component) block(x, y int) *[64]int32 {
	return (*[64]int32)(c.coefficients[64*(y*c.stride/8+x):])
}

func (s *scan) readProgressive(ch *channel, block *[64]int32) {
	switch {
	case s.first == 0 && s.refining:
		block[0] |= int32(s.bits(1)) << s.shift
	case s.first == 0:
		block[0] = s.readDC(ch) << s.shift
	case s.refining:
		s.refineBand(ch.ac, block)
	default:
		s.readBand(ch.ac, block)
	}
}

// nextRun reads how many zeros precede the next coefficient, and its size. At
// the end of the band it sets emptyBlocks, counting the current block.
func (s *scan) nextRun(ac *huffman) (zeros int, size uint, ok bool) {
	if s.emptyBlocks > 0 {
		return 0, 0, false
	}
	symbol := s.symbol(ac)
	run, size := symbol>>4, symbol&15
	if size == 0 && run != 15 {
		s.emptyBlocks = 1<<run + s.bits(run)
		return 0, 0, false
	}
	return int(run), size, true
}

func (s *scan) readBand(ac *huffman, block *[64]int32) {
	for k := s.first; k <= s.last; k++ {
		zeros, size, ok := s.nextRun(ac)
		if !ok {
			s.emptyBlocks--
			return
		}
		if k += zeros; size != 0 {
			block[zigzag[min(k, 63)]] = s.signed(size) << s.shift
		}
	}
}

func (s *scan) refineBand(ac *huffman, block *[64]int32) {
	for k := s.first; k <= s.last; k++ {
		zeros, size, ok := s.nextRun(ac)
		if !ok {
			s.correct(block, k, len(block))
			s.emptyBlocks--
			return
		}
		fresh := s.signed(min(size, 1)) << s.shift
		if k = s.correct(block, k, zeros); fresh != 0 {
			block[zigzag[min(k, 63)]] = fresh
		}
	}
}

// correct adds a bit to each nonzero coefficient from the kth on, until it has
// passed so many zeros, and returns the place of the next zero.
func (s *scan) correct(block *[64]int32, k, zeros int) int {
	bit := int32(1) << s.shift
	for ; k <= s.last; k++ {
		switch value := &block[zigzag[k]]; {
		case *value == 0:
			if zeros--; zeros < 0 {
				return k
			}
		case s.bits(1) == 0 || *value&bit != 0:
		case *value > 0:
			*value += bit
		default:
			*value -= bit
		}
	}
	return k
}

// transformAll turns the coefficients of all scans into samples.
func (c *component) transformAll() {
	var block [64]int32
	for y := range divideUp(c.height, 8) {
		for x := range divideUp(c.width, 8) {
			for i, value := range c.block(x, y) {
				block[i] = value * c.quant[i]
			}
			inverseDCT(&block, c.samples[8*(y*c.stride+x):], c.stride)
		}
	}
}
