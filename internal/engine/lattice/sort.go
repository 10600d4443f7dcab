package lattice

import (
	"math/bits"

	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

const widestDigit = 11

// rankKeys returns the distinct keys in order, in a buffer from the pool.
// For each key, it sets a place to where it has ended up.
//
// Sorting by digits is several times as fast as by comparisons. Each pass moves one word
// for a key, with its index in the low half and as many of its digits as fit in the high.
func rankKeys[K key](places []vec.Place, keys []K) []K {
	if len(keys) == 0 {
		return nil
	}
	from, to := pool.Get[uint64](len(keys)), pool.Get[uint64](len(keys))
	defer pool.Put(from)
	defer pool.Put(to)
	least, greatest := keys[0], keys[0]
	for i, k := range keys {
		least, greatest, from[i] = min(least, k), max(greatest, k), uint64(i)
	}
	for length, done := bits.Len64(uint64(greatest-least)), 0; done < length; done += 32 {
		for i, item := range from {
			from[i] = uint64(keys[uint32(item)]-least)>>(done&63)<<32 | uint64(uint32(item))
		}
		end := 32 + min(32, length-done)
		for shift := 32; shift < end; from, to = to, from {
			digits := (end - shift + widestDigit - 1) / widestDigit
			width := (end - shift + digits - 1) / digits
			deal(uncheck(to), from, places, uint(shift), 1<<width-1)
			shift += width
		}
	}
	distinct := pool.Get[K](len(keys))
	return distinct[:compact(uncheck(distinct), uncheck(places[:len(keys)]), uncheck(keys), from)]
}

// deal is a stable sort by one digit. Counting and moving have a loop each, since
// a count that may be the last one waits for every earlier store's address.
func deal(to unchecked[uint64], from []uint64, turns []uint32, shift uint, mask uint32) {
	var counts [1 << widestDigit]uint32
	starts := uncheck(counts[:])
	turns = turns[:len(from)]
	for i, item := range from {
		count := starts.at(uint32(item>>(shift&63)) & mask)
		turns[i] = *count
		*count = turns[i] + 1
	}
	next := uint32(0)
	for value, count := range counts[:mask+1] {
		counts[value], next = next, next+count
	}
	for i, item := range from {
		*to.at(*starts.at(uint32(item>>(shift&63)) & mask) + turns[i]) = item
	}
}

//go:noinline
func compact[K key](distinct unchecked[K], places unchecked[vec.Place], keys unchecked[K], order []uint64) int {
	rank, last := uint32(0), *keys.at(uint32(order[0]))
	for _, item := range order {
		k := *keys.at(uint32(item))
		rank += bit(k != last)
		*distinct.at(rank), *places.at(uint32(item)), last = k, placesPerSlot*rank, k
	}
	return int(rank + 1)
}
