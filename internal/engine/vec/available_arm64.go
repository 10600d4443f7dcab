//go:build !purego

package vec

// available needs no test, since Go itself requires NEON on arm64.
func available() []instructionSet { return []instructionSet{setNEON, setGo} }
