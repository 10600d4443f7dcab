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
	// The first stale of the buffers were there at the last collection.
	buffers [][]byte
	stale   int
}

var idle idleList

func init() { idle.age() }

// age runs after each collection.
func (l *idleList) age() {
	l.Lock()
	defer l.Unlock()
	l.buffers = slices.Delete(l.buffers, 0, l.stale)
	l.stale = len(l.buffers)
	runtime.AddCleanup(new(*byte), (*idleList).age, l)
}

func (l *idleList) put(buffer []byte) {
	l.Lock()
	defer l.Unlock()
	l.buffers = append(l.buffers, buffer)
}

func (l *idleList) take(size int) *byte {
	l.Lock()
	defer l.Unlock()
	for i, buffer := range slices.Backward(l.buffers) {
		if len(buffer) == size {
			if l.buffers = slices.Delete(l.buffers, i, i+1); i < l.stale {
				l.stale--
			}
			return &buffer[0]
		}
	}
	return nil
}

// Trim gives the pages of idle buffers back to the system, without waiting for a collection.
func Trim() {
	idle.Lock()
	buffers := idle.buffers
	idle.buffers, idle.stale = nil, 0
	idle.Unlock()
	for _, buffer := range buffers {
		discard(buffer)
	}
}
