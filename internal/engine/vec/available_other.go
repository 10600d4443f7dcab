//go:build !(amd64 || arm64) || purego

package vec

func available() []instructionSet { return []instructionSet{setGo} }
