package pipeline

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/crfine/crfine/dense"
)

const (
	// nobody owns a kernel that is used once. anyImage owns those of position alone,
	// which depend only on the grid, and a data set has few of those.
	nobody, anyImage = 0, -1
	// sharedBytes bounds the idle kernels of anyImage, and mostShared their number.
	sharedBytes, mostShared = 64 << 20, 32
	// mostOwned bounds an image's kernels, since a search may try any number of widths.
	mostOwned = 6
)

// cache lists the kept kernels, from the least to the most recently used.
var cache struct {
	sync.Mutex
	entries []*entry
	owners  atomic.Int64
}

type entry struct {
	owner  int64
	key    string
	kernel *dense.Kernel
	users  int
}

// Owner stands for an image whose kernels are kept until it is released or collected.
type Owner struct {
	id int64
	_  *byte // the cleanup of a tiny object without pointers may never run
}

// NewOwner returns an owner with no kernels yet.
func NewOwner() *Owner {
	o := &Owner{id: cache.owners.Add(1)}
	runtime.AddCleanup(o, drop, o.id)
	return o
}

// Release recycles the owner's kernels.
func (o *Owner) Release() { drop(o.id) }

// DropShared recycles the kernels that are kept for the next image of the same shape.
func DropShared() { drop(anyImage) }

func drop(owner int64) {
	cache.Lock()
	defer cache.Unlock()
	evict(func(e *entry) bool { return e.owner == owner })
}

// evict asks about each entry, the most recent first. One that is in use goes with its last user.
func evict(goes func(*entry) bool) {
	for i, e := range slices.Backward(cache.entries) {
		if goes(e) {
			cache.entries, e.owner = slices.Delete(cache.entries, i, i+1), nobody
			if e.users == 0 {
				e.kernel.Release()
			}
		}
	}
}

// find returns the kept entry that e describes, with one more user, or nil.
func (e *entry) find() *entry {
	cache.Lock()
	defer cache.Unlock()
	i := slices.IndexFunc(cache.entries, func(kept *entry) bool { return kept.owner == e.owner && kept.key == e.key })
	if i < 0 {
		return nil
	}
	e = cache.entries[i]
	cache.entries = append(slices.Delete(cache.entries, i, i+1), e)
	e.users++
	return e
}

func (e *entry) add() {
	cache.Lock()
	defer cache.Unlock()
	if e.owner != nobody {
		cache.entries = append(cache.entries, e)
	}
}

// release ends one use, and trims the cache so that owners keep at most so many bytes.
func (e *entry) release(keep int64) {
	cache.Lock()
	defer cache.Unlock()
	if e.users--; e.owner == nobody {
		if e.users == 0 {
			e.kernel.Release()
		}
		return
	}
	shared, room, most, counts := e.owner == anyImage, keep, mostOwned, map[int64]int{}
	if shared {
		room, most = min(keep/4, sharedBytes), mostShared
	}
	evict(func(kept *entry) bool {
		if (kept.owner == anyImage) != shared {
			return false
		}
		size := int64(kept.kernel.Bytes())
		if counts[kept.owner]++; size > room || counts[kept.owner] > most {
			return true
		}
		room -= size
		return false
	})
}
