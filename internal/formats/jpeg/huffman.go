package jpeg

import (
	"bytes"
	"encoding/binary"
)

// shortCode is the longest code that is decoded by one look-up.
const shortCode = 10

type code struct{ symbol, length uint8 }

// huffman is a canonical code.
type huffman struct {
	short [1 << shortCode]code // by the next bits; length 0 if the code is longer
	// Codes of length n, left-aligned in 16 bits, are below limit[n], and code
	// c stands for symbols[c+base[n]].
	limit, base [17]int
	symbols     []byte
}

func (d *decoder) readHuffmanTables(body []byte) error {
	errTable := damaged("bad Huffman table")
	for len(body) > 0 {
		class, slot := body[0]>>4, body[0]&15
		if class > 1 || slot > 3 || len(body) < 17 {
			return errTable
		}
		h := &huffman{symbols: body[17:]}
		next, used := 0, 0
		for length := 1; length <= 16; length++ {
			count := int(body[length])
			if next+count > 1<<length || used+count > len(h.symbols) {
				return errTable
			}
			h.base[length] = used - next
			if spare := shortCode - length; spare >= 0 {
				for i := range count << spare {
					h.short[next<<spare+i] = code{h.symbols[used+i>>spare], uint8(length)}
				}
			}
			next, used = next+count, used+count
			h.limit[length] = next << (16 - length)
			next *= 2
		}
		d.huffman[class][slot], body = h, body[17+used:]
	}
	return nil
}

// decode returns the code at the top of window. Bits that are no code give a
// length that overruns any data, which the caller then reports.
func (h *huffman) decode(window uint64) (symbol, length uint) {
	if c := h.short[window>>(64-shortCode)]; c.length != 0 {
		return uint(c.symbol), uint(c.length)
	}
	return h.decodeLong(int(window >> 48))
}

func (h *huffman) decodeLong(bits int) (symbol, length uint) {
	for n := shortCode + 1; n <= 16; n++ {
		if bits < h.limit[n] {
			return uint(h.symbols[bits>>(16-n)+h.base[n]]), uint(n)
		}
	}
	return 0, noCode
}

const noCode = 1 << 30

// bitReader reads one restart interval of a scan.
type bitReader struct {
	data     []byte // unstuffed, then 8 zeros
	position uint   // in bits
}

// load takes the bytes up to the next marker, and returns the others.
func (r *bitReader) load(stuffed []byte) (rest []byte) {
	r.data, r.position = r.data[:0], 0
	for {
		i := bytes.IndexByte(stuffed, 0xff)
		if i < 0 {
			i = len(stuffed)
		}
		r.data, stuffed = append(r.data, stuffed[:i]...), stuffed[i:]
		if len(stuffed) < 2 || stuffed[1] != 0 {
			r.data = append(r.data, make([]byte, 8)...)
			return stuffed
		}
		r.data, stuffed = append(r.data, 0xff), stuffed[2:]
	}
}

// overrun reports whether more bits were read than there are.
func (r *bitReader) overrun() bool { return r.position > 8*uint(len(r.data)-8) }

// window returns at least the next 57 bits, left-aligned.
func (r *bitReader) window() uint64 { return windowAt(r.data, r.position) }

func windowAt(data []byte, position uint) uint64 {
	return binary.BigEndian.Uint64(data[min(position/8, uint(len(data)-8)):]) << (position % 8)
}

func (r *bitReader) symbol(h *huffman) uint {
	symbol, length := h.decode(r.window())
	r.position += length
	return symbol
}

func (r *bitReader) bits(n uint) int {
	value := int(r.window() >> 32 >> (32 - n))
	r.position += n
	return value
}

func (r *bitReader) signed(size uint) int32 {
	value := extend(r.window(), size)
	r.position += size
	return value
}

// extend reads a number of size bits, below 16, from the top of window. Those
// that start with 0 are negative.
func extend(window uint64, size uint) int32 {
	negative := int32(int64(^window) >> 63)
	return int32(window>>32>>((32-size)&63)) - (1<<(size&15)-1)&negative
}
