// Package vec holds the numerical kernels, on slices, on blocks and on lattices.
//
// Portable Go defines each kernel, and serves any processor. The assembly, from
// gen, equals it up to rounding and is chosen at run time; the build tag purego
// leaves it out. Exported functions check lengths before any assembly runs. A
// destination may be the same slice as a source, but may not overlap it otherwise.
package vec

//go:generate go run -C gen .

// instructionSet names one version of the kernels.
type instructionSet string

const (
	setGo     instructionSet = "portable"
	setAVX2   instructionSet = "AVX2"
	setAVX512 instructionSet = "AVX-512"
	setNEON   instructionSet = "NEON"
)

// active is the best of the sets that this processor has.
var active = available()[0]
