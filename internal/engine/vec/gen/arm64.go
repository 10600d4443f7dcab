package main

import (
	"bytes"
	"fmt"
	"log"
	"math/bits"
	"os"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/gotypes"
)

// arm64 is NEON. A vector is two registers of four lanes, which gives each chain
// of dependent instructions a second to overlap with, and moves 32 bytes in one
// access. Its 32 registers then hold whatever fits AVX2's 16, and sums are taken
// in the same order as there.
//
// This file has integers, control flow and memory; arm64_lanes.go has arithmetic.
type arm64 struct {
	code
	signature *gotypes.Signature
	constants *[]uint32 // the file's table, where each fills a register
	table     *register
	sums      map[[2]*register]*register // base + index, while neither changes
}

// halves is a Vector or a Mask.
type halves [2]*register

const halfBytes = 16

func writeARM64(path string) {
	var constants []uint32
	var text bytes.Buffer
	fmt.Fprintf(&text, "%s//go:build !purego\n\n#include \"textflag.h\"\n", header)
	for _, k := range kernels {
		signature, err := gotypes.ParseSignature("func" + k.signature)
		check(err)
		a := &arm64{signature: signature, constants: &constants, sums: map[[2]*register]*register{}}
		a.table = a.integer("MOVD $constants<>(SB), R%[1]d")
		k.body(emitter{a})
		a.hoist()
		if err := a.allocate(); err != nil {
			log.Fatalf("%sNEON: %v", k.name, err)
		}
		fmt.Fprintf(&text, "\n// func %sNEON%s\nTEXT ·%[1]sNEON(SB), NOSPLIT, $0-%[3]d\n%s\tRET\n", k.name, k.signature, signature.Bytes(), &a.code)
	}
	text.WriteString("\n")
	for i, pattern := range constants {
		for part := 0; part < halfBytes; part += 8 {
			fmt.Fprintf(&text, "DATA constants<>+%d(SB)/8, $0x%08x%08[2]x\n", halfBytes*i+part, pattern)
		}
	}
	fmt.Fprintf(&text, "GLOBL constants<>(SB), RODATA|NOPTR, $%d\n", halfBytes*len(constants))
	check(os.WriteFile(path, text.Bytes(), 0o644))
}

func (a *arm64) Width() int { return 8 }

func scalar(i Int) *register { return i.(*register) }

// inFrame names an argument's place, which is the same as on amd64.
func inFrame(component gotypes.Component) string {
	basic, err := component.Resolve()
	check(err)
	return basic.Addr.Asm()
}

func (a *arm64) argument(component gotypes.Component) Int {
	return a.integer("MOVD " + inFrame(component) + ", R%[1]d")
}

func (a *arm64) param(name string) gotypes.Component { return a.signature.Params().Lookup(name) }
func (a *arm64) result() string                      { return inFrame(a.signature.Results().At(0)) }

func (a *arm64) Data(param string) Int   { return a.argument(a.param(param).Base()) }
func (a *arm64) Len(param string) Int    { return a.argument(a.param(param).Len()) }
func (a *arm64) Number(param string) Int { return a.argument(a.param(param)) }
func (a *arm64) ReturnInt(value Int)     { a.add("MOVD R%[1]d, "+a.result(), nil, scalar(value)) }

func (a *arm64) Float(param string) Vector {
	return a.twice(a.spread(a.vector("FMOVS "+inFrame(a.param(param))+", F%[1]d"), 0))
}

func (a *arm64) Integer(value int) Int { return a.integer(fmt.Sprintf("MOVD $%d, R%%[1]d", value)) }

func (a *arm64) Sum(x, y Int) Int {
	return a.integer("ADD R%[3]d, R%[2]d, R%[1]d", scalar(x), scalar(y))
}

func (a *arm64) Product(x, y Int) Int {
	return a.integer("MUL R%[3]d, R%[2]d, R%[1]d", scalar(x), scalar(y))
}

func (a *arm64) Scaled(x Int, factor int) Int { return a.Product(x, a.Integer(factor)) }

func (a *arm64) Advance(x Int, by int) {
	clear(a.sums)
	if !a.foldAdvance(scalar(x), by) {
		a.add(fmt.Sprintf("ADD $%d, R%%[1]d", by), list(scalar(x)), scalar(x))
	}
}

func (a *arm64) Stride(x, by Int) {
	clear(a.sums)
	a.add("ADD R%[3]d, R%[1]d", list(scalar(x)), scalar(x), scalar(by))
}

// label marks a place that more than one path reaches.
func (a *arm64) label(name string) {
	clear(a.sums)
	a.mark(name)
}

func (a *arm64) Walk(limit Int, step int, body func(offset Int)) {
	offset, top, test := a.Integer(0), a.newLabel("loop"), a.newLabel("test")
	enter := a.add("B "+test, nil)
	enter.jump, enter.always = test, true
	a.label(top)
	a.depth++
	body(offset)
	a.Advance(offset, step)
	a.depth--
	a.label(test)
	a.add("CMP R%[2]d, R%[1]d", nil, scalar(offset), scalar(limit))
	a.add("BLT "+top, nil).jump = top
}

// branch jumps on an integer that is zero if no lane of the mask is true.
func (a *arm64) branch(mnemonic string, mask Mask, to string) {
	const addPairs = "VADDP V%[3]d.S4, V%[2]d.S4, V%[1]d.S4"
	four := a.vector(addPairs, mask.(halves)[0], mask.(halves)[1])
	two := a.integer("FMOVD F%[2]d, R%[1]d", a.vector(addPairs, four, four))
	a.add(mnemonic+" R%[1]d, "+to, nil, two).jump = to
}

func (a *arm64) IfAny(mask Mask, body func()) {
	skip := a.newLabel("skip")
	a.branch("CBZ", mask, skip)
	body()
	a.label(skip)
}

func (a *arm64) Repeat(body func() Mask) {
	again := a.newLabel("again")
	a.label(again)
	a.depth++
	a.branch("CBNZ", body(), again)
	a.depth--
}

// access appends a load or a store. Its operands have MEM where the address goes.
// Go's assembler takes any offset.
func (a *arm64) access(mnemonic, operands string, at Mem, writes []*register, reads ...*register) {
	base := scalar(at.Base)
	if at.Index != nil { // no access takes both an index and an offset, and a pair takes no index
		key := [2]*register{base, scalar(at.Index)}
		if a.sums[key] == nil {
			a.sums[key] = scalar(a.Sum(base, at.Index))
		}
		base = a.sums[key]
	}
	position := len(writes) + len(reads) + 1
	format := func(suffix string, offset int) string {
		return mnemonic + suffix + " " + strings.Replace(operands, "MEM", fmt.Sprintf("%d(R%%[%d]d)", offset, position), 1)
	}
	line := a.add(format("", at.Offset), writes, append(reads, base)...)
	if at.Offset == 0 {
		line.postIndexed = func(by int) string { return format(".P", by) }
	}
}

func (a *arm64) loadVector(mnemonic string, from Mem) *register {
	v := &register{vector: true}
	a.access(mnemonic, "MEM, F%[1]d", from, list(v))
	return v
}

func (a *arm64) Bits(pattern uint32) Vector {
	if pattern == 0 {
		return a.twice(a.vector("VMOVI $0, V%[1]d.B16"))
	}
	if !slices.Contains(*a.constants, pattern) {
		*a.constants = append(*a.constants, pattern)
	}
	offset := halfBytes * slices.Index(*a.constants, pattern)
	return a.twice(a.vector(fmt.Sprintf("FMOVQ %d(R%%[2]d), F%%[1]d // %#08x", offset, pattern), a.table))
}

func (a *arm64) Load(from Mem) Vector {
	v := halves{{vector: true}, {vector: true}}
	a.access("FLDPQ", "MEM, (F%[1]d, F%[2]d)", from, list(v[0], v[1]))
	return v
}

func (a *arm64) Store(to Mem, v Vector) {
	a.access("FSTPQ", "(F%[1]d, F%[2]d), MEM", to, nil, v.(halves)[0], v.(halves)[1])
}

func (a *arm64) Broadcast(from Mem) Vector { return a.twice(a.spread(a.loadVector("FMOVS", from), 0)) }

func (a *arm64) Prefetch(from Mem) {
	a.access("PRFM", "MEM, PLDL1KEEP", from, nil)
	a.last().postIndexed = nil
}

func (a *arm64) StoreUint16(to Mem, v Vector) {
	low := a.vector("VUZP1 V%[3]d.H8, V%[2]d.H8, V%[1]d.H8", v.(halves)[0], v.(halves)[1])
	a.access("FMOVQ", "F%[1]d, MEM", to, nil, low)
}

func (a *arm64) StoreInt(to Mem, value Int) { a.access("MOVW", "R%[1]d, MEM", to, nil, scalar(value)) }

func (a *arm64) LoadInt(from Mem) Int {
	r := &register{}
	a.access("MOVWU", "MEM, R%[1]d", from, list(r))
	return r
}

func (a *arm64) slotAddress(at Indexed, q int) Mem {
	at.Indices.Offset += q * at.Step
	index := scalar(a.LoadInt(at.Indices))
	if at.Ignore != nil {
		index = a.integer("BICW R%[3]d, R%[2]d, R%[1]d", index, scalar(at.Ignore))
	}
	return Mem{Base: a.integer(fmt.Sprintf("ADD R%%[3]d<<%d, R%%[2]d, R%%[1]d", bits.Len(uint(at.Channels))), scalar(at.Base), index)}
}

func (a *arm64) GatherQuads(at Indexed) Vector {
	return both(func(q int) *register { return a.loadVector("FMOVQ", a.slotAddress(at, q)) })
}

func (a *arm64) GatherLanes(at Indexed) Vector {
	return both(func(q int) *register {
		quad := a.loadVector("FMOVS", a.slotAddress(at, 4*q))
		for j := 1; j < 4; j++ {
			a.add(fmt.Sprintf("VLD1 (R%%[3]d), V%%[1]d.S[%d]", j), list(quad), quad, scalar(a.slotAddress(at, 4*q+j).Base))
		}
		return quad
	})
}

// arm64Moves load or store a slot of so many channels.
var arm64Moves = map[int]string{1: "FMOVS", 2: "FMOVD", 4: "FMOVQ"}

func (a *arm64) AddToSlot(at Indexed, from Mem) {
	a.addToSlot(a.slotAddress(at, 0), at.Channels, a.loadVector(arm64Moves[at.Channels], from))
}

func (a *arm64) addToSlot(to Mem, channels int, share *register) {
	move := arm64Moves[channels]
	a.access(move, "F%[1]d, MEM", to, nil, a.binary(opAdd, share, a.loadVector(move, to)))
}

func (a *arm64) AddToSlots(at Indexed, vectors ...Vector) {
	var slots []Mem
	for i := range 2 * len(vectors) {
		slots = append(slots, a.slotAddress(at, i))
	}
	for i, to := range slots {
		a.addToSlot(to, at.Channels, vectors[i/2].(halves)[i%2])
	}
}
