package pool

import (
	"runtime"
	"slices"
	"sync"
)

// listed is the size from which idle buffers are kept in a list, where Trim can find them.
const listed = 256 << 10

// idleList holds buffers, as a sync.Pool does, until a second collection has passed them by.
type idleList struct {
	sync.Mutex
	// The first stale of the buffers were there at the last collection, and the first spare at the last Spare.
	buffers      [][]byte
	stale, spare int
}

var idle idleList

func init() { idle.age() }

// age runs after each collection.
func (l *idleList) age() {
	l.Lock()
	defer l.Unlock()
	l.buffers = slices.Delete(l.buffers, 0, l.stale)
	l.stale, l.spare = len(l.buffers), max(0, l.spare-l.stale)
	runtime.AddCleanup(new(*byte), (*idleList).age, l)
}

func (l *idleList) put(buffer []byte) {
	l.Lock()
	defer l.Unlock()
	l.buffers = append(l.buffers, buffer)
}

// take returns the least buffer of a size, or of up to twice that unless memory is short, which
// it is while any are spare. If there is none, it frees as much of what is spare.
func (l *idleList) take(size int) []byte {
	l.Lock()
	defer l.Unlock()
	best, most := -1, 2*size
	if l.spare > 0 {
		most = size
	}
	for i, buffer := range slices.Backward(l.buffers) {
		if size <= len(buffer) && len(buffer) <= most {
			best, most = i, len(buffer)-1
		}
	}
	if best >= 0 {
		return l.remove(best)
	}
	for freed := 0; freed < size && l.spare > 0; {
		buffer := l.remove(0)
		discard(buffer)
		freed += len(buffer)
	}
	return nil
}

func (l *idleList) remove(i int) []byte {
	buffer := l.buffers[i]
	if l.buffers = slices.Delete(l.buffers, i, i+1); i < l.stale {
		l.stale--
	}
	if i < l.spare {
		l.spare--
	}
	return buffer
}

// Spare keeps the buffers that are now idle from adding to peak memory: each is either
// used again, or gives its pages back to the system before a new buffer takes any.
func Spare() {
	idle.Lock()
	defer idle.Unlock()
	idle.spare = len(idle.buffers)
}

// Trim gives the pages of idle buffers back to the system, without waiting for a collection.
func Trim() {
	idle.Lock()
	buffers := idle.buffers
	idle.buffers, idle.stale, idle.spare = nil, 0, 0
	idle.Unlock()
	for _, buffer := range buffers {
		discard(buffer)
	}
}
