package lattice

import (
	"math/bits"

	"github.com/crfine/crfine/internal/engine/pool"
)

// batch is the most keys that a table takes at once.
const batch = 6 * lanes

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
	t.keys[0] = 0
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

// peek sets each key's number to whatever its first cell holds.
func (t *table) peek(numbers, low []uint32) {
	cells, mask := t.cells, uint32(len(t.cells)-1)
	numbers = numbers[:len(low)]
	for i, hash := range low {
		numbers[i] = cells[hash&mask]
	}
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
		t.peek(numbers, low)
		for round, left := uint32(0), t.listMissed(&list, numbers, low, high); len(left) > 0; round++ {
			left = t.place(left, round, numbers, low, high)
		}
	}
}

// listMissed lists the keys that peek did not find.
func (t *table) listMissed(list *[batch]uint32, numbers, low, high []uint32) []uint32 {
	keys, count := t.keys, uint32(0)
	low, high = low[:len(numbers)], high[:len(numbers)]
	for i, number := range numbers {
		list[count] = uint32(i)
		count += bit(keys[number] != keyOf(low[i], high[i])) | bit(number == 0)
	}
	return list[:count]
}

// place tries one cell for each listed key, and lists those that met another key.
func (t *table) place(list []uint32, round uint32, numbers, low, high []uint32) []uint32 {
	cells, keys, count, mask, left := t.cells, t.keys, t.count, uint32(len(t.cells)-1), uint32(0)
	low, high = low[:len(numbers)], high[:len(numbers)]
	for _, i := range list {
		key, cell := keyOf(low[i], high[i]), &cells[(low[i]+round*stride(high[i]))&mask]
		fresh := bit(*cell == 0)
		number := *cell | count&-fresh
		keys[count] = key
		*cell, numbers[i] = number, number
		count += fresh
		list[left] = i
		left += bit(keys[number] != key)
	}
	t.count = count
	return list[:left]
}

// find sets the numbers of a batch of keys, with 0 for those that are absent.
func (t *table) find(numbers, low, high []uint32) {
	var memory [batch]uint32
	cells, keys, mask := t.cells, t.keys, uint32(len(t.cells)-1)
	low, high = low[:len(numbers)], high[:len(numbers)]
	t.peek(numbers, low)
	count := uint32(0)
	for i, number := range numbers {
		memory[count] = uint32(i)
		count += bit(keys[number] != keyOf(low[i], high[i])) & bit(number != 0)
	}
	for round := uint32(1); count > 0; round++ {
		list := memory[:count]
		for _, i := range list {
			numbers[i] = cells[(low[i]+round*stride(high[i]))&mask]
		}
		count = 0
		for _, i := range list {
			list[count] = i
			count += bit(keys[numbers[i]] != keyOf(low[i], high[i])) & bit(numbers[i] != 0)
		}
	}
}
