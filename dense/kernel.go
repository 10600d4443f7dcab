package dense

import (
	"context"
	"errors"
	"fmt"

	"github.com/crfine/crfine/internal/engine/lattice"
)

// Normalization says how a kernel K is divided by its row sums, D = diag(K·1).
type Normalization int

// The normalisations, which mean what they do in pydensecrf.
const (
	NormalizeSymmetric = Normalization(lattice.Both)    // D^−½ K D^−½, the default
	NormalizeBefore    = Normalization(lattice.Input)   // K D^−1
	NormalizeAfter     = Normalization(lattice.Output)  // D^−1 K
	NormalizeNone      = Normalization(lattice.Neither) // K
)

// KernelOptions are the settings of [NewKernel]. The zero value is the default.
type KernelOptions struct {
	Normalization Normalization
	// Threads limits the cores used. The default, 0, is all of them.
	Threads int
	// MaxVertices, if positive, limits [Kernel.Vertices]. A lattice stops growing
	// as it passes the limit, with an error that matches [ErrTooManyVertices].
	MaxVertices int
}

// ErrTooManyVertices says that a kernel would pass [KernelOptions.MaxVertices].
// Fewer pixels or a larger σ need fewer.
var ErrTooManyVertices = lattice.ErrTooManyVertices

// Kernel is a Gaussian between every pair of pixels, each with itself included.
// It does not change once built, so any number of models, with any labels, may
// use it at once.
type Kernel struct {
	lattice *lattice.Lattice
	pixels  int
	// reach is about the greatest row sum: 1, unless the kernel is not normalised.
	reach float64
}

// NewKernel builds the kernel exp(−‖fᵢ − fⱼ‖²/2), on a permutohedral lattice.
func NewKernel(ctx context.Context, features Features, options KernelOptions) (*Kernel, error) {
	if options.Normalization < NormalizeSymmetric || options.Normalization > NormalizeNone {
		return nil, fmt.Errorf("%d is not a normalisation", options.Normalization)
	}
	l, err := buildLattice(ctx, features, options)
	if errors.Is(err, lattice.ErrRange) {
		l, err = buildLattice(ctx, features.widened(), options)
	}
	if err != nil {
		return nil, err
	}
	rowSum, err := l.Normalize(ctx, lattice.Side(options.Normalization), options.Threads)
	if err != nil {
		return nil, err
	}
	kernel := &Kernel{lattice: l, pixels: features.Shape.Pixels(), reach: 1}
	if options.Normalization == NormalizeNone {
		kernel.reach = float64(rowSum)
	}
	return kernel, nil
}

func buildLattice(ctx context.Context, features Features, options KernelOptions) (*lattice.Lattice, error) {
	points, err := features.points()
	if err != nil {
		return nil, err
	}
	points.MaxSlots = options.MaxVertices
	return lattice.Build(ctx, points, options.Threads)
}

// Vertices returns the size of the lattice, which time and memory follow.
func (k *Kernel) Vertices() int { return k.lattice.Slots() }

// Bytes returns the memory that the kernel holds.
func (k *Kernel) Bytes() int { return k.lattice.Bytes() }

// Release offers the kernel's memory to the next one, which saves time in a loop
// over images. It is optional. Nothing may use the kernel afterwards.
func (k *Kernel) Release() {
	if k.pixels > 0 {
		k.lattice.Release()
	}
	*k = Kernel{lattice: new(lattice.Lattice)}
}
