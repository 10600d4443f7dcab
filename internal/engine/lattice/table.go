package lattice

import (
	"math/bits"
	"unsafe"

	"github.com/crfine/crfine/internal/engine/pool"
)

// batch is the most keys that a table takes at once.
const batch = 6 * lanes

// nearCells is about how many cells stay in cache, with their keys.
const nearCells = 1 << 15

// noKey is what number 0 stands for, so that an empty cell matches no vertex.
const noKey key = 0x9e3779b97f4a7c15

// table numbers keys from 1, by open addressing.
//
// Whether a key is present is a coin toss that no branch predictor wins, and a
// wrong guess leaves each cache miss to be waited for alone. So the table takes
// keys in batches. It looks at one cell for each, without branching, and lists
// those that are left over for a further round.
type table struct {
	cells []uint32 // a key's number, or 0
	keys  []key    // by number
	count uint32   // the next number
}

func newTable(expected int) *table {
	t := &table{count: 1}
	t.resize(expected)
	return t
}

// resize makes room for so many keys, with most cells left empty.
func (t *table) resize(keys int) {
	old := *t
	t.cells = pool.Zeros[uint32](1 << bits.Len(uint(2*(keys+batch))))
	t.keys = pool.Get[key](len(t.cells) / 2)
	t.keys[0] = noKey
	copy(t.keys, old.keys[:min(len(old.keys), int(old.count))])
	mask := uint32(len(t.cells) - 1)
	for _, number := range old.cells {
		if number != 0 {
			low, high := t.keys[number].halves()
			for t.cells[low&mask] != 0 {
				low += stride(high)
			}
			t.cells[low&mask] = number
		}
	}
	old.release()
}

func (t *table) hasRoom(keys int) bool { return int(t.count)+keys <= len(t.keys) }

func (t *table) release() {
	pool.Put(t.cells)
	pool.Put(t.keys)
}

// stride is how far apart a key's cells are.
func stride(high uint32) uint32 { return high>>16 | 1 }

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

// insert sets each key's number, giving new keys the next ones.
func (t *table) insert(numbers, low, high []uint32) {
	var list [batch]uint32
	for start := 0; start < len(low); start += batch {
		if !t.hasRoom(batch) {
			t.resize(int(t.count) + batch)
		}
		end := min(start+batch, len(low))
		numbers, low, high := numbers[start:end], low[start:end], high[start:end]
		for round, left := uint32(0), t.peek(&list, numbers, low, high); len(left) > 0; round++ {
			left = t.place(left, round, numbers, low, high)
		}
	}
}

// peek sets each key's number to whatever its first cell holds, and lists those for which that is wrong.
func (t *table) peek(list *[batch]uint32, numbers, low, high []uint32) []uint32 {
	cells, keys, missed, mask, count := uncheck(t.cells), uncheck(t.keys), uncheck(list[:]), uint32(len(t.cells)-1), uint32(0)
	numbers, high = numbers[:len(low)], high[:len(low)]
	if len(t.cells) > nearCells { // with a loop to themselves, more cache misses overlap
		for i, hash := range low {
			numbers[i] = *cells.at(hash & mask)
		}
	}
	for i, hash := range low {
		number := *cells.at(hash & mask)
		numbers[i], *missed.at(count) = number, uint32(i)
		count += bit(*keys.at(number) != keyOf(hash, high[i]))
	}
	return list[:count]
}

// place tries one cell for each listed key, and lists those that met another key.
func (t *table) place(list []uint32, round uint32, numbers, low, high []uint32) []uint32 {
	cells, keys, count, mask, left := uncheck(t.cells), uncheck(t.keys), t.count, uint32(len(t.cells)-1), uint32(0)
	results, lows, highs := uncheck(numbers), uncheck(low), uncheck(high)
	for _, i := range list {
		low, high := *lows.at(i), *highs.at(i)
		key, cell := keyOf(low, high), cells.at((low+round*stride(high))&mask)
		fresh := bit(*cell == 0)
		number := *cell | count&-fresh
		*keys.at(count) = key
		*cell, *results.at(i) = number, number
		count += fresh
		*uncheck(list).at(left) = i
		left += bit(*keys.at(number) != key)
	}
	t.count = count
	return list[:left]
}
