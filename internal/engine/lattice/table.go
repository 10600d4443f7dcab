package lattice

import (
	"math/bits"
	"unsafe"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// batch is the most keys that a table takes at once.
const batch = 6 * lanes

// table numbers keys from 1, by open addressing.
//
// Whether a key is present is a coin toss that no branch predictor wins, and a
// wrong guess leaves each cache miss to be waited for alone. So the table takes
// keys in batches. It looks at one cell for each, without branching, and lists
// those that are left over for a further round.
type table[K key] struct {
	cells []uint32 // a key's number, or 0
	keys  []K      // by number. No vertex has the greatest key, so that stands for an empty cell's.
	count uint32   // the next number
}

// hash's high bits are a key's first cell, and its low bits how far apart its further cells are.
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
	var list, numbers [batch]uint32
	for start := 0; start < len(keys); start += batch {
		keys := keys[start:min(start+batch, len(keys))]
		peek(uncheck(numbers[:]), uncheck(t.cells), t.shift(), keys)
		t.place(list[:listMisses(uncheck(list[:]), uncheck(numbers[:]), uncheck(t.keys), keys)], uncheck(numbers[:]), uncheck(keys))
		vec.Or(words[start:][:len(keys)], numbers[:])
	}
}

// peek sets each key's number to whatever its first cell holds.
//
//go:noinline
func peek[K key](numbers, cells unchecked[uint32], shift uint, keys []K) {
	for i := 0; i < len(keys); i += 4 {
		k, n := (*[4]K)(keys[i:]), (*[4]uint32)(unsafe.Pointer(numbers.at(uint32(i))))
		n[0], n[1] = *cells.at(uint32(hash(k[0]) >> (shift & 63))), *cells.at(uint32(hash(k[1]) >> (shift & 63)))
		n[2], n[3] = *cells.at(uint32(hash(k[2]) >> (shift & 63))), *cells.at(uint32(hash(k[3]) >> (shift & 63)))
	}
}

//go:noinline
func listMisses[K key](list, numbers unchecked[uint32], known unchecked[K], keys []K) (count uint32) {
	for i, k := range keys {
		*list.at(count) = uint32(i)
		count += bit(*known.at(*numbers.at(uint32(i))) != k)
	}
	return count
}

// place finds or makes the numbers of the listed keys.
//
//go:noinline
func (t *table[K]) place(list []uint32, numbers unchecked[uint32], keys unchecked[K]) {
	cells, known, count, shift, mask := uncheck(t.cells), uncheck(t.keys), t.count, t.shift(), uint32(len(t.cells)-1)
	for _, i := range list {
		k := *keys.at(i)
		*known.at(count) = k
		for at := uint32(hash(k) >> (shift & 63)); ; at = (at + 1) & mask {
			fresh := bit(*cells.at(at) == 0)
			number := *cells.at(at) | count&-fresh
			if *known.at(number) == k {
				*cells.at(at), *numbers.at(i), count = number, number, count+fresh
				break
			}
		}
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

// bit compiles to no branch.
func bit(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

// unchecked indexes a slice with no test of its bounds, which would be a third of
// the instructions in these loops. Every index is masked, or is one of the table's own.
type unchecked[T any] struct{ first *T }

func uncheck[T any](s []T) unchecked[T] { return unchecked[T]{unsafe.SliceData(s)} }

func (u unchecked[T]) at(i uint32) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(u.first), uintptr(i)*unsafe.Sizeof(*u.first)))
}
