//go:build !purego

package vec

import "golang.org/x/sys/cpu"

// available lists the instruction sets of this processor, best first.
func available() []instructionSet {
	switch x := cpu.X86; {
	case !x.HasAVX2 || !x.HasFMA || !x.HasBMI1:
		return []instructionSet{setGo}
	case !x.HasAVX512F || !x.HasAVX512DQ || !x.HasAVX512VL:
		return []instructionSet{setAVX2, setGo}
	}
	return []instructionSet{setAVX512, setAVX2, setGo}
}
