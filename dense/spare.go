package dense

import (
	"fmt"
	"slices"
	"sync"
)

// spareBytes bounds the memory that spare kernels hold.
const spareBytes = 64 << 20

// spares holds released kernels of position alone, oldest first. Such a kernel
// depends only on the grid, and a data set has few of those.
var spares struct {
	sync.Mutex
	kernels []Kernel
}

// gridKey names the kernel that the features give, if another image could share it.
func gridKey(f Features, normalization Normalization) string {
	if f.Values != nil || f.Valid != nil || slices.ContainsFunc(f.Origin, func(at int) bool { return at != 0 }) {
		return ""
	}
	return fmt.Sprint(f.Shape, f.AxisSigma, normalization)
}

func takeSpare(key string) *Kernel {
	spares.Lock()
	defer spares.Unlock()
	i := slices.IndexFunc(spares.kernels, func(k Kernel) bool { return k.gridKey == key })
	if i < 0 {
		return nil
	}
	kernel := spares.kernels[i]
	spares.kernels = slices.Delete(spares.kernels, i, i+1)
	return &kernel
}

func putSpare(kernel Kernel) {
	if kernel.gridKey == "" || kernel.lattice.Bytes() > spareBytes {
		kernel.lattice.Release()
		return
	}
	spares.Lock()
	defer spares.Unlock()
	spares.kernels = append(spares.kernels, kernel)
	bytes := 0
	for i, k := range slices.Backward(spares.kernels) {
		// The least charge keeps the list short.
		if bytes += max(k.lattice.Bytes(), spareBytes/32); bytes > spareBytes {
			k.lattice.Release()
			spares.kernels = slices.Delete(spares.kernels, i, i+1)
		}
	}
}

// DropSpares frees the spatial kernels that [Kernel.Release] has kept for reuse.
func DropSpares() {
	spares.Lock()
	defer spares.Unlock()
	for _, kernel := range spares.kernels {
		kernel.lattice.Release()
	}
	spares.kernels = nil
}
