package lattice

import (
	"math/bits"
	"math/rand/v2"

	"github.com/crfine/crfine/internal/pool"
)

// A vertex's key is the sum of its coordinates, each times a fixed random step,
// taken twice over in 32 bits. So a key has one size in any dimension, is its own
// hash, and gives a neighbour's key by one addition. Two of V vertices share a key
// with a chance near V²/2⁶⁵: one in 30 million for a million vertices.
type steps struct{ low, high []uint32 }

// newSteps returns the steps along each axis and, last, back along the diagonal.
func newSteps(dimension int) steps {
	random := rand.New(rand.NewPCG(1, 2))
	s := steps{make([]uint32, dimension+1), make([]uint32, dimension+1)}
	for axis := range dimension {
		s.low[axis], s.high[axis] = random.Uint32()|1, random.Uint32()|1
		s.low[dimension] -= s.low[axis]
		s.high[dimension] -= s.high[axis]
	}
	return s
}

// batch is the most keys that a table takes at once.
const batch = 4 * lanes

// table numbers keys from 1, by open addressing.
//
// Whether a key is new, or present, is a coin toss that no branch predictor
// wins. So the table takes keys in batches, looks at one cell for each without
// branching, and lists the few that met another key for a further round.
type table struct {
	cells []uint32 // a key's number, or 0
	keys  []uint64 // by number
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
	t.cells = pool.Zeros[uint32](1 << bits.Len(uint(3*keys)))
	t.keys = pool.Get[uint64](len(t.cells)/3 + batch + 1)
	t.keys[0] = 0
	copy(t.keys, old.keys[:min(len(old.keys), int(old.count))])
	mask := uint32(len(t.cells) - 1)
	for _, number := range old.cells {
		if number != 0 {
			cell := t.home(t.keys[number])
			for t.cells[cell&mask] != 0 {
				cell++
			}
			t.cells[cell&mask] = number
		}
	}
	old.release()
}

func (t *table) release() {
	pool.Put(t.cells)
	pool.Put(t.keys)
}

func (t *table) shift() uint { return uint(bits.LeadingZeros64(uint64(len(t.cells) - 1))) }

func (t *table) home(key uint64) uint32 { return uint32(key >> t.shift()) }

// isZero returns 1 if x is 0, and otherwise 0.
func isZero(x uint64) uint32 {
	if x == 0 {
		return 1
	}
	return 0
}

// insert sets each key's number, giving new keys the next ones.
func (t *table) insert(numbers []uint32, keys []uint64) {
	for start := 0; start < len(keys); start += batch {
		if int(t.count)+batch >= len(t.keys) {
			t.resize(2 * int(t.count+batch))
		}
		end := min(start+batch, len(keys))
		t.insertBatch(numbers[start:end], keys[start:end])
	}
}

// everyKey lists a whole batch, for the first round.
var everyKey = func() (all [batch]uint16) {
	for i := range all {
		all[i] = uint16(i)
	}
	return all
}()

func (t *table) insertBatch(numbers []uint32, keys []uint64) {
	var unresolved [batch]uint16
	cells, stored, count := t.cells, t.keys, t.count
	shift, mask := t.shift()&63, uint64(len(cells)-1)
	for probe, waiting := uint64(0), everyKey[:len(keys)]; len(waiting) > 0; probe++ {
		left := uint32(0)
		for _, i := range waiting {
			key := keys[i]
			cell := &cells[(key>>shift+probe)&mask]
			fresh := isZero(uint64(*cell))
			number := *cell | count&-fresh
			stored[count] = key
			*cell, numbers[i] = number, number
			count += fresh
			unresolved[left] = i
			left += 1 - isZero(stored[number]^key)
		}
		waiting = unresolved[:left]
	}
	t.count = count
}

// findBatch sets each key's number, or 0 if it is absent.
func (t *table) findBatch(numbers []uint32, keys []uint64) {
	var unresolved [batch]uint16
	cells, stored := t.cells, t.keys
	shift, mask := t.shift()&63, uint64(len(cells)-1)
	for probe, waiting := uint64(0), everyKey[:len(keys)]; len(waiting) > 0; probe++ {
		left := uint32(0)
		for _, i := range waiting {
			key := keys[i]
			number := cells[(key>>shift+probe)&mask]
			numbers[i] = number
			unresolved[left] = i
			left += 1 - (isZero(uint64(number)) | isZero(stored[number]^key))
		}
		waiting = unresolved[:left]
	}
}
