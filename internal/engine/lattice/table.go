package lattice

import (
	"math/bits"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// table numbers keys from 1, by open addressing.
type table[K key] struct {
	cells []uint32 // a key's number, or 0
	keys  []K      // by number. No vertex has the greatest key, so that stands for an empty cell's.
	count uint32   // the next number
}

// hash's high bits are a key's first cell.
func hash[K key](k K) uint64 { return uint64(k) * 0x9e3779b97f4a7c15 }

func (t *table[K]) shift() uint { return uint(bits.LeadingZeros64(uint64(len(t.cells)-1))) & 63 }

func (t *table[K]) hasRoom(keys int) bool { return int(t.count)+keys <= len(t.keys) }

// resize makes room for so many keys, with most cells left empty.
func (t *table[K]) resize(keys int) {
	old := *t
	t.cells = pool.Zeros[uint32](1 << bits.Len(uint(4*keys)))
	t.keys, t.count = pool.Get[K](len(t.cells)/4), 1
	if t.keys[0] = ^K(0); old.count > 1 {
		// Added one at a time, they keep their numbers.
		shift, mask := t.shift(), uint64(len(t.cells)-1)
		for _, k := range old.keys[1:old.count] {
			at := hash(k) >> shift
			for t.cells[at&mask] != 0 {
				at++
			}
			t.cells[at&mask], t.keys[t.count] = t.count, k
			t.count++
		}
	}
	old.release()
}

func (t *table[K]) release() {
	pool.Put(t.cells)
	pool.Put(t.keys)
}

// insert adds each key's number to a word, giving new keys the next ones. There must be room for them.
func (t *table[K]) insert(words []uint32, keys []K) {
	cells, known, count, shift, mask := uncheck(t.cells), uncheck(t.keys), t.count, t.shift(), uint32(len(t.cells)-1)
	words = words[:len(keys)]
	for i, k := range keys {
		at := uint32(hash(k) >> (shift & 63))
		number := *cells.at(at)
		for *known.at(number) != k {
			if number == 0 {
				*cells.at(at), *known.at(count), number = count, k, count
				count++
				break
			}
			at = (at + 1) & mask
			number = *cells.at(at)
		}
		words[i] |= number
	}
	t.count = count
}

// rank returns the keys in order, in a buffer from the pool, and replaces the numbers in some words with places in that order.
func (t *table[K]) rank(words []uint32, format vec.Format) []K {
	places := t.cells[:t.count] // nothing is looked up again
	places[0] = 0
	keys := rankKeys(places[1:], t.keys[1:t.count])
	renumber(words, uncheck(places), format[1])
	return keys
}

//go:noinline
func renumber(words []uint32, places unchecked[vec.Place], weight uint32) {
	for i := 0; i < len(words); i += 4 {
		c := (*[4]uint32)(words[i:])
		c[0], c[1] = c[0]&weight|*places.at(c[0] &^ weight), c[1]&weight|*places.at(c[1] &^ weight)
		c[2], c[3] = c[2]&weight|*places.at(c[2] &^ weight), c[3]&weight|*places.at(c[3] &^ weight)
	}
}
