package pool

import (
	"slices"
	"sync"
	"testing"
	"unsafe"
)

func TestClassesHoldTheirRequestsWithLittleToSpare(t *testing.T) {
	sizes := map[int]int{}
	for bytes := 0; bytes < 1<<30; bytes += 1 + bytes/100 {
		class, size := classOf(bytes)
		if size < bytes || size > max(smallest, bytes+bytes/2) || class >= len(classes) {
			t.Fatalf("%d bytes get class %d, of %d bytes", bytes, class, size)
		}
		if known, ok := sizes[class]; ok && known != size {
			t.Fatalf("class %d has buffers of both %d and %d bytes", class, known, size)
		}
		sizes[class] = size
		if back, _ := classOf(size); back != class {
			t.Fatalf("a buffer of class %d would be put back in class %d", class, back)
		}
		if _, next := classOf(size + 1); next <= size {
			t.Fatalf("%d bytes get only %d", size+1, next)
		}
	}
}

func TestBuffersHaveTheirLengthAndStartOnACacheLine(t *testing.T) {
	for _, n := range []int{0, 1, 1024, 1025, 3000, 100_000} {
		s := Get[float32](n)
		if start := uintptr(unsafe.Pointer(unsafe.SliceData(s))); len(s) != n || start%64 != 0 {
			t.Errorf("asked for %d elements, got %d at %#x", n, len(s), start)
		}
		Put(s)
	}
}

// A sync.Pool may drop any one buffer, so this tries many times.
func TestBuffersComeBackAsAnyTypeAndZerosClearsThem(t *testing.T) {
	recycled := false
	for range 100 {
		dirty := Get[uint8](8000)
		copy(dirty, slices.Repeat([]uint8{0xff}, len(dirty)))
		Put(dirty[:10])
		clean := Zeros[uint64](1000)
		recycled = recycled || unsafe.Pointer(&clean[0]) == unsafe.Pointer(&dirty[0])
		if slices.Max(clean) != 0 {
			t.Fatal("Zeros returned old contents")
		}
	}
	if !recycled {
		t.Error("no buffer was used twice")
	}
}

func TestPutIgnoresWhatIsNotAWholeBuffer(t *testing.T) {
	Put[float32](nil)
	odd := make([]uint8, 5000)
	Put(odd)
	if s := Get[uint8](5000); &s[0] == &odd[0] {
		t.Errorf("a buffer of 5000 bytes came back with room for %d", cap(s))
	}
}

func TestNoBufferHasTwoOwners(t *testing.T) {
	var owners sync.WaitGroup
	for owner := range uint32(8) {
		owners.Go(func() {
			for n := 1; n < 20_000; n += 97 {
				s := Get[uint32](n)
				for i := range s {
					s[i] = owner
				}
				if slices.Min(s) != owner || slices.Max(s) != owner {
					t.Error("another goroutine wrote in the buffer")
				}
				Put(s)
			}
		})
	}
	owners.Wait()
}

func TestSpareBuffersAreReusedOrMakeRoom(t *testing.T) {
	list := idleList{spare: 4}
	for _, size := range []int{listed, listed, listed, 4 * listed, listed} {
		list.put(make([]byte, size))
	}
	if fitting := &list.buffers[3][0]; &list.take(4 * listed)[0] != fitting || len(list.buffers) != 4 {
		t.Fatal("a spare buffer of the right size was not simply used again")
	}
	if list.take(2*listed) != nil || len(list.buffers) != 2 {
		t.Errorf("%d of 4 buffers are left after making room for two", len(list.buffers))
	}
	if list.take(8*listed) != nil || len(list.buffers) != 1 {
		t.Errorf("%d buffers are left; expected the one that was not spare", len(list.buffers))
	}
}

func TestTheLeastBufferOfUpToTwiceTheSizeIsTaken(t *testing.T) {
	var list idleList
	for _, size := range []int{listed, 3 * listed, 4 * listed, 6 * listed} {
		list.put(make([]byte, size))
	}
	for _, want := range []int{3 * listed, 4 * listed, 0} {
		if got := len(list.take(2 * listed)); got != want {
			t.Errorf("got a buffer of %d bytes; expected %d", got, want)
		}
	}
}
