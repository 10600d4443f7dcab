package main

import (
	"fmt"
	"log"
)

// encoding is an instruction on four 32-bit lanes that Go's assembler lacks. Its
// word has zeros where the registers go.
type encoding struct {
	mnemonic string
	word     uint32
}

var (
	// FMIN and FMAX pass a NaN on, as Go's min and max do. x86 gives the second operand.
	arm64Encodings = map[Op]encoding{
		opAdd: {"fadd", 0x4e20d400}, opSub: {"fsub", 0x4ea0d400}, opMul: {"fmul", 0x6e20dc00}, opDiv: {"fdiv", 0x6e20fc00},
		opMin: {"fmin", 0x4ea0f400}, opMax: {"fmax", 0x4e20f400}, opMulInt: {"mul", 0x4ea09c00}, opShiftLeftInt: {"ushl", 0x6ea04400},
		opFloor: {"frintm", 0x4e219800}, opSqrt: {"fsqrt", 0x6ea1f800}, opToInt: {"fcvtns", 0x4e21a800}, opToFloat: {"scvtf", 0x4e21d800},
	}
	negate       = encoding{"neg", 0x6ea0b800}
	greater      = encoding{"fcmgt", 0x6ea0e400}
	mulByLane    = encoding{"fmul", 0x4f809000}
	mulAddByLane = encoding{"fmla", 0x4f801000}

	arm64Formats = map[Op]string{
		opAnd:    "VAND V%[3]d.B16, V%[2]d.B16, V%[1]d.B16",
		opOr:     "VORR V%[3]d.B16, V%[2]d.B16, V%[1]d.B16",
		opAddInt: "VADD V%[3]d.S4, V%[2]d.S4, V%[1]d.S4",
	}
)

// text returns the word for a destination and its sources, with the instruction
// in ARM's own syntax beside it. If by is not nil, the last source is one lane.
func (e encoding) text(by *lane, numbers ...any) string {
	word, operands := e.word, ""
	for i, number := range numbers {
		word |= uint32(number.(int)) << [...]int{0, 5, 16}[i]
		if by != nil && i == 2 {
			word |= uint32(by.index&1)<<21 | uint32(by.index>>1)<<11
			operands += fmt.Sprintf(", v%d.s[%d]", number, by.index)
		} else {
			operands += fmt.Sprintf(", v%d.4s", number)
		}
	}
	return fmt.Sprintf("WORD $%#08x // %s%s", word, e.mnemonic, operands[1:])
}

// encoded appends an instruction that writes a new register.
func (a *arm64) encoded(e encoding, by *lane, sources ...*register) *register {
	if e.word == 0 {
		log.Fatal("an operation has no arm64 encoding")
	}
	v := a.vector("", sources...)
	a.last().text = func(numbers ...any) string { return e.text(by, numbers...) }
	return v
}

func both(half func(h int) *register) halves { return halves{half(0), half(1)} }

// twice makes a vector of equal halves. They share a register unless Set parts them.
func (a *arm64) twice(half *register) halves { return halves{half, a.copy(half)} }

func (a *arm64) spread(v *register, j int) *register {
	spread := a.vector(fmt.Sprintf("VDUP V%%[2]d.S[%d], V%%[1]d.S4", j), v)
	a.last().spread = &lane{v, j}
	return spread
}

func (a *arm64) SpreadLane(v Vector, j int) Vector {
	return both(func(h int) *register { return a.spread(v.(halves)[h], j) })
}

func (a *arm64) Set(dst, src Vector) {
	for h, half := range dst.(halves) {
		a.move(half, src.(halves)[h])
	}
}

func (a *arm64) Unary(op Op, x Vector) Vector {
	return both(func(h int) *register { return a.encoded(arm64Encodings[op], nil, x.(halves)[h]) })
}

func (a *arm64) Binary(op Op, x, y Vector) Vector {
	return both(func(h int) *register { return a.binary(op, x.(halves)[h], y.(halves)[h]) })
}

func (a *arm64) binary(op Op, x, y *register) *register {
	switch {
	case op == opOr && x == y:
		return a.copy(x)
	case op == opShiftRightInt: // NEON shifts left by a negative count
		count := a.encoded(negate, nil, y)
		a.last().hoist = true
		return a.binary(opShiftLeftInt, x, count)
	case arm64Formats[op] != "":
		return a.vector(arm64Formats[op], x, y)
	case op == opMul:
		if whole, by := a.laneFactor(x, y); by != nil {
			return a.encoded(mulByLane, by, whole, by.of)
		}
	}
	return a.encoded(arm64Encodings[op], nil, x, y)
}

// laneFactor finds whether one of two factors is a single lane spread out, which
// a multiplication can read in place. If so it returns the other, and that lane.
func (a *arm64) laneFactor(x, y *register) (whole *register, by *lane) {
	if by := a.spreadFrom(x); by != nil {
		return y, by
	}
	return x, a.spreadFrom(y)
}

func (a *arm64) MulAdd(x, y, z Vector) Vector {
	return both(func(h int) *register {
		x, y, sum := x.(halves)[h], y.(halves)[h], a.copy(z.(halves)[h])
		if whole, by := a.laneFactor(x, y); by != nil {
			a.add("", list(sum), whole, by.of, sum).text = func(numbers ...any) string { return mulAddByLane.text(by, numbers[:3]...) }
		} else {
			a.add("VFMLA V%[3]d.S4, V%[2]d.S4, V%[1]d.S4", list(sum), x, y, sum)
		}
		return sum
	})
}

func (a *arm64) AddProduct(sum, x, y Vector) { a.Set(sum, a.MulAdd(x, y, sum)) }

func (a *arm64) shift(mnemonic string, x Vector, bits int) Vector {
	format := fmt.Sprintf("%s $%d, V%%[2]d.S4, V%%[1]d.S4", mnemonic, bits)
	return both(func(h int) *register { return a.vector(format, x.(halves)[h]) })
}

func (a *arm64) ShiftLeft(x Vector, bits int) Vector  { return a.shift("VSHL", x, bits) }
func (a *arm64) ShiftRight(x Vector, bits int) Vector { return a.shift("VUSHR", x, bits) }

func (a *arm64) Less(x, y Vector) Mask {
	return both(func(h int) *register { return a.encoded(greater, nil, y.(halves)[h], x.(halves)[h]) })
}

func (a *arm64) Select(mask Mask, yes, no Vector) Vector {
	return both(func(h int) *register {
		v := a.vector("", mask.(halves)[h], yes.(halves)[h], no.(halves)[h])
		a.last().text = selection
		return v
	})
}

func (a *arm64) Keep(mask Mask, v Vector) Vector { return a.Binary(opAnd, mask, v) }
func (a *arm64) Drop(mask Mask, v Vector) Vector { return a.Select(mask, a.Bits(0), v) }

// selection picks among NEON's three forms, which each overwrite a different source.
func selection(numbers ...any) string {
	const (
		overMask = "VBSL V%[4]d.B16, V%[3]d.B16, V%[1]d.B16"
		overYes  = "VBIF V%[2]d.B16, V%[4]d.B16, V%[1]d.B16"
		overNo   = "VBIT V%[2]d.B16, V%[3]d.B16, V%[1]d.B16"
	)
	for i, format := range []string{overMask, overYes, overNo} {
		if numbers[0] == numbers[i+1] {
			return fmt.Sprintf(format, numbers...)
		}
	}
	return fmt.Sprintf(moveFormat+"\n\t"+overMask, numbers...)
}

func (a *arm64) zip(mnemonic, lanes string, x, y Vector) Vector {
	format := fmt.Sprintf("%s V%%[3]d.%s, V%%[2]d.%[2]s, V%%[1]d.%[2]s", mnemonic, lanes)
	return both(func(h int) *register { return a.vector(format, x.(halves)[h], y.(halves)[h]) })
}

func (a *arm64) JoinPairs(x, y Vector) Vector { return a.zip("VZIP1", "D2", x, y) }

func (a *arm64) Transpose(v [4]Vector) [4]Vector {
	zip := a.zip
	low01, high01 := zip("VZIP1", "S4", v[0], v[1]), zip("VZIP2", "S4", v[0], v[1])
	low23, high23 := zip("VZIP1", "S4", v[2], v[3]), zip("VZIP2", "S4", v[2], v[3])
	return [4]Vector{
		zip("VZIP1", "D2", low01, low23), zip("VZIP2", "D2", low01, low23),
		zip("VZIP1", "D2", high01, high23), zip("VZIP2", "D2", high01, high23),
	}
}

func (a *arm64) ReturnFolded(op Op, v Vector) {
	a.add("FMOVS F%[1]d, "+a.result(), nil, a.fold(op, v))
}

func (a *arm64) StoreFolded(to Mem, op Op, v Vector) {
	a.access("FMOVS", "F%[1]d, MEM", to, nil, a.fold(op, v))
}

func (a *arm64) fold(op Op, v Vector) *register {
	total := a.binary(op, v.(halves)[0], v.(halves)[1])
	total = a.binary(op, total, a.vector("VEXT $8, V%[2]d.B16, V%[2]d.B16, V%[1]d.B16", total))
	return a.binary(op, total, a.spread(total, 1))
}
